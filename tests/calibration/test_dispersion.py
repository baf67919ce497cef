import numpy as np
import pytest
from scipy import ndimage

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.calibration import spectrum
from napari_psr_sci.core import known_instruments
from napari_psr_sci.core.wavelengths import TSA
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.physics.simulation import random_mask


@pytest.mark.parametrize("step", [1, 2, 3, 4])
@pytest.mark.parametrize("kind", ["scene", "laser", "beads"])
def test_the_step_is_found_and_no_shift_is_invented(request, prepare, mask, kind, step):
    found = prepare(psr.simulate(request.getfixturevalue(kind), mask, step=step).snapshot)
    assert (found.geometry.bands, found.geometry.step) == (28, step)
    np.testing.assert_array_equal(found.instrument.mask, mask)
    assert all("does not settle the step" in warning for warning in found.warnings)
    assert not (kind == "scene" and found.warnings)


@pytest.mark.parametrize("kind", ["scene", "laser"])
def test_a_shift_is_found_where_the_ends_or_margins_show_it(request, prepare, mask, kind):
    seen = np.roll(mask, (3, -6), (0, 1))
    found = prepare(psr.simulate(request.getfixturevalue(kind), seen).snapshot, step=2)
    assert found.instrument.calibration.shift == pytest.approx((3, -6), abs=0.1)
    assert not found.warnings


def test_a_shift_that_only_renumbers_the_bands_stays_in_doubt(prepare, mask, beads, tmp_path):
    snapshot = psr.simulate(beads, np.roll(mask, (5, 4), (0, 1))).snapshot
    found = prepare(snapshot)
    assert found.instrument.calibration.shift == (5, 0)
    [warning] = found.warnings
    assert "does not show how far along the dispersion" in warning
    io.write_profile(tmp_path / "rig.psrsci", found.instrument)
    assert prepare(snapshot, io.read_profile(tmp_path / "rig.psrsci")[0]).warnings == [warning]


def test_continuous_light_and_lines_between_bands_leave_the_mask_in_place(prepare, scene):
    mask = ndimage.gaussian_filter(np.kron(random_mask((48, 48)), np.ones((2, 2))), 0.5)
    lamp = np.linspace(0.05, 1, 55)[:, None, None]
    light = lamp * ndimage.zoom(scene.data, (55 / 28, 1, 1), order=1)
    rig = prepare(psr.simulate(light, mask, step=1).snapshot, mask, wavelengths=TSA).instrument
    assert rig.calibration.shift[1] == 0
    line = np.zeros((55, 96, 96))
    line[51:53] = [[[0.3]], [[0.7]]]
    result = psr.reconstruct(psr.simulate(line, mask, step=1).snapshot, rig, quality="fast")
    assert result.instrument.calibration.shift[1] == 0
    assert result.cube.mean((1, 2)).argmax() == 26


def test_a_line_that_is_sharper_than_the_masks_file_is_one_line_and_no_fault(prepare, scene):
    seen = ndimage.gaussian_filter(np.kron(random_mask((48, 48)), np.ones((2, 2))), 0.5)
    dulled = ndimage.convolve1d(seen, [0.25, 0.5, 0.25])
    line = np.ones((55, 96, 96)) * (np.arange(55) == 29)[:, None, None]
    found = prepare(psr.simulate(line, seen, step=1, shot_noise=0.02).snapshot, dulled, step=2)
    assert found.warnings == []
    assert spectrum.lines(found.light) == pytest.approx([29], abs=0.1)


def test_a_line_shows_a_fractional_shift(prepare, laser, mask):
    seen = ndimage.shift(mask, (-2, 3.6), order=1, mode="grid-wrap")
    found = prepare(psr.simulate(laser, seen, step=3).snapshot, step=3)
    assert found.instrument.calibration.shift == pytest.approx((-2, 3.6), abs=0.15)


@pytest.mark.parametrize("draw", ["chart", "stain"])
def test_blurred_optics_neither_refuse_the_mask_nor_pass_for_step_1(prepare, draw):
    mask = 1.0 * (np.random.default_rng(0).random((128, 128)) < 0.5)
    blurred = ndimage.gaussian_filter(mask, 0.8)
    found = prepare(psr.simulate(synthetic.SCENES[draw](128, 0), blurred).snapshot, mask)
    assert found.geometry.step == 2
    assert found.instrument.calibration.blur == pytest.approx(0.8, abs=0.25)
    assert all("does not settle the step" in warning for warning in found.warnings)


@pytest.mark.parametrize(("draw", "seed"), [("cells", 1), ("stain", 2)])
def test_a_mask_between_two_columns_does_not_pass_for_step_1(prepare, draw, seed):
    mask = random_mask((128, 128)).astype(np.float32)
    seen = ndimage.shift(mask, 0.5, order=1, mode="reflect")
    found = prepare(psr.simulate(synthetic.SCENES[draw](128, seed), seen).snapshot, mask)
    assert found.geometry.step == 2
    assert "does not settle the step" in found.warnings[0]


def test_a_mask_that_is_left_in_place_is_not_said_to_have_moved(prepare, scene, mask):
    nm = np.array(TSA)
    shifts = np.round(78 * (nm[0] ** -2 - nm**-2) / (nm[0] ** -2 - nm[-1] ** -2))
    found = prepare(psr.simulate(scene, mask, shifts=shifts).snapshot)
    assert "give each band's shift" in found.warnings[-1]
    moved = any(found.instrument.calibration.shift)
    assert moved or not any("has moved" in warning for warning in found.warnings)


def test_light_past_one_end_does_not_move_a_profiles_mask(prepare, scene, mask):
    rig = prepare(psr.simulate(scene, mask).snapshot).instrument
    red = np.concatenate([0 * scene.data[:12], scene.data[10:]])
    found = prepare(psr.simulate(red, mask).snapshot[:, :-4], rig)
    np.testing.assert_array_equal(found.instrument.mask, mask)
    assert "falls where it has no band" in found.warnings[0]


@pytest.mark.parametrize(
    ("turn", "direction"),
    [(np.fliplr, "left"), (np.flipud, "right"), (np.rot90, "up"), (np.transpose, "down")],
)
def test_a_recognised_mask_gives_the_direction(prepare, scene, mask, monkeypatch, turn, direction):
    known = known_instruments.KnownInstrument(
        "ours", 96, known_instruments.signature(mask), TSA, True
    )
    monkeypatch.setattr(known_instruments, "_KNOWN", [known])
    snapshot = psr.simulate(scene, mask).snapshot
    for given in (turn(mask), mask):
        found = prepare(turn(snapshot), given)
        assert found.geometry.direction == direction
        assert found.wavelengths[0] == TSA[0]
        assert not any("assumed" in line for line in found.report)


@pytest.mark.parametrize(
    "stated", [{"shifts": range(54, -1, -2)}, {"shifts": range(0, -55, -2)}, {"step": -2}], ids=str
)
def test_falling_shifts_go_left(prepare, scene, mask, stated):
    capture = psr.simulate(scene, mask, direction="left")
    np.testing.assert_array_equal(psr.simulate(scene, mask, **stated).snapshot, capture.snapshot)
    assert prepare(capture.snapshot, **stated).geometry == capture.instrument.geometry


def test_a_dual_dispersers_wide_mask_is_cut_into_bands(prepare, scene):
    wide = random_mask((96, 96 + 27))
    planes = np.stack([wide[:, band : band + 96] for band in range(28)])
    found = prepare((planes * scene.data).sum(0), wide)
    np.testing.assert_array_equal(found.instrument.mask, planes)
    assert (found.geometry.span, found.warnings) == (0, [])


@pytest.mark.parametrize(
    ("snapshots", "masks"),
    [((3, 96, 150), (3, 96, 96)), ((96, 150, 3), (96, 96, 3)), ((96, 150), (96, 96, 3))],
)
def test_several_shots_are_refused_by_name(snapshots, masks):
    with pytest.raises(psr.InputError, match="several shots of one scene"):
        psr.reconstruct(random_mask(snapshots), random_mask(masks))
