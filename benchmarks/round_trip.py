"""A validation cube through the URSe and the VAE of one of the paper's models, then guidance.

python benchmarks/round_trip.py MODEL

It needs no predictor or denoiser: the built-in model predicts, and guidance alone moves the latent.
"""

import sys

import torch
from validation import cube, heading, mask, psnr, row

import napari_psr_sci as psr
from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.method.problem import BandMap, Problem
from napari_psr_sci.models.families import find_model
from napari_psr_sci.models.paper.folder import load_paper
from napari_psr_sci.models.paper.latent import LatentSubspace
from napari_psr_sci.models.paper.refiner import Levels
from napari_psr_sci.physics.device import Device
from napari_psr_sci.physics.operator import Cassi

device = Device.named("cpu")
paper = load_paper(device.torch_device, device.dtype, find_model(sys.argv[1]).card.folder)
truth, operator = cube("feathers"), Cassi(torch.tensor(mask())[None, None], range(0, 56, 2))
snapshot = operator.forward(torch.tensor(truth)[None])
valid, bands = torch.ones_like(snapshot), BandMap(28, device.torch_device)
problem = Problem.of(operator, snapshot, valid, torch.zeros(1, 1, 1), bands)


def note(label, estimate):
    misfit = 100 * problem.residual(estimate).norm() / snapshot.norm()
    row(label, (psnr(estimate[0].numpy(), truth), misfit), mean=False)


heading("feathers", ("PSNR, dB", "Snapshot misfit, %"))
predicted = psr.reconstruct(snapshot[0].numpy(), mask()).prediction
for name, start in {"The truth": truth, "The built-in prediction": predicted}.items():
    start = torch.tensor(start)[None]
    subspace = LatentSubspace(paper, problem, start, split_frequencies(start)[0])
    latent = paper.refiner.encode(Levels.of(subspace.image).to_picture(subspace.image))
    note(f"{name} through URSe", start + subspace.change_of(subspace.image))
    note(f"{name} through URSe and the VAE", start + subspace.decode(latent)[1])
for number, step in enumerate(subspace.schedule(50)[1][-6:], 1):
    latent = subspace.guide(latent, 1.0, step)
    if number % 3 == 0:
        note(f"That, after {number} steps of guidance", start + subspace.decode(latent)[1])
