"""Measuring regions of a cube or a time-lapse, with 90% bands."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_psr_sci.analysis.error_bars import RegionError, region_error
from napari_psr_sci.analysis.measures import Abundance, BandMeasure
from napari_psr_sci.analysis.regions import Colour, Roi, label_regions
from napari_psr_sci.analysis.spectra import Spectrum, grouped_spectra
from napari_psr_sci.core.arrays import Array, Floats, describe_shape
from napari_psr_sci.core.cube import Cube
from napari_psr_sci.core.error_samples import ErrorSamples
from napari_psr_sci.errors import InputError


@dataclass(frozen=True, eq=False)
class Measured:
    """One quantity of several regions, in each frame. `measure` makes it.

    Attributes
    ----------
    quantity : str
        What was measured, such as ``"ratio 520 nm / 600 nm"``.
    names : list of str
        The regions'.
    values : ndarray
        ``(frame, region)``. A single cube is one frame.
    intervals : ndarray or None
        Half the 90% band of each value; None if the cube has none.
    times : ndarray or None
        ``(frame,)`` in `time_unit`; None if unknown.
    time_unit : str
    colours : list
        The regions', or None for each.

    Examples
    --------
    >>> cube = Cube(np.ones((3, 8, 4, 4)), time_step=2.0)
    >>> measure(cube, np.ones((4, 4), int), "0-3")[0].times.tolist()
    [0.0, 2.0, 4.0]
    """

    quantity: str
    names: list[str]
    values: Floats
    intervals: Floats | None
    times: Floats | None
    time_unit: str
    colours: list[Colour | None]

    @property
    def axis(self) -> tuple[str, Floats]:
        """The label and values of the times, or else of the frame numbers from 0."""
        if self.times is None:
            return "frame", np.arange(len(self.values), dtype=float)
        return f"time ({self.time_unit})", self.times


def region_spectra(
    cube: Cube,
    regions: Sequence[Roi] | Array,
    intervals: bool = True,
    samples: ErrorSamples | None = None,
) -> list[Spectrum]:
    """Each region's mean spectrum. Missing values are left out.

    Parameters
    ----------
    cube : Cube
        One cube, or a stack.
    regions : sequence of Roi, or ndarray
        The regions, or a ``(y, x)`` image of labels.
    intervals : bool, optional
        Whether to work out the 90% bands, if the cube has them for its pixels.
    samples : ErrorSamples, optional
        Of this cube's error, from `sample_errors`, to give the bands in place of the fitted law.

    Returns
    -------
    list of Spectrum
        With the standard deviation over the pixels as ``spread``, and half the mean's 90% band as
        ``interval``. A stack gives those of each ``frame`` in turn.

    Examples
    --------
    >>> cube = Cube(np.arange(8.0).reshape(2, 2, 2))
    >>> [each.values.tolist() for each in region_spectra(cube, np.array([[1, 1], [0, 2]]))]
    [[0.5, 4.5], [3.0, 7.0]]
    """
    regions, spectra, times = _checked(cube, regions), [], cube.times
    for index, frame in enumerate(cube.frames()):
        for roi, mean, spread in zip(regions, *_means(frame, regions), strict=True):
            spectrum = Spectrum(roi.name, cube.wavelengths, mean, spread, quantity=cube.quantity)
            if intervals:
                spectrum = replace(spectrum, interval=mean_interval(frame, roi, samples))
            if cube.data.ndim == 4:
                time = None if times is None else (float(times[index]), cube.time_unit)
                spectrum = replace(spectrum, frame=index, time=time)
            spectra.append(spectrum)
    return spectra


def measure(
    cube: Cube,
    regions: Sequence[Roi] | Array,
    *bands: str,
    spectra: Sequence[Spectrum] = (),
    samples: ErrorSamples | None = None,
) -> list[Measured]:
    """Bands, sums, ratios and abundances of each region's mean spectrum, against time.

    Parameters
    ----------
    cube : Cube
        One cube, or a stack.
    regions : sequence of Roi, or ndarray
        The regions, or a ``(y, x)`` image of labels.
    *bands : str
        Each is a band, a range or a ratio, as in `band_map`.
    spectra : sequence of Spectrum, optional
        The components to unmix the mean spectra into.
    samples : ErrorSamples, optional
        As in `region_spectra`.

    Returns
    -------
    list of Measured
        One for each of `bands`, and then for each of `spectra`.

    Examples
    --------
    >>> cube = Cube(np.array([1.0, 4]).reshape(2, 1, 1), np.array([500.0, 600]))
    >>> [ratio] = measure(cube, np.ones((1, 1), int), "500/600")
    >>> ratio.quantity, ratio.values.tolist()
    ('ratio 500 nm / 600 nm', [[0.25]])
    """
    regions, frames = _checked(cube, regions), cube.frames()
    measures: list[BandMeasure | Abundance] = [BandMeasure.parse(each, cube) for each in bands]
    measures += [Abundance(spectra, index, cube.wavelengths) for index in range(len(spectra))]
    values, intervals = np.full((2, len(measures), len(frames), len(regions)), np.nan)
    for index, frame in enumerate(frames):
        means = _means(frame, regions)[0]
        values[:, index] = [each.of(means.T[..., None])[:, 0] for each in measures]
        for number, (roi, mean) in enumerate(zip(regions, means, strict=True)):
            if np.isfinite(mean).any() and (error := _error(frame, roi, samples)):
                intervals[:, index, number] = [each.interval(mean, error) for each in measures]
    names, colours = [each.name for each in regions], [each.colour for each in regions]
    return [
        Measured(
            each.label(cube.quantity), names, value, None if cube.interval is None else interval,
            cube.times, cube.time_unit, colours,
        )
        for each, value, interval in zip(measures, values, intervals, strict=True)
    ]  # fmt: skip


def mean_interval(cube: Cube, roi: Roi, samples: ErrorSamples | None = None) -> Floats | None:
    """Half the 90% band of a region's mean spectrum in one frame, if the cube has bands."""
    if cube.interval is not None and len(roi.pixels) == 1:
        return np.array(cube.interval[:, *np.unravel_index(roi.pixels[0], roi.plane)], float)
    error = _error(cube, roi, samples)
    return error.spectrum if error else None


def _error(cube: Cube, roi: Roi, samples: ErrorSamples | None) -> RegionError | None:
    if cube.interval is None or not len(roi.pixels):
        return None
    if samples and samples.errors.shape[1:] != cube.interval.shape:
        raise InputError("The samples are of another cube.")
    y, x = np.unravel_index(roi.pixels, roi.plane)
    rows, columns = slice(y.min(), y.max() + 1), slice(x.min(), x.max() + 1)
    crop = cube.interval[:, rows, columns]
    samples = samples and replace(samples, errors=samples.errors[..., rows, columns])
    inside = np.zeros(crop.shape[1:], bool)
    inside[y - y.min(), x - x.min()] = True
    return region_error(crop, inside, samples, guided=bool(cube.provenance.get("guide")))


def _means(cube: Cube, regions: Sequence[Roi]) -> tuple[Floats, Floats]:
    groups = np.repeat(np.arange(len(regions)), [len(each.pixels) for each in regions])
    where = np.concatenate([each.pixels for each in regions])
    return grouped_spectra(cube.data, where, groups, len(regions))


def _checked(cube: Cube, regions: Sequence[Roi] | Array) -> Sequence[Roi]:
    regions = label_regions(regions) if isinstance(regions, np.ndarray) else regions
    if not regions:
        raise InputError("There are no regions to measure.")
    for each in regions:
        if tuple(each.plane) != cube.data.shape[-2:]:
            raise InputError(
                f"The regions are for {describe_shape(each.plane)} pixels, "
                f"but the cube has {describe_shape(cube.data.shape[-2:])}."
            )
    return regions
