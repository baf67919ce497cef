"""Spectral cubes from CASSI snapshots, by PSR-SCI.

Names are imported on first use, so that napari can read the manifest without loading torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from napari_psr_sci.analysis.metrics import compare as compare
    from napari_psr_sci.api import adapt as adapt
    from napari_psr_sci.api import calibrate as calibrate
    from napari_psr_sci.api import fill as fill
    from napari_psr_sci.api import reconstruct as reconstruct
    from napari_psr_sci.api import simulate as simulate
    from napari_psr_sci.core.capture import Capture as Capture
    from napari_psr_sci.core.cube import Cube as Cube
    from napari_psr_sci.core.instrument import Instrument as Instrument
    from napari_psr_sci.core.region import Region as Region
    from napari_psr_sci.core.result import Reconstruction as Reconstruction
    from napari_psr_sci.errors import InputError as InputError
    from napari_psr_sci.settings import Settings as Settings

_HOMES = {
    "Capture": "core.capture",
    "Cube": "core.cube",
    "InputError": "errors",
    "Instrument": "core.instrument",
    "Reconstruction": "core.result",
    "Region": "core.region",
    "Settings": "settings",
    "adapt": "api",
    "calibrate": "api",
    "compare": "analysis.metrics",
    "fill": "api",
    "reconstruct": "api",
    "simulate": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
