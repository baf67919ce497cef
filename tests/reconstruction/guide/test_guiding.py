from dataclasses import replace

import numpy as np
import pytest
from guide import Solved
from scipy import ndimage
from validation import psnr

import napari_psr_sci as psr
from napari_psr_sci.core.guide import GuidePlacement, ToneCurve
from napari_psr_sci.core.region import Region
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.reconstruction.guide import guiding, simulate_guide

TRUTH = synthetic.stained_tissue(256).data[:, 40:168, 60:180]
RGB = simulate_guide(TRUTH)
IN_PLACE = GuidePlacement.of(np.eye(3), ToneCurve(1))
CORNERS = np.array([[20, 20, 100, 100], [20, 100, 20, 100], [1, 1, 1, 1]])


@pytest.fixture(scope="module")
def solved():
    return Solved(psr.simulate(TRUTH), quality="fast")


def errors(solved, guided):
    """Without the guide and with it."""
    return (solved.export(each.cube) - TRUTH for each in (solved.solution, guided.solution))


def gain(solved, guided, truth=TRUTH):
    before, after = (psnr(solved.export(s.cube), truth) for s in (solved.solution, guided.solution))
    return after - before


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize(("kind", "least"), [("grey", 1.5), ("rgb", 6)])
def test_a_guide_sharpens_the_cube_and_narrows_its_band(solved, kind, least):
    unguided = solved.solution.cube.clone()
    guided = solved.guided(simulate_guide(TRUTH, kind), placement=IN_PLACE)
    assert guided.placement is IN_PLACE
    assert not guided.warnings
    assert gain(solved, guided) > least
    assert guided.gain == pytest.approx(gain(solved, guided), abs=4)
    assert f"{guided.gain:.1f} dB" in guided.report[-1]
    assert 0.8 < solved.coverage(guided.solution, TRUTH) < 0.985
    assert solved.solution.cube.equal(unguided)


@pytest.mark.parametrize(
    ("scale", "degrees", "mirror", "side", "gamma"),
    [(3.6, 125, -1, 600, 2.2), (0.55, -70, 1, 90, 1), (1.3, 8, 1, 120, 1)],
)
def test_a_guide_is_found_to_a_fraction_of_a_pixel(solved, scale, degrees, mirror, side, gamma):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    affine = np.eye(3)
    affine[:2, :2] = np.array([[cos, -sin], [sin, cos]]) * [1, mirror] / scale
    affine[:2, 2] = [66, 57] - affine[:2, :2].sum(1) * side / 2
    whole = simulate_guide(synthetic.stained_tissue(256).data, noise=0).transpose(2, 0, 1)
    whole = ndimage.gaussian_filter(whole, 0.5 * (scale < 1), axes=(1, 2))
    offset = affine[:2, 2] + [40, 60]
    light = [ndimage.affine_transform(c, affine[:2, :2], offset, (side, side)) for c in whole]
    guided = solved.guided(np.round(250 * np.clip(light, 0, 1) ** (1 / gamma)).astype(np.uint8))
    miss = guided.placement.affine @ np.linalg.inv(affine) @ CORNERS - CORNERS
    assert abs(miss).max() < 0.5
    assert guided.placement.tone.mid_gamma == pytest.approx(gamma, rel=0.2)
    assert gain(solved, guided) > 1


def test_a_stored_placement_that_no_longer_fits_is_found_anew(solved):
    guided = solved.guided(RGB[2:, 1:], placement=IN_PLACE)
    assert "does not fit" in guided.report[0]
    np.testing.assert_allclose(guided.placement.affine @ [60, 60, 1], [62, 61, 1], atol=0.3)


@pytest.mark.parametrize("other", [synthetic.stained_tissue(128, 5), synthetic.colour_chart(128)])
def test_a_picture_of_another_scene_is_left_out(solved, other):
    guided = solved.guided(simulate_guide(other.data), placement=IN_PLACE)
    assert guided.solution is solved.solution
    assert guided.placement is None
    assert "left out" in guided.warnings[0]


def test_what_only_the_guide_shows_is_not_printed(solved):
    guide, places = RGB.copy(), [np.s_[20:28, 20:28], np.s_[30:37, 90:97], np.s_[80:110, 50:80]]
    dust, spot, moved = places
    guide[dust] *= 0.4
    guide[spot] += [0.4, 0.1, 0.1]
    guide[moved] = RGB[85:115, 57:87]
    guided = solved.guided(guide, placement=IN_PLACE)
    before, after = errors(solved, guided)
    for place in places:
        assert rms(after[:, *place]) < 1.2 * rms(before[:, *place])
    assert gain(solved, guided) > 3


def test_the_unguided_cube_stands_outside_the_guide_and_where_it_is_saturated(solved):
    guide = RGB[:, :90].copy()
    guide[50:60, 30:40] = 1.5
    guided = solved.guided(guide, placement=IN_PLACE)
    for name in ("cube", "interval", "uncertainty"):
        before, after = (
            solved.export(getattr(s, name)) for s in (solved.solution, guided.solution)
        )
        for place in np.s_[:, :, 90:], np.s_[:, 50:60, 30:40]:
            np.testing.assert_allclose(after[place], before[place], atol=1e-5)
    assert np.isnan(guided.aligned[..., 90:]).all()
    assert not guided.share[:, 90:].any()
    assert gain(solved, guided) > 2


def test_a_blurred_guide_does_no_harm(solved):
    blurred = ndimage.gaussian_filter(RGB.mean(2), 3)
    assert gain(solved, solved.guided(blurred, placement=IN_PLACE)) > -0.1


def test_strips_gain_about_as_much_as_the_whole(solved, monkeypatch):
    whole = solved.guided(RGB, placement=IN_PLACE)
    monkeypatch.setattr(guiding, "_STRIP_VALUES", 1)
    assert gain(solved, solved.guided(RGB, placement=IN_PLACE)) > gain(solved, whole) - 1


def test_a_placement_is_in_the_pixels_of_the_users_whole_scene():
    capture = psr.simulate(TRUTH.transpose(0, 2, 1)[..., ::-1])
    instrument = replace(
        capture.instrument,
        mask=capture.instrument.mask[..., ::-1].swapaxes(-1, -2),
        direction="up",
    )
    upward = replace(capture, snapshot=capture.snapshot[:, ::-1].T, instrument=instrument)
    solved = Solved(upward, Region(30, 40, 100, 110), quality="fast")
    guided = solved.guided(RGB, guess=np.array([[1, 0, 2], [0, 1, -2]]))
    np.testing.assert_allclose(guided.placement.affine @ [60, 70, 1], [60, 70, 1], atol=0.3)
    assert guided.aligned.shape == (3, 70, 70)
    assert gain(solved, guided, TRUTH[:, 30:100, 40:110]) > 4


def test_it_runs_on_a_gpu(stand_in_gpu):
    solved = Solved(psr.simulate(TRUTH[:, :64, :64]), quality="fast", device="stand-in")
    guided = solved.guided(RGB[:64, :64], guess=np.eye(3))
    assert gain(solved, guided, TRUTH[:, :64, :64]) > 2
