"""Reading and writing files. Arrays are converted to ``(band, y, x)`` here, and nowhere else."""

from napari_psr_sci.core.notices import InputWarning
from napari_psr_sci.errors import reading
from napari_psr_sci.io._bitmap import write_picture
from napari_psr_sci.io._captures import (
    fitting_masks,
    mask_fits,
    read_capture,
    read_instrument,
    stored_geometry,
    write_capture,
)
from napari_psr_sci.io._contents import Contents, grey
from napari_psr_sci.io._entry import Entry
from napari_psr_sci.io._formats import (
    CUBE_SUFFIXES,
    cube_files,
    inspect,
    read_cube,
    read_image,
    readable,
    write_cube,
)
from napari_psr_sci.io._outputs import check_empty, check_output, discard_drafts, spare_inputs
from napari_psr_sci.io._paths import PathLike, atomic, locate, stem, visible
from napari_psr_sci.io._profile import PROFILE_SUFFIX, read_profile, write_profile
from napari_psr_sci.io._sensor_frames import with_nearby_frames
from napari_psr_sci.io._table import read_spectra, write_spectra
from napari_psr_sci.io._units import nanometres

__all__ = [
    "CUBE_SUFFIXES",
    "PROFILE_SUFFIX",
    "Contents",
    "Entry",
    "InputWarning",
    "PathLike",
    "atomic",
    "check_empty",
    "check_output",
    "cube_files",
    "discard_drafts",
    "fitting_masks",
    "grey",
    "inspect",
    "locate",
    "mask_fits",
    "nanometres",
    "read_capture",
    "read_cube",
    "read_image",
    "read_instrument",
    "read_profile",
    "read_spectra",
    "readable",
    "reading",
    "spare_inputs",
    "stem",
    "stored_geometry",
    "visible",
    "with_nearby_frames",
    "write_capture",
    "write_cube",
    "write_picture",
    "write_profile",
    "write_spectra",
]
