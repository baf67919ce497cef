import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_psr_sci as psr
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.method import refitting
from napari_psr_sci.models.builtin.solver import BuiltinSolver
from napari_psr_sci.reconstruction import strips


@given(st.integers(1, 512), st.integers(1, 3000))
def test_every_row_has_shares_that_add_up_to_one(sixteens, most_rows):
    total = np.zeros(16 * sixteens)
    for strip in strips.cut(len(total), 16, most_rows):
        total[strip.rows] += strip.shares(1)[:, 0].numpy()
        assert strip.rows.start % 16 == strip.rows.stop % 16 == 0
        assert len(strip.shares(1)) <= max(most_rows, 96) + 16
    np.testing.assert_allclose(total, 1, 1e-6)


@pytest.fixture(scope="module")
def tall():
    capture = psr.simulate(synthetic.stained_tissue(250).data[..., :80])
    return capture, psr.reconstruct(capture, calibrate=False)


def assert_seamless(result, capture, whole):
    truth = capture.truth.data
    assert psr.compare(result.cube, truth).psnr > psr.compare(whole.cube, truth).psnr - 0.1
    ours, theirs = (np.square(each.cube - truth).mean((0, 2)) for each in (result, whole))
    assert (ours / theirs).max() < 1.3
    assert not np.array_equal(result.prediction, whole.prediction)
    assert result.subspace_after.shape == whole.subspace_after.shape
    assert np.abs(result.residual).max() < 0.05


def test_strips_leave_no_seam(tall, monkeypatch):
    monkeypatch.setattr(strips, "_BUDGET", 1)
    previews = []

    def watch(event):
        previews.extend([event.preview().data.any((0, 2)).sum()] if event.preview else [])

    assert_seamless(psr.reconstruct(tall[0], calibrate=False, progress=watch), *tall)
    assert previews[0] < previews[-1] == 250


def test_running_out_of_memory_leads_to_smaller_strips(tall, monkeypatch):
    solve = BuiltinSolver.solve

    def short_of_memory(solver, problem, *rest):
        if problem.size[0] > 150:
            raise RuntimeError("CUDA out of memory.")
        return solve(solver, problem, *rest)

    monkeypatch.setattr(BuiltinSolver, "solve", short_of_memory)
    assert_seamless(psr.reconstruct(tall[0], calibrate=False), *tall)


def test_a_large_frame_in_spiky_light_is_predicted_once_and_as_well(monkeypatch):
    lamp = np.where(np.isin(np.arange(28), [6, 15, 23]), 1, 0.25)[:, None, None]
    truth = synthetic.colour_chart(600).data[..., :420] * lamp
    capture, heights, predict = psr.simulate(truth), [], BuiltinSolver.predict

    def counted(solver, problem, given):
        heights.append(problem.size[0])
        return predict(solver, problem, given)

    def psnr():
        result = psr.reconstruct(capture, quality="fast", calibrate=False)
        assert any("narrow peaks" in line for line in result.report)
        return psr.compare(result.cube, truth).psnr

    monkeypatch.setattr(BuiltinSolver, "predict", counted)
    sampled = psnr()
    assert heights.count(600) == 1
    monkeypatch.setattr(refitting, "_MOST_SHARE", 0)
    assert sampled > psnr() - 0.5
    assert heights.count(600) > 2
