"""One snapshot file to one cube file."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from napari_psr_sci import io
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.errors import InputError
from napari_psr_sci.progress import Job
from napari_psr_sci.reconstruction import stack
from napari_psr_sci.reconstruction.batch import disk, records
from napari_psr_sci.reconstruction.inputs import Inputs, gather
from napari_psr_sci.settings import Settings


@dataclass(frozen=True)
class SharedGeometry:
    """The geometry that a folder's snapshots were found to have."""

    geometry: Geometry
    doubts: tuple[str, ...] = ()
    """Warnings that hold for every cube that is made with it."""

    def applied_to(self, capture: Capture) -> Capture:
        geometry, instrument = self.geometry, capture.instrument
        if geometry.span or instrument.mask.ndim == 3:
            instrument = instrument.with_overrides(
                shifts=geometry.shifts, direction=geometry.direction
            )
        else:
            # With a dual disperser's one wide mask, shifts would say where each band looks at it.
            instrument = replace(instrument, bands=geometry.bands, direction=geometry.direction)
        return replace(capture, instrument=instrument)


@dataclass(frozen=True)
class Task:
    snapshot: str
    output: Path
    inputs: Inputs
    region: Region | None = None
    shared: SharedGeometry | None = None
    in_batch: bool = True
    """Only a batch comes back to its cubes, and so needs a record beside an NPY file."""

    @property
    def name(self) -> str:
        return Path(self.snapshot).name

    def carry_out(self) -> Job[Reconstruction]:
        """Read, reconstruct and write."""
        capture, settings = self.read()
        disk.make_writable_folder(self.output.parent)
        result = yield from self.reconstruct(capture, settings)
        self.write(result)
        return result

    def read(self) -> tuple[Capture, Settings]:
        capture, settings = gather(self.snapshot, self.inputs)
        io.spare_inputs([self.output], capture.found_files)
        if capture.snapshot.ndim == 3 and self.output.suffix.lower() == ".hdr":
            raise InputError("ENVI holds one cube, not a stack. Write .ome.tif, .mat or .npy.")
        return capture, settings

    def reconstruct(self, capture: Capture, settings: Settings) -> Job[Reconstruction]:
        record = {records.REQUEST: records.describe_request(capture, settings, self.region)}
        doubts: tuple[str, ...] = ()
        if self.shared:
            capture, doubts = self.shared.applied_to(capture), self.shared.doubts
            record[records.SHARED] = asdict(self.shared)
        result = yield from stack.run(capture, settings, self.region)
        warnings = [*doubts, *result.warnings]
        provenance = result.provenance | record | {"warnings": warnings}
        return replace(result, warnings=warnings, provenance=provenance)

    def write(self, result: Reconstruction) -> None:
        with disk.writing(self.output):
            io.write_cube(self.output, result.as_cube())
            if self.in_batch:
                records.keep_beside(self.output, result)
