"""Where the example files are: bundled, or downloaded once from their authors."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from napari_psr_sci.errors import InputError

BUNDLED = ("chart", "cells", "stain")


@dataclass(frozen=True)
class Download:
    credit: str
    url: str
    files: dict[str, str]
    """Each path below `url`, and its SHA-256. The first is the one to open."""


_GITHUB = "https://raw.githubusercontent.com"
DOWNLOADS = {
    "toys": Download(
        "Meng, Ma and Yuan, ECCV 2020 (github.com/mengziyi64/TSA-Net)",
        f"{_GITHUB}/mengziyi64/TSA-Net/c0ca9ede27b4deca255d954b5f689b8dac4634f8/TSA_Net_realdata/Data/",
        {
            "Testing_real_data/scene1.mat": (
                "0d2ab5d6a3facb512912d0867f15ff7fe12e421dc0d827765606e1f157758972"
            ),
            "mask.mat": ("d1a1a6e2e8a2f37b5d9770d3c3f06d9711b7fe39ce181fe4f5206ed2f6595c82"),
        },
    ),
    "fern": Download(
        "Meng, Qiao, Ma, Yu, Xu and Yuan, Optics Letters 2020 (github.com/mengziyi64/SMEM)",
        f"{_GITHUB}/mengziyi64/SMEM/06c8819d4bc5de032f86a2c0337d75cbf07972c7/Data/",
        {
            "Testing_real_data/fern_root.mat": (
                "afa3b772801217092908ecdbe463cd2cdad5597e369fc9493049303cb2ade26b"
            ),
            "mask.mat": ("fad24f32829cef4bb1f675a4ea093f207f23bbeb397923ebcfc26bf0d738dea8"),
        },
    ),
    "dyes": Download(
        "Malacrida and Vallmitjana, CC BY 4.0 (figshare 28067108)",
        f"{_GITHUB}/phasorpy/phasorpy-data/b7ed476f1e68422a23716f7c7673cdc1bd934351/zenodo_13625087/",
        {
            "38_Hoechst_Golgi_Mito_Lyso_CellMAsk_404_488_561_633_SP.lsm": (
                "092ac050edf55e26dcda8cba10122408c6f1b81d19accf07214385d6eebfcf3e"
            ),
        },
    ),
}


def example_path(name: str) -> Path:
    """The file of an example, with its mask where `io.read_capture` finds it."""
    if name in BUNDLED:
        return Path(str(files("napari_psr_sci_data") / "sample_data" / f"{name}.mat"))
    if name not in DOWNLOADS:
        raise InputError(f"The samples are {', '.join([*BUNDLED, *DOWNLOADS])}; got {name!r}.")
    import pooch

    download = DOWNLOADS[name]
    store = pooch.create(
        pooch.os_cache("napari-psr-sci") / name, download.url, registry=download.files
    )
    try:
        paths = [store.fetch(file) for file in download.files]
    except OSError as error:
        raise InputError(
            f"Cannot download the sample from {download.url}. Check the connection."
        ) from error
    except ValueError as error:
        raise InputError(
            f"The download from {download.url} failed its checksum and was discarded."
        ) from error
    return Path(paths[0])
