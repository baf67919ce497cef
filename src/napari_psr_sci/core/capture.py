"""What a camera recorded."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.guide import Guide
from napari_psr_sci.core.instrument import Instrument, Ratio


@dataclass(frozen=True, eq=False)
class Capture:
    """A snapshot, or a stack of them, with the instrument that took it.

    Parameters
    ----------
    snapshot : ndarray
        ``(y, x)``, or ``(frame, y, x)`` for a stack, in the sensor's units.
    instrument : Instrument
        The mask, and whatever is known of the geometry.
    snapshot_name, mask_name : str, optional
        The names that go into a reconstruction's provenance.
    pixel_size : (float, float), optional
        (y, x) in µm.
    mask_file : str, optional
        The file in which the mask was found, if it was looked for.
    truth : Cube, optional
        The scene, if the capture is simulated.
    estimate : Cube, optional
        Another method's reconstruction, in any unit, to refine in place of our prediction.
    time_step : float, optional
        Seconds from one frame of a stack to the next.
    frame_files : dict, optional
        The files in which a ``"dark"`` or ``"flat"`` frame was found, if they were looked for.
    ratio : {"reflectance", "transmittance"}, optional
        Divide the cube by the instrument's white reference, and call it this.
    time_unit : str, default "s"
        The unit in which a stack's times are shown.
    guide : ndarray, optional
        ``(y, x)`` or ``(y, x, channel)``: a second camera's picture, simulated or saved with the
        snapshot. It is used only if it is also given to `reconstruct` as the `guide`.
    guided_by : Guide, optional
        The picture that is to sharpen the cube. `reconstruct` makes it from its `guide`.

    Examples
    --------
    Five frames, half a second apart, of 28 bands at a step of 2 pixels:

    >>> import numpy as np
    >>> mask = np.random.default_rng(0).integers(0, 2, (64, 64))
    >>> capture = Capture(np.ones((5, 64, 118)), Instrument(mask, step=2), time_step=0.5)
    >>> len(capture.snapshot) * capture.time_step
    2.5
    """

    snapshot: Array
    instrument: Instrument
    snapshot_name: str = "array"
    mask_name: str = "array"
    pixel_size: tuple[float, float] | None = None
    mask_file: str | None = None
    truth: Cube | None = None
    estimate: Cube | None = None
    time_step: float | None = None
    frame_files: dict[str, str] = field(default_factory=dict)
    ratio: Ratio | None = None
    time_unit: str = "s"
    guide: Array | None = None
    guided_by: Guide | None = None

    @property
    def found_files(self) -> list[str]:
        """The inputs that were found for the snapshot, which no output may replace."""
        files = self.mask_file, *self.frame_files.values(), self.guided_by and self.guided_by.image
        return [os.fspath(file) for file in files if isinstance(file, str | os.PathLike)]

    def describe_frames(self) -> list[str]:
        """A sentence for each dark or flat frame that was found."""
        return [f"The {name} frame is {file}." for name, file in self.frame_files.items()]
