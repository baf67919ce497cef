from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import stand_in
import torch
import torch.nn.functional as F

import napari_psr_sci as psr
from napari_psr_sci.datasets.synthetic import colour_chart
from napari_psr_sci.method.frequencies import split_frequencies
from napari_psr_sci.method.problem import Problem
from napari_psr_sci.method.psr_sci import sample
from napari_psr_sci.method.subspace import Timestep
from napari_psr_sci.models import store
from napari_psr_sci.models.builtin.refiner import Refiner, untrained_refiner
from napari_psr_sci.models.builtin.residual import ResidualSubspace, latents_round
from napari_psr_sci.physics.measurement import Measurement
from napari_psr_sci.physics.simulation import random_mask
from napari_psr_sci.training import refiner_objective
from napari_psr_sci.training.batches import Batch
from napari_psr_sci.training.optimiser import Optimiser

CPU = torch.device("cpu")


def fresh(device=CPU):
    torch.manual_seed(0)
    return store.copied(replace(store.read_model(None), refiner=untrained_refiner()), device)


def batch_of(bands=28, device=CPU):
    truth, mask = colour_chart(64).data[:bands, 16:48], random_mask((1, 32, 64)).astype(np.float32)
    measurement = Measurement.of(truth, mask, tuple(range(0, 2 * bands, 2)))
    problem = Problem.from_measurement(measurement, 0, device)
    return Batch(problem.admit(truth), problem)


def predicted(model, problem):
    stage = model.predictor.last(problem)
    high, _ = split_frequencies(problem.band_map.to_network(stage.cube()))
    return model, problem, stage.cube(), high, stage.interval()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    store.save_model(fresh(), folder := tmp_path_factory.mktemp("models") / "narrow", {})
    return folder


@pytest.mark.parametrize("config", [{"widths": [4, 4]}, untrained_refiner().config()])
def test_a_config_makes_the_refiner_that_gave_it(config):
    assert Refiner(**config).config() == config


def test_an_untrained_refiner_leaves_the_prediction_as_it_was(folder):
    capture = psr.simulate(colour_chart(48))
    result = psr.reconstruct(capture, model=folder, calibrate=False, detail=1)
    np.testing.assert_allclose(result.cube, result.prediction, atol=1e-6)
    assert result.subspace_after.shape == (3, 96, 96)


def test_paired_samples_spread_but_cancel_in_their_mean(folder):
    options = {"steps": 2, "samples": 2, "detail": 1, "guidance": 0, "calibrate": False}
    result = psr.reconstruct(psr.simulate(colour_chart(48)), model=folder, **options)
    assert (result.cube - result.prediction).std() < 0.01 * result.spread.mean()


def test_a_small_change_decodes_to_first_order():
    urse, image, coefficients = fresh().urse, torch.randn(1, 3, 32, 32), torch.rand(1, 28, 1, 1)
    exact = urse.decode(1e-4 * image, coefficients) / 1e-4
    apart = (urse.decode_change(image, coefficients) - exact)[..., 1:-1, 1:-1]
    assert apart.norm() < 0.01 * exact.norm()


@pytest.mark.parametrize("bands", [28, 16])
def test_a_latent_holds_the_error_of_a_region(bands):
    batch = batch_of(bands)
    start = predicted(fresh(), batch.problem)
    latents, error = latents_round(*start), batch.truth - start[2]
    lost = latents.decode(latents.encode(batch.truth))[1] - error
    assert F.avg_pool2d(lost, 16).norm() < 0.25 * F.avg_pool2d(error, 16).norm()


def test_the_posterior_mean_needs_no_seed():
    model = fresh()
    for denoiser in model.refiner, model.refiner.low:
        denoiser.unet.tail.weight.normal_()
    subspace = ResidualSubspace(*predicted(model, batch_of().problem), paired=False)
    (first,), (second,) = (sample(subspace, 1, 0, torch.manual_seed(seed)) for seed in (0, 1))
    assert first.std() > 0
    assert torch.equal(first, second)


def test_on_a_cpu_most_batches_are_stored_predictions(monkeypatch):
    model, batch, predict, calls = fresh(), batch_of(), refiner_objective._predict, []
    monkeypatch.setattr(refiner_objective, "_FEWEST_STORED", 2)
    monkeypatch.setattr(refiner_objective, "_predict", lambda *a: calls.append(a) or predict(*a))
    loss = refiner_objective.StoredPredictions(model)
    assert all(loss(batch).isfinite() for _ in range(7))
    assert len(calls) == 4


def test_both_denoisers_learn(monkeypatch):
    model, batch = fresh(), batch_of()
    prediction = refiner_objective._predict(model, batch)
    monkeypatch.setattr(refiner_objective, "_predict", lambda *_: prediction)
    optimiser = Optimiser(model.refiner.requires_grad_(True), torch.float32)
    optimiser.rate.fill_(5e-3)
    for _ in range(12):
        optimiser.gradient.zero_()
        optimiser.backward(refiner_objective.refiner_loss(model, batch))
        optimiser.step()
    latents = refiner_objective._latents(model, batch, *prediction)
    true = latents.encode(batch.truth)
    missed = latents.denoise(torch.zeros_like(true), None) - true
    for after, before in zip(latents._split(missed), latents._split(true), strict=True):
        assert after.norm() < 0.99 * before.norm()


def test_its_loss_never_waits_for_the_host(stand_in_gpu):
    model, batch = fresh(stand_in.DEVICE), batch_of(16, stand_in.DEVICE)
    optimiser = Optimiser(model.refiner.requires_grad_(True), torch.float32)
    with stand_in_gpu.capturing():
        optimiser.backward(refiner_objective.refiner_loss(model, batch))
    assert optimiser.gradient.norm() > 0


def test_the_wide_refiner_gives_the_change_that_it_gave():
    model = store.load_model(CPU, torch.float32, Path(__file__).parents[1] / "data" / "model-1")
    batch = batch_of()
    subspace = ResidualSubspace(
        model, batch.problem, batch.truth, split_frequencies(batch.truth)[0]
    )
    noisy = torch.arange(subspace.image.numel()).view(subspace.image.shape).sin()
    change = subspace.decode(subspace.denoise(noisy, Timestep(500, 0.4, 1)))[1]
    assert change[0, ::9, 9, 20].tolist() == pytest.approx(
        [0.01508, -0.001972, 0.005531, 0.001773], rel=0.01
    )
