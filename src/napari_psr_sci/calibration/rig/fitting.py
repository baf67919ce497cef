"""From the lines' frames to an instrument that takes whole frames."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from napari_psr_sci.calibration.rig import mask as masks
from napari_psr_sci.calibration.rig.bands import lit_range, place_bands
from napari_psr_sci.calibration.rig.curve import Curve, Disperser, fit_curve
from napari_psr_sci.calibration.rig.frames import Frame, light_in
from napari_psr_sci.calibration.rig.registration import find_offsets
from napari_psr_sci.core.arrays import Floats, describe_shape
from napari_psr_sci.core.crop import Crop, turning
from napari_psr_sci.core.geometry import Direction
from napari_psr_sci.core.instrument import Calibration, Instrument
from napari_psr_sci.core.wavelengths import LOWEST_NM, WavelengthsLike
from napari_psr_sci.errors import InputError
from napari_psr_sci.progress import Job, Progress

_MOST_TILT = 2.0
_LEVEL = 0.08
"""Pixels of drift over the lines, below which a tilt is not worth resampling for."""
_ASTRAY = 0.75
"""Pixels across the dispersion by which a line may miss the others' track."""
_BEYOND = 0.2
"""Of the lines' span: how far past them the bands reach, if no white frame says."""


@dataclass(frozen=True, eq=False)
class RigFrames:
    lines: Sequence[tuple[float, Frame]]
    """The mask under each wavelength, in nm."""
    white: Frame | None = None
    dark: Frame | None = None
    scenes: Sequence[Frame] = ()


@dataclass(frozen=True, eq=False)
class Rig:
    instrument: Instrument
    curve: Curve
    """Its positions are shifts from the first band."""
    views: Floats
    """``(line, y, x)``: the canonical, level mask as each line alone shows it."""
    report: list[str]


def fit_rig(
    frames: RigFrames,
    bands: int | None = None,
    wavelengths: WavelengthsLike | None = None,
    disperser: Disperser | None = None,
) -> Job[Rig]:
    """The instrument's `calibration` holds any doubts."""
    lines = sorted(frames.lines, key=lambda line: line[0])
    _check_lines(lines)
    nm, names = np.array([line[0] for line in lines], float), [line[1].name for line in lines]
    yield Progress(0.0, "Reading the lines")
    lights = [light_in(frame, frames.dark, lines[0][1]) for _, frame in lines]
    sensor = lights[0].shape
    yield Progress(0.2, "Measuring the dispersion")
    direction, offsets = _canonical(find_offsets(lights, names), names)
    turn, curve = turning(direction), fit_curve(nm, offsets[:, 1], names, disperser)
    slope, offsets = _track(offsets, names)
    lights = [np.ascontiguousarray(turn.to_canonical(light)) for light in lights]

    yield Progress(0.5, "Finding the mask")
    top, left, bottom, right = masks.find_outline(lights, offsets)
    # The cube's pixels are laid so that the mask's edges fall between them.
    left += np.angle(1 + np.exp(2j * np.pi * (right - left))) / (2 * np.pi)
    scene = round(bottom) - round(top), round(right - left)
    tilt = math.degrees(math.atan(slope))

    def placed(first: float, span: int) -> tuple[Crop, Floats]:
        """The crop whose first band is at this position, and each line's view of its mask."""
        corner = round(top + slope * first), round(left + first)
        crop = Crop(sensor, direction, corner, scene, span, tilt)
        start = np.subtract(corner, (slope * first, first))
        views = (masks.view_at(a, start + at, scene) for a, at in zip(lights, offsets, strict=True))
        flat = np.array([masks.flattened(view) for view in views])
        pad = crop.margin + 1
        return crop, crop.shear(np.pad(flat, ((0, 0), (pad, pad), (0, 0))), (pad, 0), scene[1])

    reach, doubts = float(np.ptp(offsets[:, 1])), []
    light = offsets[0, 1] - _BEYOND * reach, offsets[-1, 1] + _BEYOND * reach
    if frames.white or frames.scenes:
        # The search ends where the curve says nothing, or the mask has left the sensor.
        ends = curve.place(np.array([nm[0] / 1.8, nm[-1] * 1.8])) + left
        low, high = np.clip(ends, -scene[1] // 2, lights[0].shape[1] - scene[1] // 2).astype(int)
        wide, views = placed(low - left, high - low)
        found = [
            _light(frame, frames, wide, masks.merge(views), low - left)
            for frame in ([frames.white] if frames.white else frames.scenes)
        ]
        known = [light] * (not frames.white) + found
        light = min(each[0] for each in known), max(each[1] for each in known)
    yield Progress(0.8, "Choosing the bands")
    places = place_bands(curve, light, -left, bands, wavelengths)
    centres, shifts = curve.wavelengths(places), (places - places[0]).round(4)
    lit = "{:.0f} to {:.0f} nm".format(*curve.wavelengths(np.array(light)))
    if not frames.white and wavelengths is None:
        doubts.append(
            f"With no white frame, the instrument's range is a guess: {lit}. Light outside it "
            "would spoil the cube. Calibrate with a white frame, or give the range."
        )
    elif frames.white and max(places[0] - light[0], light[1] - places[-1]) > shifts[1] + 1:
        doubts.append(
            f"{frames.white.name} has light from {lit}, beyond the bands. Such light spoils the "
            "cube: widen the range, or filter the light to it."
        )
    errors = curve.uncertainty(places)
    if not curve.settled:
        doubts.append(
            f"The lines do not tell a prism from a grating. A {curve.disperser} is assumed, and "
            f"the wavelengths may be off by {errors.max():.0f} nm or more. Add a line, or say "
            "which disperser it is."
        )
    crop, views = placed(places[0], math.ceil(shifts[-1]))
    views = masks.smeared(views, shifts[-1] / (len(shifts) - 1))
    instrument = Instrument(
        np.ascontiguousarray(turn.from_canonical(masks.merge(views))),
        shifts=tuple(shifts.tolist()),
        direction=direction,
        wavelengths=centres.round(2),
        dark=frames.dark.mean() if frames.dark else None,
        calibration=Calibration(doubts=tuple(doubts)),
        crop=crop,
        wavelength_errors=tuple(errors.round(2).tolist()),
    )
    curve = fit_curve(nm, offsets[:, 1] - places[0], names, disperser)
    return Rig(instrument, curve, views, _describe(instrument, crop, curve))


def _check_lines(lines: Sequence[tuple[float, Frame]]) -> None:
    for nm, frame in lines:
        if not LOWEST_NM <= nm < np.inf:
            raise InputError(
                f"{frame.name} is given as {nm:g}. Wavelengths are in nm, from {LOWEST_NM} up."
            )
    if len(lines) < 2:
        raise InputError(
            f"{lines[0][1].name} is the only line, and one cannot show the dispersion. "
            "Give two or more, near the ends of the range; four also check each other."
        )
    for (nm, frame), (following, other) in pairwise(lines):
        if nm == following:
            raise InputError(f"{frame.name} and {other.name} are both given as {nm:g} nm.")


def _canonical(offsets: Floats, names: Sequence[str]) -> tuple[Direction, Floats]:
    """The way that longer wavelengths move, and the offsets across and along it."""
    apart = np.linalg.norm(offsets[:, None] - offsets, axis=2) + np.tri(len(offsets))
    a, b = np.unravel_index(apart.argmin(), apart.shape)
    if apart[a, b] < 0.3:
        raise InputError(
            f"{names[a]} and {names[b]} show the mask in the same place, so they are of one "
            "wavelength. Check the files."
        )
    vertical = bool(np.ptp(offsets[:, 0]) > np.ptp(offsets[:, 1]))
    offsets = offsets[:, ::-1] if vertical else offsets
    back = bool(offsets[-1, 1] < offsets[0, 1])
    ways: tuple[Direction, ...] = ("right", "left", "down", "up")
    return ways[2 * vertical + back], offsets * (1, -1 if back else 1)


def _track(offsets: Floats, names: Sequence[str]) -> tuple[float, Floats]:
    """The dispersion's slope, and the offsets from the point of its track at position 0."""
    across, along = offsets.T
    slope, intercept = np.polyfit(along, across, 1)
    if np.abs(across - slope * along - intercept).max() > _ASTRAY:
        rest = [np.delete(offsets, odd, 0).T for odd in range(len(offsets))]
        # Any two lines make a track, so of three the one that leaves it most level is named.
        fits = [np.polyfit(x, y, 1) for y, x in rest]
        misses = [
            np.abs(y - np.polyval(fit, x)).max() + abs(fit[0])
            for fit, (y, x) in zip(fits, rest, strict=True)
        ]
        raise InputError(
            f"The mask in {names[int(np.argmin(misses))]} is off the track of the other lines. "
            "Nothing in the rig may move between frames."
        )
    if (tilt := math.degrees(math.atan(abs(slope)))) > _MOST_TILT:
        raise InputError(
            f"From {names[0]} to {names[-1]} the mask moves {tilt:.1f}° off the sensor's axis. "
            f"Turn the disperser or the camera to within {_MOST_TILT:g}°."
        )
    if abs(slope) * np.ptp(along) < _LEVEL:
        slope, intercept = 0.0, across.mean()
    return float(slope), offsets - (intercept, 0)


def _light(
    frame: Frame, frames: RigFrames, wide: Crop, mask: Floats, start: float
) -> tuple[float, float]:
    """The positions between which a frame has light. `wide` begins at the position `start`."""
    like = frames.lines[0][1]
    light = light_in(frame, frames.dark, like) if frame is frames.white else frame.mean(like)
    rows = wide.cut(light, frame.name)
    found = lit_range(turning(wide.direction).to_canonical(rows), mask)
    if found is None:
        raise InputError(
            f"{frame.name} does not show the mask's pattern where the lines put it. "
            "It must be taken through the same rig, with nothing moved."
        )
    return found[0] + start, found[1] + start


def _describe(instrument: Instrument, crop: Crop, curve: Curve) -> list[str]:
    nm, errors = np.asarray(instrument.wavelengths), np.asarray(instrument.wavelength_errors)
    misses = ", ".join(f"{miss:.1f}" for miss in np.abs(curve.residuals))
    return [
        f"The mask is {describe_shape(crop.shape)}, from row {crop.origin[0]} and column "
        f"{crop.origin[1]} of the {describe_shape(crop.sensor)} sensor.",
        f"{instrument.geometry}" + (f", tilted {abs(crop.tilt):.2f}°." if crop.tilt else "."),
        f"A {curve.disperser}'s curve"
        + (f", which misses the lines by {misses} nm." if len(curve.lines) > 2 else "."),
        f"Wavelengths {nm[0]:.1f} to {nm[-1]:.1f} nm, with a standard error of "
        f"{errors.min():.1f} to {errors.max():.1f} nm.",
    ]
