from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import napari_psr_sci as psr
from napari_psr_sci.datasets.synthetic import colour_chart
from napari_psr_sci.models import store
from napari_psr_sci.models.builtin.refiner import untrained_refiner
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import error_sampling, stack


def samples_of(capture, settings):
    return finish(stack.run(capture, settings)).sample_errors()


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    model = replace(store.read_model(None), refiner=untrained_refiner())
    model.refiner.variances = [1, 2, 3, 4, 5]
    store.save_model(model, folder := tmp_path_factory.mktemp("models") / "narrow", {})
    return psr.Settings(model=str(folder), calibrate=False, noise=0)


@pytest.fixture(scope="module")
def capture():
    return psr.simulate(colour_chart(64).data[:, :25, :60])


@pytest.fixture(autouse=True)
def _few_samples(monkeypatch):
    monkeypatch.setattr(error_sampling, "SAMPLES", 2)
    monkeypatch.setattr(error_sampling, "STEPS", 2)


def test_samples_repeat_and_hardly_show_in_a_clean_snapshot(capture, settings):
    events = []
    first, second = (finish(samples_of(capture, settings), events.append) for _ in range(2))
    assert first.errors.shape == (2, 28, 25, 60)
    assert first.variances == [1, 2, 3, 4, 5]
    assert events[-1].fraction == 1
    np.testing.assert_array_equal(first.errors, second.errors)
    interval = psr.reconstruct(capture, model=settings.model, calibrate=False, noise=0).interval
    error, mask = first.errors[0] * interval, capture.instrument.mask
    moved, same = (psr.simulate(capture.truth.data + e, mask).snapshot for e in (error, 0))
    assert 0 < (moved - same).std() < 0.3 * error.std()


def test_samples_are_drawn_round_the_result_under_spiky_light(settings, monkeypatch):
    lamp = np.where(np.isin(np.arange(28), [6, 15, 23]), 1, 0.25)[:, None, None]
    capture, centres = psr.simulate(colour_chart(64).data[:, :32] * lamp), []
    steps = error_sampling._steps
    monkeypatch.setattr(error_sampling, "_steps", lambda *a: centres.append(a[1:3]) or steps(*a))
    finish(samples_of(capture, settings))
    [(problem, centre)] = centres
    result = psr.reconstruct(capture, model=settings.model, calibrate=False, noise=0)
    assert problem.band_map.spiky
    for ours, theirs in (centre.cube, result.prediction), (centre.interval, result.interval):
        ours = problem.restore(ours)
        np.testing.assert_allclose(ours / ours.mean(), theirs / theirs.mean(), atol=0.01)


def test_strips_leave_no_row_out(settings, monkeypatch):
    monkeypatch.setattr(error_sampling, "_STRIP_VALUES", 1)
    capture = psr.simulate(np.tile(colour_chart(32).data, (1, 4, 1)))
    sizes = finish(samples_of(capture, settings)).errors.astype(float).std((1, 3))
    assert sizes.shape == (2, 128)
    assert 0.2 * sizes.mean() < sizes.min() < sizes.max() < 3 * sizes.mean()


def test_samples_are_drawn_on_a_gpu(capture, settings, stand_in_gpu):
    samples = finish(samples_of(capture, replace(settings, device="stand-in")))
    assert np.isfinite(samples.errors).all()


def test_a_model_without_a_fitted_scale_is_refused(capture, settings):
    old = replace(settings, model=str(Path(__file__).parents[1] / "data" / "model-1"))
    with pytest.raises(psr.InputError, match="no fitted scale"):
        finish(samples_of(capture, old))
