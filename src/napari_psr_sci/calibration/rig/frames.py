"""Calibration frames as the user gave them, checked and with their dark level taken off."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_psr_sci.core.arrays import Array, Floats, as_numbers, describe_shape
from napari_psr_sci.errors import InputError

_MOST_SATURATED = 0.005
"""Of the lit pixels."""


@dataclass(frozen=True, eq=False)
class Frame:
    name: str
    """What messages call it: its file or its layer."""
    values: Array
    """``(y, x)``, or a stack of exposures to average."""

    def mean(self, like: Frame | None = None) -> Floats:
        """The mean exposure, which must be of the size of the frame that it is `like`."""
        values = as_numbers(self.values, f"frame {self.name}").squeeze()
        shape = describe_shape(values.shape)
        if values.ndim not in (2, 3) or min(values.shape[-2:]) < 16:
            raise InputError(f"{self.name} is {shape}, which is not a sensor's frame.")
        if like and values.shape[-2:] != (wanted := np.squeeze(like.values).shape[-2:]):
            raise InputError(
                f"{self.name} is {shape}, but {like.name} is {describe_shape(wanted)}. "
                "All frames must be of one size."
            )
        return values if values.ndim == 2 else values.mean(0)


def light_in(frame: Frame, dark: Frame | None, like: Frame | None = None) -> Floats:
    """The light in a frame of the evenly lit mask. A blank or saturated one is refused."""
    raw = frame.mean(like)
    known = np.isfinite(raw)
    light = raw - (dark.mean(frame) if dark else _black_level(raw[known], raw))
    light = np.nan_to_num(light, posinf=0, neginf=0)
    calm, smooth = _smoothed(light)
    noise = (calm - smooth).std()
    if dark and -smooth.min() > max(2 * noise, 0.1 * smooth.max()):
        raise InputError(
            f"{dark.name} is brighter than {frame.name} in places, so it is no dark frame for it. "
            "Take it with the light off, and the same exposure."
        )
    if not smooth.max() > noise:
        raise InputError(
            f"{frame.name} is blank: it shows no more light than noise. "
            "Check that the light was on, or expose for longer."
        )
    lit = smooth > 0.2 * smooth.max()
    exposures = np.reshape(frame.values, (-1, *raw.shape))
    values = exposures[:, lit & known]
    top = float(values.max())
    # A drawn frame without noise has a plateau too, but not at a converter's last count.
    clips = (top > 250 and np.log2(top + 1) % 1 > 0.99) or np.log2(abs(top) + 1) in range(8, 33)
    clips = clips or len(np.unique(values[values > 0.9 * top])) > 8
    share = np.mean(values == top)
    if clips and share > max(_MOST_SATURATED, 2 * np.mean((values < top) & (values > 0.995 * top))):
        raise InputError(
            f"{frame.name} is saturated in {share:.0%} of its lit pixels, which hides the mask's "
            "true values. Shorten the exposure or dim the light."
        )
    return light


def _smoothed(image: Floats) -> tuple[Floats, Floats]:
    """The image without its hot pixels, and the local mean of that."""
    calm = np.minimum(image, np.maximum(np.roll(image, 1, 0), np.roll(image, -1, 0)))
    return calm, ndimage.uniform_filter(calm, 9)


def _black_level(values: Floats, raw: Floats) -> float:
    """What the sensor reads beside the mask; if the mask fills it, behind the closed squares."""
    if not values.size:
        return 0.0
    smooth = _smoothed(np.nan_to_num(raw, nan=values.mean(), posinf=0, neginf=0))[1]
    low = np.quantile(smooth[::3, ::3], 0.02)
    beside = (smooth < low + 0.02 * (smooth.max() - low)) & np.isfinite(raw)
    return float(np.median(raw[beside]) if beside.mean() > 0.05 else np.quantile(values, 0.02))
