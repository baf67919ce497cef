"""One snapshot file to one cube file."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from napari_psr_sci import io
from napari_psr_sci.core.capture import Capture
from napari_psr_sci.core.geometry import Geometry
from napari_psr_sci.core.instrument import Instrument
from napari_psr_sci.core.region import Region
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.errors import InputError
from napari_psr_sci.progress import Job
from napari_psr_sci.reconstruction import stack
from napari_psr_sci.reconstruction.batch import disk, records
from napari_psr_sci.reconstruction.inputs import Inputs, gather
from napari_psr_sci.settings import Settings


@dataclass(frozen=True, eq=False)
class Shared:
    """What a folder's snapshots were found to have in common."""

    geometry: Geometry | None = None
    """None if it is given."""
    doubts: tuple[str, ...] = ()
    """Warnings that hold for every cube that is made with it."""
    instrument: Instrument | None = None
    """Calibrated, if they show a fixed pattern."""
    note: str = ""
    """What the pattern was learnt from, and how much it helps."""

    def applied_to(self, capture: Capture) -> Capture:
        geometry, instrument = self.geometry, capture.instrument
        if self.instrument:
            return replace(capture, instrument=self.instrument)
        if geometry is None:
            return capture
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
    shared: Shared = field(default_factory=Shared)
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
        shared = self.shared
        if shared.geometry:
            record[records.SHARED] = {"geometry": asdict(shared.geometry), "doubts": shared.doubts}
        result = yield from stack.run(shared.applied_to(capture), settings, self.region)
        warnings = [*shared.doubts, *result.warnings]
        provenance = result.provenance | record | {"warnings": warnings}
        return replace(result, warnings=warnings, provenance=provenance)

    def write(self, result: Reconstruction) -> None:
        with disk.writing(self.output):
            io.write_cube(self.output, result.as_cube())
            if self.in_batch:
                records.keep_beside(self.output, result)
