"""Many snapshot files to many cube files, on this computer or on a dask cluster."""

from napari_psr_sci.reconstruction.batch.planning import BatchOptions, run
from napari_psr_sci.reconstruction.batch.summary import Summary
from napari_psr_sci.reconstruction.batch.task import Task

__all__ = ["BatchOptions", "Summary", "Task", "run"]
