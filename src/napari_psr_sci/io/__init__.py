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
from napari_psr_sci.io._exports import write_measured, write_spectra
from napari_psr_sci.io._figure import FIGURE_SUFFIXES, write_figure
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
from napari_psr_sci.io._regions import read_regions, write_regions
from napari_psr_sci.io._sensor_frames import with_nearby_frames
from napari_psr_sci.io._table import read_spectra
from napari_psr_sci.io._units import nanometres
from napari_psr_sci.io._work import Work, cubes_in, read_work, work_files, write_work

__all__ = [
    "CUBE_SUFFIXES",
    "FIGURE_SUFFIXES",
    "PROFILE_SUFFIX",
    "Contents",
    "Entry",
    "InputWarning",
    "PathLike",
    "Work",
    "atomic",
    "check_empty",
    "check_output",
    "cube_files",
    "cubes_in",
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
    "read_regions",
    "read_spectra",
    "read_work",
    "readable",
    "reading",
    "spare_inputs",
    "stem",
    "stored_geometry",
    "visible",
    "with_nearby_frames",
    "work_files",
    "write_capture",
    "write_cube",
    "write_figure",
    "write_measured",
    "write_picture",
    "write_profile",
    "write_regions",
    "write_spectra",
    "write_work",
]
