"""GAP-TV, refining another method's cube, and filling in."""

import numpy as np
import pytest

import napari_psr_sci as psr
from napari_psr_sci.datasets import synthetic


def psnr(cube, truth):
    return psr.compare(cube, truth, peak=1).psnr


@pytest.fixture(scope="module")
def baseline(capture):
    return psr.reconstruct(capture, model="gap-tv")


def test_gap_tv_explains_the_snapshot_and_knows_that_it_is_worse(baseline, result, scene):
    assert 14 < psnr(baseline.cube, scene.data) < psnr(result.cube, scene.data)
    assert baseline.subspace_after is None
    assert np.abs(baseline.residual).mean() < 0.05
    assert np.mean(np.abs(baseline.cube - scene.data) <= baseline.interval) > 0.85


def test_another_methods_cube_is_refined_whatever_its_unit(capture, baseline, scene):
    given = baseline.cube + np.random.default_rng(0).normal(0, 0.05, baseline.cube.shape)
    refined, scaled = (psr.reconstruct(capture, refine=unit * given) for unit in (1, 255))
    np.testing.assert_allclose(refined.prediction, given, atol=1e-5)
    assert psnr(refined.cube, scene.data) > psnr(given, scene.data)
    assert psnr(scaled.cube, refined.cube) > 45
    assert "times 0.003" in scaled.report[-2]


def test_a_cube_of_something_else_is_refused(capture, scene):
    with pytest.raises(psr.InputError, match="not of this snapshot"):
        psr.reconstruct(capture, refine=synthetic.fluorescent_cells(96))
    with pytest.raises(psr.InputError, match="27 x 96 x 96"):
        psr.reconstruct(capture, refine=scene.data[1:])


def test_a_filled_cube_has_no_stale_error_maps():
    data, painted = synthetic.stained_tissue(32).data, np.eye(32, dtype=bool)
    filled = psr.fill(psr.Cube(data, interval=data / 10, uncertainty=data[0] / 10), painted)
    assert filled.interval is filled.uncertainty is None


def test_only_the_painted_pixels_are_filled():
    truth, painted = synthetic.stained_tissue(128).data, np.zeros((128, 128), bool)
    painted[10:100, 30:33] = painted[120:, 120:] = True
    filled = psr.fill(np.where(painted, np.nan, truth), painted)
    np.testing.assert_array_equal(filled.data[:, ~painted], truth[:, ~painted])
    assert (filled.data - truth)[:, painted].std() < 0.3 * truth[:, painted].std()
    assert filled.provenance["filled"]["pixels"] == painted.sum()
    with pytest.raises(psr.InputError, match="0 pixels are painted"):
        psr.fill(truth, 0 * painted)
