from . import analysis as analysis
from .analysis.error_bars import RegionError as RegionError
from .analysis.error_bars import region_error as region_error
from .analysis.measures import band_map as band_map
from .analysis.measuring import measure as measure
from .analysis.measuring import region_spectra as region_spectra
from .analysis.metrics import compare as compare
from .analysis.regions import Roi as Roi
from .analysis.spectra import Spectrum as Spectrum
from .analysis.unmixing import abundance_maps as abundance_maps
from .api.adapting import adapt as adapt
from .api.calibrating import calibrate as calibrate
from .api.filling import fill as fill
from .api.reconstructing import reconstruct as reconstruct
from .api.reconstructing import sample_errors as sample_errors
from .api.simulating import simulate as simulate
from .api.simulating import simulate_rig as simulate_rig
from .core.capture import Capture as Capture
from .core.cube import Cube as Cube
from .core.error_samples import ErrorSamples as ErrorSamples
from .core.instrument import Instrument as Instrument
from .core.region import Region as Region
from .core.result import Reconstruction as Reconstruction
from .errors import InputError as InputError
from .progress import Progress as Progress
from .settings import Settings as Settings

__version__: str
