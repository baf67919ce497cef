"""Published instruments, recognised by their masks so that their wavelengths need not be typed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from napari_psr_sci.core import wavelengths
from napari_psr_sci.core.arrays import Array
from napari_psr_sci.core.geometry import DIRECTIONS, MIN_BANDS, Direction, Geometry


@dataclass(frozen=True)
class KnownInstrument:
    name: str
    side: int
    signature: int
    wavelengths: tuple[float, ...]
    real: bool
    """A real camera has one geometry; a simulation mask gets used with any."""
    step: int = 2

    @property
    def span(self) -> int:
        return self.step * (len(self.wavelengths) - 1)

    def direction(self, mask: Array) -> Direction | None:
        """The way that later bands move, if this is its mask, however turned or mirrored."""
        if mask.shape == (self.side, self.side):
            for direction in DIRECTIONS:
                view = Geometry.even(MIN_BANDS, 0, direction).to_canonical(mask)
                differences = (signature(each) ^ self.signature for each in (view, view[::-1]))
                if any(abs(bits.bit_count() - 32) >= 28 for bits in differences):
                    return direction
        return None


BENCHMARK = KnownInstrument(
    "the benchmark mask", 256, 0x2F8C865A14F27BB2, wavelengths.TSA, real=False
)
_KNOWN = (
    KnownInstrument("the TSA-Net camera", 660, 0xD24AA55353DB2734, wavelengths.TSA, real=True),
    KnownInstrument(
        "the SMEM endomicroscope", 660, 0x730F4677994618BA, wavelengths.SMEM, real=True
    ),
    BENCHMARK,
)


def recognise(mask: Array) -> KnownInstrument | None:
    """The instrument of a 2-D mask, whatever its scale, bit depth or orientation."""
    return next((known for known in _KNOWN if known.direction(mask)), None)


def signature(mask: Array) -> int:
    """64 bits: which of 8 x 8 pixels spread over the mask are brighter than their median."""
    rows, columns = (np.linspace(0.1 * size, 0.9 * size, 8).astype(int) for size in mask.shape)
    values = mask[np.ix_(rows, columns)].astype(float)
    # The median of a mask that is mostly open is its peak.
    bright = (values > np.median(values)) | (values == values.max())
    return int.from_bytes(np.packbits(bright).tobytes())
