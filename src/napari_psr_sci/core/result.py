"""What a reconstruction returns."""

from __future__ import annotations

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from napari_psr_sci.core.arrays import Floats, as_json
from napari_psr_sci.core.cube import SCENE_SPECTRA, Cube
from napari_psr_sci.core.error_samples import ErrorSamples
from napari_psr_sci.core.guide import GuidePlacement
from napari_psr_sci.core.instrument import Instrument


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """A snapshot's cube, and how far to trust it.

    Arrays are float32 in the snapshot's units. For a stack, each has a leading frame axis.

    Attributes
    ----------
    cube : ndarray
        ``(band, y, x)``. It is never clipped, so it may dip below zero.
    prediction : ndarray
        ``(band, y, x)``: the cube before diffusion, and before any guide.
    wavelengths : ndarray or None
        ``(band,)`` in nm; None if unknown.
    uncertainty : ndarray
        ``(y, x)``: the expected RMS error over the bands.
    interval : ndarray
        ``(band, y, x)``: nine true values in ten lie within ``cube ± interval``.
    residual : ndarray
        The snapshot less the one simulated from `cube`, with its guide and before any division by
        the white; 0 at pixels that were left out. Of a whole frame, it is the part cut out.
    spread : ndarray or None
        ``(y, x)``: the RMS deviation of several diffusion samples, at full detail. None with one.
    subspace_before, subspace_after : ndarray or None
        ``(3, 2y, 2x)``, without unit: the image that diffusion refines. None without diffusion.
    spectra : ndarray or None
        ``(count, band)``, each of length 1, strongest first: the scene's own spectra, which the
        others are mixes of. They are no pure materials, and may dip below zero. A stack has those
        of the frame that it is calibrated on. None with the paper's models, GAP-TV or a given cube.
    instrument : Instrument
        As calibrated. Pass it in place of the mask to skip calibration.
    noise : float
        The noise's RMS over the snapshot's, as given or estimated.
    report : list of str
        What was inferred, corrected and assumed, in sentences.
    warnings : list of str
        Why the cube may be wrong, and what to do, in sentences. Empty for a clean capture.
    held_out_error : float
        How far a cube made without 4% of the snapshot's pixels misses them, over their RMS. That
        cube has no guide, so this judges the instrument; the `report` gives a guide's gain.
    score : callable
        Works out `held_out_error`, on its first use.
    provenance : dict
        The model, settings, inputs and calibration, as JSON values. Saved cubes keep it.
    pixel_size : (float, float) or None
        (y, x) in µm.
    time_step : float or None
        Seconds from one frame of a stack to the next.
    aligned_guide : ndarray or None
        ``(channel, y, x)``: the guide's light on the cube's pixels, without unit; NaN where it is
        saturated or does not reach. None if no guide was used, as are the next two.
    guide_share : ndarray or None
        ``(y, x)``, 0 to 1: the guide's part in each pixel. At 0 the unguided cube stands.
    guide_placement : GuidePlacement or None
        Its ``affine`` takes the guide's ``(y, x, 1)`` to the whole scene's pixels. A stack has
        that of its last guided frame.
    sample_errors : callable or None
        Starts the job that `psr.sample_errors` runs. None for a stack or a guided cube.

    Examples
    --------
    >>> import numpy as np
    >>> import napari_psr_sci as psr
    >>> scene = np.ones((28, 48, 48)) * np.geomspace(0.2, 1, 28)[:, None, None]
    >>> result = psr.reconstruct(psr.simulate(scene), quality="fast")
    >>> result.cube.shape, result.uncertainty.shape, result.warnings
    ((28, 48, 48), (48, 48), [])
    >>> result.held_out_error < 0.1
    True
    >>> result.as_cube().provenance["settings"]["quality"]
    'fast'
    """

    cube: Floats
    prediction: Floats
    wavelengths: Floats | None
    uncertainty: Floats
    interval: Floats
    residual: Floats
    spread: Floats | None
    subspace_before: Floats | None
    subspace_after: Floats | None
    spectra: Floats | None
    instrument: Instrument
    noise: float
    report: list[str]
    warnings: list[str]
    score: Callable[[], float] = field(repr=False)
    provenance: dict[str, Any]
    pixel_size: tuple[float, float] | None = None
    time_step: float | None = None
    aligned_guide: Floats | None = None
    guide_share: Floats | None = None
    guide_placement: GuidePlacement | None = None
    sample_errors: Callable[[], Generator[Any, None, ErrorSamples]] | None = field(
        default=None, repr=False
    )

    @cached_property
    def held_out_error(self) -> float:
        """How far an unguided cube made without 4% of the pixels misses them, over their RMS."""
        return self.score()

    def as_cube(self) -> Cube:
        """The cube with its labels, errors and provenance, as `io.write_cube` takes it."""
        provenance = dict(self.provenance)
        if self.spectra is not None:
            provenance[SCENE_SPECTRA] = [as_json(each) for each in self.spectra]
        return Cube(
            self.cube, self.wavelengths, self.pixel_size, provenance, self.time_step,
            interval=self.interval, uncertainty=self.uncertainty,
        )  # fmt: skip
