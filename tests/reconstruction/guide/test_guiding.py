import re
from dataclasses import replace

import drawn_rig
import numpy as np
import pytest
from scipy import ndimage
from validation import psnr

import napari_psr_sci as psr
from napari_psr_sci.core.guide import Guide, GuidePlacement, ToneCurve
from napari_psr_sci.core.region import Region
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.reconstruction.guide import focusing, guiding, simulate_guide

TRUTH = synthetic.stained_tissue(256).data[:, 40:168, 60:180]
RGB = simulate_guide(TRUTH)
IN_PLACE = GuidePlacement.of(np.eye(3), ToneCurve(1))
CORNERS = np.array([[20, 20, 100, 100], [20, 100, 20, 100], [1, 1, 1, 1]])


def reconstruct(guide=None, placement=IN_PLACE, truth=TRUTH, quality="fast", **options):
    capture = psr.simulate(truth)
    instrument = replace(capture.instrument, guide_placement=placement)
    capture = replace(capture, instrument=instrument)
    return psr.reconstruct(capture, guide=guide, quality=quality, calibrate=False, **options)


@pytest.fixture(scope="module")
def plain():
    return reconstruct()


def gain(plain, guided, truth=TRUTH):
    return psnr(guided.cube, truth) - psnr(plain.cube, truth)


def coverage(result, truth=TRUTH):
    return np.mean(abs(result.cube - truth) <= result.interval)


def said(result):
    return " ".join(result.report)


def blurred(cube, sigma):
    return ndimage.gaussian_filter(cube, (0, sigma, sigma))


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.mark.parametrize(("kind", "least"), [("grey", 1.5), ("rgb", 6)])
def test_a_guide_sharpens_the_cube_and_narrows_its_band(plain, kind, least):
    guided = reconstruct(simulate_guide(TRUTH, kind))
    assert guided.guide_placement == IN_PLACE
    assert not guided.warnings
    assert gain(plain, guided) > least
    expected = guided.provenance["guide"]["gain_db"]
    assert expected == pytest.approx(gain(plain, guided), abs=4)
    assert f"{expected:.1f} dB" in said(guided)
    assert "blurred" not in said(guided)
    assert 0.8 < coverage(guided) < 0.985
    np.testing.assert_array_equal(guided.prediction, plain.prediction)


@pytest.mark.parametrize(
    ("scale", "degrees", "mirror", "side", "gamma"),
    [(3.6, 125, -1, 600, 2.2), (0.55, -70, 1, 90, 1), (1.3, 8, 1, 120, 1)],
)
def test_a_guide_is_found_to_a_fraction_of_a_pixel(scale, degrees, mirror, side, gamma):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    affine = np.eye(3)
    affine[:2, :2] = np.array([[cos, -sin], [sin, cos]]) * [1, mirror] / scale
    affine[:2, 2] = [66, 57] - affine[:2, :2].sum(1) * side / 2
    whole = simulate_guide(synthetic.stained_tissue(256).data, noise=0).transpose(2, 0, 1)
    whole = ndimage.gaussian_filter(whole, 0.5 * (scale < 1), axes=(1, 2))
    offset = affine[:2, 2] + [40, 60]
    light = [ndimage.affine_transform(c, affine[:2, :2], offset, (side, side)) for c in whole]
    picture = np.round(250 * np.clip(light, 0, 1) ** (1 / gamma)).astype("u1")
    # In so pale a scene, the fast preset's cube does not settle the gamma.
    quality = "fast" if gamma == 1 else "balanced"
    plain, guided = (reconstruct(each, None, quality=quality) for each in (None, picture))
    miss = guided.guide_placement.affine @ np.linalg.inv(affine) @ CORNERS - CORNERS
    covers_all = side / scale > len(TRUTH[0])
    assert abs(miss).max() < (0.2 if covers_all else 0.4)
    assert guided.guide_placement.tone.mid_gamma == pytest.approx(gamma, rel=0.2)
    assert gain(plain, guided) > 1


def test_noise_does_not_draw_a_guide_off_the_cubes_pixels():
    guided = reconstruct(simulate_guide(TRUTH, noise=0.02), None)
    assert abs(guided.guide_placement.affine @ CORNERS - CORNERS).max() < 0.15


def test_a_stored_placement_that_no_longer_fits_is_found_anew():
    guided = reconstruct(RGB[2:, 1:])
    assert "does not fit" in said(guided)
    np.testing.assert_allclose(guided.guide_placement.affine @ [60, 60, 1], [62, 61, 1], atol=0.3)


@pytest.mark.parametrize("other", [synthetic.stained_tissue(128, 5), synthetic.colour_chart(128)])
def test_a_picture_of_another_scene_is_left_out(plain, other):
    guided = reconstruct(simulate_guide(other.data))
    np.testing.assert_array_equal(guided.cube, plain.cube)
    assert guided.guide_placement is None
    assert "left out" in guided.warnings[0]


def test_what_only_the_guide_shows_is_not_printed(plain):
    guide, places = RGB.copy(), [np.s_[20:28, 20:28], np.s_[30:37, 90:97], np.s_[80:110, 50:80]]
    dust, spot, moved = places
    guide[dust] *= 0.4
    guide[spot] += [0.4, 0.1, 0.1]
    guide[moved] = RGB[85:115, 57:87]
    guided = reconstruct(guide)
    before, after = plain.cube - TRUTH, guided.cube - TRUTH
    for place in places:
        assert rms(after[:, *place]) < 1.2 * rms(before[:, *place])
    assert gain(plain, guided) > 3


def test_the_unguided_cube_stands_outside_the_guide_and_where_it_is_saturated(plain):
    guide = RGB[:, :90].copy()
    guide[50:60, 30:40] = 1.5
    guided = reconstruct(guide)
    for name in ("cube", "interval", "uncertainty"):
        before, after = getattr(plain, name), getattr(guided, name)
        for place in np.s_[..., 90:], np.s_[..., 50:60, 30:40]:
            np.testing.assert_allclose(after[place], before[place], atol=1e-5)
    assert np.isnan(guided.aligned_guide[..., 90:]).all()
    assert not guided.guide_share[:, 90:].any()
    assert gain(plain, guided) > 2


@pytest.mark.parametrize(
    ("kind", "sigma", "least"), [("rgb", 2, 4), ("grey", 2, 1), ("grey", 6, 0)]
)
def test_a_blurred_guide_gains_or_is_left_out(plain, kind, sigma, least):
    guided = reconstruct(simulate_guide(blurred(TRUTH, sigma), kind))
    assert gain(plain, guided) >= least
    assert coverage(guided) > 0.8
    if least:
        found = re.search(r"blurred by about (\S+) px", said(guided))
        assert float(found[1]) == pytest.approx(sigma, abs=0.6)


def test_a_guide_that_is_sharper_than_the_scene_is_softened(monkeypatch):
    sharp = TRUTH * np.random.default_rng(0).uniform(0.3, 1, (32, 30)).repeat(4, 0).repeat(4, 1)
    given = {"guide": simulate_guide(sharp), "truth": blurred(sharp, 1.2)}
    guided = reconstruct(**given)
    assert "sharper by" in said(guided)
    monkeypatch.setattr(focusing, "_ALIKE", (-np.inf, np.inf))
    assert gain(reconstruct(**given), guided, given["truth"]) > 1


@pytest.mark.parametrize("tone", [ToneCurve(1, 3), ToneCurve(1, 1, (1.5, -1.5))])
def test_a_wrong_stored_tone_curve_is_found_anew(tone):
    guided = reconstruct(RGB, replace(IN_PLACE, tone=tone))
    assert gain(reconstruct(RGB), guided) > -1.5
    assert "gamma" not in said(guided)


def test_strips_gain_about_as_much_as_the_whole(monkeypatch):
    whole = reconstruct(RGB)
    monkeypatch.setattr(guiding, "_STRIP_VALUES", 1)
    assert gain(whole, reconstruct(RGB)) > -1


def test_a_placement_is_in_the_pixels_of_the_users_whole_scene():
    capture = psr.simulate(TRUTH.transpose(0, 2, 1)[..., ::-1])
    instrument = replace(
        capture.instrument,
        mask=capture.instrument.mask[..., ::-1].swapaxes(-1, -2),
        direction="up",
    )
    upward = replace(capture, snapshot=capture.snapshot[:, ::-1].T, instrument=instrument)
    guide, region = Guide(RGB, guess=np.array([[1, 0, 2], [0, 1, -2]])), Region(30, 40, 100, 110)
    guided = psr.reconstruct(upward, guide=guide, region=region, quality="fast")
    np.testing.assert_allclose(guided.guide_placement.affine @ [60, 70, 1], [60, 70, 1], atol=0.3)
    assert guided.aligned_guide.shape == (3, 70, 70)
    truth = TRUTH[:, 30:100, 40:110]
    assert psnr(guided.cube, truth) > psnr(guided.prediction, truth) + 4


def test_it_runs_on_a_gpu(stand_in_gpu):
    truth = TRUTH[:, :64, :64]
    guided = reconstruct(simulate_guide(blurred(truth, 1.2)), truth=truth, device="stand-in")
    assert psnr(guided.cube, truth) > psnr(guided.prediction, truth) + 2


def test_a_chart_whose_edges_repeat_is_not_taken_upside_down():
    photo = ndimage.zoom(simulate_guide(drawn_rig.SCENE.data, noise=0), (1.5, 1.5, 1), order=1)
    result = psr.reconstruct(
        drawn_rig.frames()["scene"], drawn_rig.instrument(), guide=photo, quality="fast"
    )
    np.testing.assert_allclose(result.guide_placement.affine[:2, :2], np.eye(2) / 1.5, atol=0.03)
