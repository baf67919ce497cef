"""A capture in the form that the networks were trained on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.wavelengths import resampling_matrix
from napari_psr_sci.method.mask_gaps import fill_gaps
from napari_psr_sci.physics.measurement import HIDDEN_SHARE, Measurement
from napari_psr_sci.physics.noise import noise_variance
from napari_psr_sci.physics.operator import Cassi

if TYPE_CHECKING:
    from napari_psr_sci.method.scene_spectra import SceneSpectra

NETWORK_BANDS = 28
SIDE_MULTIPLE = 16
_LEAST_VARIANCE, _QUIET = 1e-5, 0.005
_SATURATED_SPREAD = 0.7
"""The share of its deviation that a saturated pixel is given. All of it would feed on itself."""
_IMAGES = ("snapshot", "valid", "noise_variance", "planes", "saturated")


def mix(matrix: Tensor, cube: Tensor) -> Tensor:
    """Apply a matrix to each pixel's channels."""
    return torch.bmm(matrix.expand(len(cube), -1, -1), cube.flatten(2)).unflatten(2, cube.shape[2:])


class BandMap:
    """Resamples cubes between an instrument's bands and the 28 that the networks work on.

    Stretching few bands over all 28 is some 5 dB better than leaving the spare ones dark.
    The networks expect smooth spectra, so they see spiky light divided by its `spectrum`.
    """

    def __init__(self, bands: int, device: torch.device, spectrum: Floats | None = None) -> None:
        self._to_network = self._from_network = None
        self.gains = torch.ones(1, bands, 1, 1, device=device)
        self.spiky = spectrum is not None
        if bands != NETWORK_BANDS:
            ours, theirs = np.linspace(0, 1, NETWORK_BANDS), np.linspace(0, 1, bands)
            self._to_network = torch.tensor(resampling_matrix(theirs, ours), device=device)
            self._from_network = torch.tensor(resampling_matrix(ours, theirs), device=device)
        if spectrum is not None:
            gains = self.gains.new_tensor(spectrum)
            mixing = (
                gains.diag() if self._from_network is None else gains[:, None] * self._from_network
            )
            self.gains, self._from_network = gains.view_as(self.gains), mixing

    def to_network(self, cube: Tensor) -> Tensor:
        return self._apply(self._to_network, cube)

    def from_network(self, cube: Tensor) -> Tensor:
        return self._apply(self._from_network, cube)

    @staticmethod
    def _apply(matrix: Tensor | None, cube: Tensor) -> Tensor:
        return cube if matrix is None else mix(matrix, cube)


@dataclass
class Problem:
    """A scaled and padded capture: the mask has a mean of 1/2, and the cube an RMS near 1."""

    operator: Cassi
    snapshot: Tensor
    valid: Tensor
    noise_variance: Tensor
    planes: Tensor
    """What the networks are told of each pixel: its mask value, the noise level, and a one."""
    band_map: BandMap
    size: tuple[int, int]
    """The cube's height and width before padding."""
    unit: float = 1.0
    """The factor that takes a cube back to the snapshot's units."""
    snapshot_unit: float = 1.0
    gaps: Tensor | None = None
    """``(n, 2)``: the pixels whose mask value is unknown."""
    saturated: Tensor | None = None
    """1 at the invalid pixels of the snapshot whose true value is at least what they hold."""
    spectra: SceneSpectra | None = None
    """The whole frame's, if it is solved in strips."""
    known_spectra: Floats | None = None
    """``(K, B)``: those that the user expects in the scene, or of its lamp."""

    @classmethod
    def of(
        cls,
        operator: Cassi,
        snapshot: Tensor,
        valid: Tensor,
        noise: Tensor,
        band_map: BandMap,
        variance: Tensor | None = None,
    ) -> Problem:
        """Captures that are scaled and padded already. `noise` is ``(N, 1, 1)``."""
        code = 2 * operator.mask.mean(1, keepdim=True) - 1
        level = ((noise[:, None] / _QUIET).log1p() / 2).expand_as(code)
        planes = torch.cat([code, level, torch.ones_like(code)], 1)
        variance = (
            noise_variance(snapshot, noise) if variance is None else variance
        ) + _LEAST_VARIANCE
        size = code.shape[2], code.shape[3]
        return cls(operator, snapshot, valid, variance, planes, band_map, size)

    @classmethod
    def from_measurement(
        cls, measurement: Measurement, noise: float, device: torch.device
    ) -> Problem:
        """`noise` is the RMS of the noise over the RMS of the snapshot."""
        snapshot, mask, valid = (
            torch.tensor(np.ascontiguousarray(array), dtype=torch.float32, device=device)
            for array in (measurement.snapshot, measurement.mask, measurement.valid)
        )
        shifts = measurement.shifts
        height, width = mask.shape[1:]
        padding = (0, -width % SIDE_MULTIPLE, 0, -height % SIDE_MULTIPLE)
        mask_unit = 2 * float(mask.mean())
        gaps = None
        if measurement.gaps is not None and measurement.gaps.any():
            gaps = torch.tensor(np.argwhere(measurement.gaps), device=device)
        snapshot_unit = float(snapshot.square().mean().sqrt()) / (len(shifts) / 2) or 1.0
        snapshot = snapshot / snapshot_unit
        mask = F.pad(mask / mask_unit, padding)[None]
        padded = [F.pad(image, padding)[None] for image in (snapshot, valid)]
        saturated = None
        if measurement.saturated is not None:
            saturated = F.pad(mask.new_tensor(measurement.saturated), padding)[None]
        level = mask.new_full((1, 1, 1), noise)
        band_map = BandMap(len(shifts), mask.device, measurement.spectrum)
        variance = F.pad(noise_variance(snapshot, noise), padding)[None]
        return replace(
            cls.of(Cassi(mask, shifts), padded[0], padded[1], level, band_map, variance),
            size=(height, width),
            unit=snapshot_unit / mask_unit,
            snapshot_unit=snapshot_unit,
            gaps=gaps,
            saturated=saturated,
        )

    def residual(self, cube: Tensor) -> Tensor:
        """What the cube leaves unexplained of the valid pixels."""
        return (self.snapshot - self.operator.forward(cube)) * self.valid

    @property
    def noise_level(self) -> Tensor:
        """``(N, 1, 1)``: the `noise` that it was made with."""
        return _QUIET * ((2 * self.planes[:, 1, :1, :1]).exp() - 1)

    @property
    def binding(self) -> Tensor:
        """1 at the pixels that say something of the cube: the valid and the saturated."""
        return self.valid if self.saturated is None else self.valid + self.saturated

    def weights(self, std: Tensor) -> Tensor:
        """One over the deviation of each valid pixel's residual, for a cube's errors of `std`."""
        return self.valid * (self.operator.variance(std) + self.noise_variance).rsqrt()

    def innovation(self, cube: Tensor, std: Tensor) -> Tensor:
        """The data step, in units of `std`. A saturated pixel only ever draws the cube up."""
        miss = self.snapshot - self.operator.forward(cube)
        if self.saturated is not None:
            # The mean of a normal variable that is known to exceed a bound.
            spread = (self.operator.variance(std) + self.noise_variance).sqrt() * _SATURATED_SPREAD
            bound = miss / spread
            excess = spread * (bound + (bound.square() + 8 / torch.pi).sqrt()) / 2
            miss = torch.where(self.saturated > 0, excess, miss)
        return self.operator.innovation(miss, std, self.noise_variance, self.binding)

    def with_gaps_filled(self, cube: Tensor, std: Tensor, snap: bool) -> Problem:
        """With the mask estimated anew in its gaps, from a cube with errors of deviation `std`."""
        if self.gaps is None:
            return self
        mask, (y, x) = self.operator.mask.clone(), self.gaps.T
        mask[0, 0, y, x] = fill_gaps(
            self.operator, self.gaps, cube, self.residual(cube), self.weights(std), snap
        )
        return self.with_mask(mask)

    def with_mask(self, mask: Tensor | None) -> Problem:
        """With another 2-D mask, if one is given."""
        if mask is None:
            return self
        planes = torch.cat([2 * mask - 1, self.planes[:, 1:]], 1)
        return replace(self, operator=Cassi(mask, self.operator.shifts), planes=planes)

    def simulate(self, cube: Tensor) -> Floats:
        """The snapshot of one cube, without padding and in the measurement's units."""
        width = self.size[1] + self.operator.snapshot_width - self.operator.width
        snapshot = self.operator.forward(cube)[0, : self.size[0], :width]
        return (snapshot * self.snapshot_unit).cpu().numpy()

    def rows(self, rows: slice) -> Problem:
        """A strip, in the units of the whole. It shares the whole's memory."""
        cut = self._images(lambda image: image[..., rows, :])
        gaps = self.gaps
        if gaps is not None:
            gaps = gaps[(gaps[:, 0] >= rows.start) & (gaps[:, 0] < rows.stop)]
            gaps = gaps - gaps.new_tensor([rows.start, 0]) if len(gaps) else None
        operator = Cassi(self.operator.mask[..., rows, :], self.operator.shifts)
        size = min(rows.stop, self.size[0]) - rows.start, self.size[1]
        return replace(self, operator=operator, size=size, gaps=gaps, **cut)

    def holding_out(self, generator: torch.Generator) -> tuple[Problem, Problem]:
        """With a few of the valid pixels hidden, and with only those."""
        drawn = torch.rand(self.valid.shape, generator=generator) < HIDDEN_SHARE
        hidden = self.valid * drawn.to(self.valid.device)
        return replace(self, valid=self.valid - hidden), replace(self, valid=hidden)

    def rearranged(self, rows: Tensor, margins: tuple[int, int]) -> Problem:
        """A capture of these rows, with dark margins left and right. Its mask is taken as known."""

        def arranged(image: Tensor) -> Tensor:
            return F.pad(image.index_select(-2, rows), margins)

        images, mask = self._images(arranged), arranged(self.operator.mask)
        images["noise_variance"].clamp_(min=_LEAST_VARIANCE)
        images["planes"][:, :1] = 2 * mask.mean(1, keepdim=True) - 1
        images["planes"][:, 1:] = self.planes[:, 1:, :1, :1]
        operator, size = Cassi(mask, self.operator.shifts), (mask.shape[2], mask.shape[3])
        return replace(self, operator=operator, size=size, gaps=None, **images)

    def _images(self, change: Callable[[Tensor], Tensor]) -> dict[str, Any]:
        images = {name: getattr(self, name) for name in _IMAGES}
        return {name: change(image) for name, image in images.items() if image is not None}

    def admit(self, cube: Floats) -> Tensor:
        """Scale and pad a ``(B, H, W)`` cube in its own units; the inverse of `restore`."""
        height, width = np.subtract(self.planes.shape[2:], self.size).tolist()
        tensor = self.planes.new_tensor(np.ascontiguousarray(cube))[None] / self.unit
        return F.pad(tensor, (0, width, 0, height), mode="replicate")

    def unpadded(self, cube: Tensor) -> Tensor:
        return cube[..., : self.size[0], : self.size[1]]

    def restore(self, cube: Tensor) -> Floats:
        """Undo the padding and scaling of a ``(1, C, H, W)`` result, and drop the first axis."""
        return (self.unpadded(cube)[0] * self.unit).cpu().numpy()
