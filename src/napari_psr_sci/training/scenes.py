"""Training scenes: views of real cubes, and cubes that no camera took."""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.training.sources import GRID
from napari_psr_sci.training.textures import Textures, blur

_MIX = {
    "real": 0.39,
    "photo": 0.29,
    "shapes": 0.05,
    "fluorescent": 0.11,
    "sparse": 0.04,
    "stained": 0.12,
}


class SceneGenerator:
    """Each method draws one ``(31, side, side)`` scene."""

    def __init__(
        self, textures: Textures, cubes: list[Tensor], photos: list[Tensor], reflectances: Tensor
    ) -> None:
        self._draw, self._cubes, self._photos = textures, cubes, photos
        self._nm = torch.tensor(GRID, dtype=torch.float32, device=textures.device)
        picked = []
        for pixels in (cube[:, ::2, ::2].flatten(1).clamp(min=0) for cube in cubes):
            interest = pixels.std(0) + 0.2 * pixels.mean(0) + 1e-9
            picked.append(pixels.T[torch.multinomial(interest[: 2**24], 2000, replacement=True)])
        spectra = torch.cat([*picked, reflectances.repeat(6, 1)]) + 1e-4
        spectra = spectra / spectra.mean(1, keepdim=True)
        # A spectrum is what its colour predicts, plus a metameric rest that no photograph shows.
        offsets = self._nm.cpu()[:, None] - torch.tensor([610, 540, 460])
        colours = spectra @ torch.softmax(-0.5 * (offsets / 28) ** 2, 0)
        basis, total = torch.linalg.lstsq(colours, spectra).solution, colours.sum(1, keepdim=True)
        self._spectra, self._basis, self._hues, self._rests = (
            each.to(textures.device)
            for each in (spectra, basis, colours / total, (spectra - colours @ basis) / total)
        )

    def bank(self, count: int, only_real: bool = False) -> Tensor:
        """``(count, side, side, 31)`` half-precision scenes, all of one RMS."""
        draw = self._draw
        mix = {kind: share for kind, share in _MIX.items() if kind != "photo" or self._photos}
        kinds = (
            ["real"] * count if only_real else draw.rng.choices([*mix], [*mix.values()], k=count)
        )
        bank = self._nm.new_empty((count, draw.side, draw.side, len(GRID)), dtype=torch.half)
        for index, kind in enumerate(kinds):
            scene = getattr(self, kind)()
            bank[index] = (0.2 * scene / (scene.square().mean().sqrt() + 1e-6)).movedim(0, -1)
        return bank.nan_to_num_()

    def real(self) -> Tensor:
        return self._draw.view(
            self._draw.rng.choice(self._cubes), self._draw.log_uniform(0.42, 1.4)
        )

    def photo(self) -> Tensor:
        """A photograph whose hues take the fine structure of real spectra of like colour."""
        draw, light = self._draw, self._photograph()
        if draw.chance(0.4):
            light = light[draw.rng.sample(range(3), 3)]
        soft, total = blur(light, 0.7).flatten(1).T, light.sum(0).flatten()
        hues = soft / (soft.sum(1, keepdim=True) + 1e-3)
        anchors, offered = hues[torch.multinomial(total + 1e-4, 12)], self._pick(300)
        rests = self._rests[offered[torch.cdist(anchors, self._hues[offered]).argmin(1)]]
        weights = torch.softmax(-((torch.cdist(hues, anchors) / draw.uniform(0.05, 0.15)) ** 2), 1)
        spectra = light.flatten(1).T @ self._basis + total[:, None] * (weights @ rests)
        return spectra.T.unflatten(1, light.shape[1:]).clamp(min=0)

    def shapes(self) -> Tensor:
        """Discs, boxes and rings in flat colours, the small ones in front."""
        draw, count = self._draw, self._draw.rng.choice((15, 40, 90))
        axis = torch.linspace(0, 1, 2 * draw.side, device=draw.device)
        label = torch.full((len(axis), len(axis)), count, device=draw.device)
        upright = draw.chance(0.5)
        for index, size in enumerate(
            sorted(draw.log_uniform(0.01, 0.3) for _ in range(count))[::-1]
        ):
            x, y = axis - draw.uniform(0, 1), axis[:, None] - draw.uniform(0, 1)
            turn = draw.uniform(-0.05, 0.05) if upright else draw.uniform(0, math.pi)
            long = (x * math.cos(turn) + y * math.sin(turn)).abs()
            short = (y * math.cos(turn) - x * math.sin(turn)).abs()
            short *= draw.log_uniform(1, 8) ** draw.chance(0.5)
            reach = (torch.maximum if draw.chance(0.5) else torch.hypot)(long, short) / size
            label.masked_fill_((reach < 1) & (reach >= 0.8 * draw.chance(0.2)), index)
        palette = self._pick(draw.rng.choice((4, 8, 100)))
        colours = self._spectra[palette[torch.randint(len(palette), (count + 1,))]]
        colours = colours * 20 ** -draw.rand(count + 1, 1).square()
        colours[count] *= draw.uniform(0.02, 0.5)
        shading = draw.uniform(0, 0.5) * draw.field(60, 120) + draw.uniform(0, 0.1) * draw.field(
            1.4, 14
        )
        scene = F.avg_pool2d(colours[label].movedim(-1, 0), 2) * shading.exp()
        return blur(scene, draw.uniform(0.3, 1))

    def fluorescent(self) -> Tensor:
        """Fluorescence: up to five dyes with narrow spectra, on black."""
        draw, cells = self._draw, self._patches(30, 100, self._draw.uniform(-1, 0.8))
        return torch.stack([
            self._line(draw.uniform(440, 660), draw.uniform(7, 25)) * draw.uniform(0.3, 1)
            * self._structure(cells, draw.uniform(0.7, 2.5))
            for _ in range(draw.rng.randint(1, 5))
        ]).sum(0)  # fmt: skip

    def sparse(self) -> Tensor:
        """Beads or single emitters of up to four narrow spectra, with nothing between them."""
        draw, dyes = self._draw, []
        for _ in range(draw.rng.randint(1, 4)):
            points = (draw.rand() < draw.log_uniform(3e-4, 5e-3)) * (0.2 + draw.rand())
            size = draw.log_uniform(0.7, 4)
            spots = (blur(points, size) * 2 * math.pi * size**2).clamp(max=draw.uniform(0.5, 2))
            dyes.append(self._line(draw.uniform(450, 650), draw.uniform(5, 20)) * spots)
        return torch.stack(dyes).sum(0)

    def stained(self) -> Tensor:
        """Bright field: a nuclear stain and counterstains that absorb by Beer's law."""
        draw, zoom = self._draw, self._draw.log_uniform(1, 3)
        tissue = self._patches(25, 150, draw.uniform(-1.8, 0))
        # Half are near haematoxylin and eosin, by far the commonest pair.
        usual = draw.chance(0.5)
        nuclear, counter = (
            (draw.uniform(570, 610), draw.uniform(510, 535))
            if usual
            else (draw.uniform(430, 660), draw.uniform(430, 660))
        )
        nuclei = self._patches(
            2.5 * zoom, 5 * zoom, draw.uniform(0.4, 1.4) + 0.5 * draw.field(30, 90)
        )
        grain = sum(
            draw.uniform(0.05, 0.4) * draw.field(n, 2.5 * n) for n in (zoom, 3 * zoom, 12 * zoom)
        )
        if self._photos and draw.chance(0.4):
            grain = grain / 2 + 0.4 * (self._photograph().mean(0) + 0.02).log() + 0.6
        cracks = 1 - torch.exp(-((draw.field(4 * zoom, 14 * zoom) / draw.uniform(0.02, 0.4)) ** 2))
        body = tissue * cracks * torch.exp(torch.as_tensor(grain))
        chromatin = tissue * nuclei * torch.exp(0.3 * draw.field(zoom, 2 * zoom))
        density = self._line(counter, draw.uniform(14, 26) if usual else draw.uniform(15, 60), True)
        density = density * body * draw.uniform(0.4, 2)
        density = density + self._line(nuclear, draw.uniform(35, 70), True) * (
            chromatin * draw.uniform(0.5, 2) + body * draw.uniform(0, 0.3)
        )
        return blur(torch.exp(-density - draw.uniform(0, 0.15) * body), draw.uniform(0.3, 0.9))

    def _photograph(self) -> Tensor:
        draw = self._draw
        linear = (draw.rng.choice(self._photos).to(draw.device) / 255) ** draw.uniform(1.6, 2.4)
        return draw.view(linear, draw.uniform(0.55, 1.15)) + draw.uniform(0, 0.01)

    def _pick(self, count: int) -> Tensor:
        return torch.randint(len(self._spectra), (count,), device=self._draw.device)

    def _patches(self, low: float, high: float, level: Tensor | float) -> Tensor:
        return torch.sigmoid((self._draw.field(low, high) - level) * self._draw.uniform(4, 30))

    def _structure(self, cells: Tensor, softness: float) -> Tensor:
        """Blobs, fibres, spots or a cell's whole body, with a peak near 1."""
        draw = self._draw
        kinds: list[Callable[[], Tensor]] = [
            lambda: self._patches(8, 40, draw.uniform(0.4, 1.3)),
            lambda: cells * torch.exp(-((draw.field(10, 70) / draw.uniform(0.02, 0.15)) ** 2)),
            lambda: (draw.rand() < draw.log_uniform(5e-4, 1e-2)) * draw.rand() * (cells + 0.01),
            lambda: cells * torch.exp(0.5 * draw.field(12, 24)),
        ]
        amount = draw.rng.choice(kinds)()
        amount = blur(amount * torch.exp(draw.uniform(0.05, 0.5) * draw.field(1.7, 10)), softness)
        return amount / (amount.max() + 1e-6) + draw.uniform(0, 0.01)

    def _line(self, centre: float, width: float, absorbs: bool = False) -> Tensor:
        """A dye's spectrum. Its tail and shoulder lie to the red, or to the blue if it absorbs."""
        offset = (centre - self._nm if absorbs else self._nm - centre)[:, None, None]
        widths = width * torch.where(offset < 0, 1, self._draw.uniform(1, 2))
        shoulder = self._draw.uniform(0, 0.3) * torch.exp(-0.5 * ((offset - 45) / 30) ** 2)
        return torch.exp(-0.5 * (offset / widths) ** 2) + shoulder


def mask_bank(draw: Textures, measured: list[Tensor], count: int) -> Tensor:
    """``(count, side, side)``: parts of measured masks, and random ones of several grains."""
    masks = []
    for index in range(count):
        if measured and index % 2:
            mask = draw.rng.choice(measured).to(draw.device)
            rows, columns = (
                (torch.arange(draw.side) + draw.rng.randrange(n)) % n for n in mask.shape
            )
            masks.append(
                mask[rows[:, None], columns].rot90(draw.chance(0.5) * draw.rng.randrange(4))
            )
            continue
        grain, fine = draw.rng.choice((1, 1, 2, 2, draw.uniform(1, 3.2))), 4 * draw.side
        cells = (draw.rand() < draw.uniform(0.35, 0.6)).float()[None]
        mask = F.avg_pool2d(F.interpolate(cells, scale_factor=4 * grain)[..., :fine, :fine], 4)[0]
        if draw.chance(0.4):
            mask = blur(mask, draw.uniform(0.3, 0.7)) + draw.uniform(0, 0.1)
            mask = mask * torch.exp(draw.uniform(0, 0.15) * draw.field(100, 200))
        masks.append(mask[0])
    return torch.stack(masks)
