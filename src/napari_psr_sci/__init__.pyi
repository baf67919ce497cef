from .analysis.metrics import compare as compare
from .api import adapt as adapt
from .api import calibrate as calibrate
from .api import fill as fill
from .api import reconstruct as reconstruct
from .api import simulate as simulate
from .api import simulate_rig as simulate_rig
from .core.capture import Capture as Capture
from .core.cube import Cube as Cube
from .core.instrument import Instrument as Instrument
from .core.region import Region as Region
from .core.result import Reconstruction as Reconstruction
from .errors import InputError as InputError
from .progress import Progress as Progress
from .settings import Settings as Settings

__version__: str
