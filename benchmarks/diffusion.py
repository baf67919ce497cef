"""What diffusion adds.

python benchmarks/diffusion.py ablation
python benchmarks/diffusion.py tradeoff FOLDER_OF_TRAINING_CUBES

The second draws docs/images/tradeoff.png. The presets are chosen from it, so it uses no
validation scene.
"""

import sys
from contextlib import nullcontext
from functools import cache
from itertools import product
from pathlib import Path
from unittest.mock import patch

import matplotlib.pyplot as plt
import numpy as np
import torch
import torch.nn.functional as F
from perceptual import lpips
from validation import CAVE, MODEL, cube, heading, mask, psnr, row

import napari_psr_sci as psr
from napari_psr_sci.datasets.folders import read_cubes
from napari_psr_sci.method import frequencies
from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.psr_sci import sample
from napari_psr_sci.models.builtin.residual import ResidualSubspace
from napari_psr_sci.models.families import BuiltinFamily
from napari_psr_sci.models.store import load_model
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.training.sources import hold_out

NETWORKS = load_model(torch.device("cpu"), torch.float32, MODEL)
DEFAULT = BuiltinFamily.presets["balanced"]
USUAL, HALFWAY = NETWORKS.predictor.usual, NETWORKS.predictor.halfway


class Case:
    def __init__(self, truth):
        measurement = Measurement.of(truth, mask()[None], tuple(range(0, 56, 2)))
        self.truth, self.problem = truth, Problem.from_measurement(measurement, 0, NETWORKS.device)
        self.stages = list(NETWORKS.predictor(self.problem))

    def prediction(self, stages=USUAL):
        return self.stages[stages - 1].cube()

    def change(self, stages, steps, guidance, final_step=True):
        start, interval = self.prediction(stages), self.stages[stages - 1].interval()
        high, _ = frequencies.split_frequencies(start)
        subspace = ResidualSubspace(NETWORKS, self.problem, start, high, interval)
        *_, latent = sample(subspace, steps, guidance, torch.manual_seed(0))
        return (subspace.decode if final_step else subspace.unfolded)(latent)[1]

    def scores(self, tensor):
        result = self.problem.restore(tensor)
        return (
            psnr(result, self.truth),
            psr.compare(result, self.truth).ssim,
            lpips(result, self.truth),
        )

    def refined(
        self, stages=USUAL, steps=DEFAULT.steps, guidance=DEFAULT.guidance, final_step=True
    ):
        change = self.change(stages, steps, guidance, final_step) if steps else 0
        return self.scores(self.prediction(stages) + DEFAULT.detail * change)

    def round_trip(self):
        high, low = frequencies.split_frequencies(torch.tensor(self.truth)[None])
        return psnr(
            (low + NETWORKS.urse.decode(*NETWORKS.urse.encode(high)))[0].numpy(), self.truth
        )


def without_e(high):
    """One scale for all bands."""
    return high.square().mean((1, 2, 3), keepdim=True).sqrt().expand(-1, high.shape[1], 1, 1)


def ablation():
    cases = [Case(cube(name)) for name in CAVE]
    whole = patch.object(
        frequencies, "split_frequencies", lambda x: (x, 0 * split_frequencies(x)[1])
    )
    heading("CAVE, benchmark mask", ("PSNR", "SSIM", "LPIPS", "URSe round trip"))
    for label, altered, settings in [
        ("balanced", nullcontext(), {}),
        ("without diffusion", nullcontext(), {"steps": 0}),
        ("without guidance", nullcontext(), {"guidance": 0}),
        ("without the final data step", nullcontext(), {"final_step": False}),
        ("without either", nullcontext(), {"guidance": 0, "final_step": False}),
        ("without the frequency split", whole, {}),
        ("without E", patch.object(NETWORKS.urse, "coefficients", without_e), {}),
        (f"{HALFWAY}-stage prediction", nullcontext(), {"stages": HALFWAY, "steps": 0}),
        (f"{HALFWAY}-stage prediction, refined", nullcontext(), {"stages": HALFWAY}),
    ]:
        with altered:
            figures = [(*case.refined(**settings), case.round_trip()) for case in cases]
        row(label, np.mean(figures, 0), "#.4g", mean=False)
    figures = []
    for case in cases:
        snapshot = psr.simulate(case.truth, mask()).snapshot
        baseline = psr.reconstruct(snapshot, mask(), model="gap-tv").cube
        refined = psr.reconstruct(snapshot, mask(), model=MODEL, refine=baseline).cube
        figures.append([case.scores(case.problem.admit(each)) for each in (baseline, refined)])
    for label, values in zip(("GAP-TV", "GAP-TV, refined"), np.mean(figures, 0), strict=True):
        row(label, values, "#.4g", mean=False)


def tradeoff(folder):
    """On the cubes that `psr-sci train` holds out, halved in size like the validation cubes."""
    cases = []
    for each in hold_out(list(read_cubes(Path(folder)).values()))[1]:
        data = psr.simulate(each, wavelengths="tsa").truth.data
        data = F.avg_pool2d(torch.tensor(data), 2).numpy()
        cases.append(Case(data / data.max()))
    change = cache(lambda case, steps, guidance: case.change(USUAL, steps, guidance))
    start = np.mean([case.scores(case.prediction()) for case in cases], 0)
    heading("steps, guidance, detail", ("PSNR", "SSIM", "LPIPS"))
    row("the prediction", start, "#.4g", mean=False)
    plt.figure(figsize=(6.4, 4.2), layout="constrained")
    for steps, guidance in [(1, 1), *product((2, 4), (0, 1))]:
        points = [start]
        for detail in (0.1, 0.5, 1):
            cubes = [case.prediction() + detail * change(case, steps, guidance) for case in cases]
            points.append(np.mean([c.scores(x) for c, x in zip(cases, cubes, strict=True)], 0))
            row(f"{steps}, {guidance}, {detail}", points[-1], "#.4g", mean=False)
        quality, _, distance = np.transpose(points)
        style = {"color": f"C{steps}", "label": f"steps {steps}, guidance {guidance}"}
        plt.plot(distance, quality, "o-" if guidance else "x:", **style)
    plt.plot(start[2], start[0], "k*", markersize=14, label="the prediction")
    plt.gca().set(xlabel="LPIPS (lower is better)", ylabel="PSNR (dB)")
    plt.title("Along each line: detail 0, 0.1, 0.5 and 1")
    plt.legend()
    plt.savefig(Path(__file__).parents[1] / "docs" / "images" / "tradeoff.png", dpi=110)


if __name__ == "__main__":
    {"ablation": ablation, "tradeoff": tradeoff}[sys.argv[1]](*sys.argv[2:])
