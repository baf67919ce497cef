import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import napari_psr_sci as psr
from napari_psr_sci.core.geometry import DIRECTIONS, Geometry
from napari_psr_sci.core.layouts import find_layouts
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.physics.simulation import random_mask

geometries = st.builds(
    Geometry.even, st.integers(8, 64), st.integers(1, 4), st.sampled_from(DIRECTIONS)
)
sizes = st.tuples(st.integers(66, 90), st.integers(66, 90))


def snapshot_shape(geometry, size):
    height, width = geometry.to_canonical(np.empty(size)).shape
    return geometry.from_canonical(np.empty((height, width + geometry.span))).shape


def sheared(mask, geometry, margins):
    """The mask as each band lays it on the sensor, bands last."""
    plane = geometry.to_canonical(mask)
    wide = np.pad(plane, ((0, 0), (0, geometry.span)), margins)
    planes = np.stack([np.roll(wide, round(shift), 1) for shift in geometry.shifts])
    return np.moveaxis(geometry.from_canonical(planes), 0, -1)


@given(geometries, sizes)
def test_the_canonical_form_can_be_undone(geometry, size):
    image = random_mask(size)
    np.testing.assert_array_equal(geometry.from_canonical(geometry.to_canonical(image)), image)


@given(geometries, sizes)
def test_the_shapes_offer_the_true_geometry(geometry, size):
    instrument = psr.Instrument(random_mask(size), direction=geometry.direction)
    layouts = find_layouts(snapshot_shape(geometry, size), instrument)
    assert geometry in [layout.geometry for layout in layouts]


@given(geometries, sizes, st.sampled_from(["constant", "wrap"]))
def test_a_sheared_mask_gives_its_geometry_and_pattern_back(geometry, size, margins):
    mask = random_mask(size)
    given = sheared(mask, geometry, margins)
    layout = find_layouts(given.shape[:2], psr.Instrument(given))[0]
    assert layout.geometry == geometry
    np.testing.assert_array_equal(layout.mask, mask[None])


@pytest.mark.parametrize(
    ("direction", "place"),
    [("right", (5, 21)), ("left", (5, 7)), ("down", (19, 7)), ("up", (5, 7))],
)
def test_the_last_band_lands_farthest_in_the_direction(direction, place):
    cube, mask = np.zeros((8, 12, 12)), np.ones((12, 12))
    cube[-1, 5, 7], mask[0, 0] = 1, 0
    snapshot = psr.simulate(cube, mask, direction=direction).snapshot
    assert np.argwhere(snapshot).tolist() == [list(place)]


@pytest.mark.parametrize(
    ("rig", "told"),
    [
        ({"bands": 32}, {}),
        ({"bands": 24}, {}),
        ({"bands": 55, "step": 1}, {}),
        ({"step": 1}, {}),
        ({"bands": 8, "step": 4}, {}),
        ({"bands": 19, "step": 3, "direction": "down"}, {}),
        ({"bands": 26, "step": 1, "direction": "up"}, {"direction": "up"}),
        ({"step": 1.7}, {"step": 1.7}),
    ],
    ids=str,
)
def test_other_instruments_are_inferred_and_reconstructed(scene, rig, told):
    capture = psr.simulate(scene.data[:, :91, :87], **rig)
    result = psr.reconstruct(capture.snapshot, capture.instrument.mask, steps=0, **told)
    assert result.instrument.geometry == capture.instrument.geometry
    assert psr.compare(result.cube, capture.truth.data).psnr > 20
    assert result.wavelengths is None


def test_a_dual_disperser_needs_no_shear():
    scene, mask = synthetic.fluorescent_cells(96), random_mask((28, 96, 96))
    result = psr.reconstruct(psr.simulate(scene, mask, step=0).snapshot, mask, steps=0)
    assert result.instrument.geometry.span == 0
    assert psr.compare(result.cube, scene.data).psnr > 20


def test_what_was_assumed_is_reported(capture):
    report = " ".join(psr.reconstruct(capture.snapshot, capture.instrument.mask, steps=0).report)
    assert "direction (right) is assumed" in report
    assert "wavelengths are unknown" in report


def test_a_cube_is_resampled_to_the_instrument():
    nm = np.arange(400, 701, 10.0)
    ramp = psr.Cube(np.broadcast_to(nm[:, None, None], (31, 16, 16)), nm)
    truth = psr.simulate(ramp, wavelengths="tsa").truth
    np.testing.assert_allclose(truth.data[:, 0, 0], truth.wavelengths, atol=0.7)
    with pytest.raises(psr.InputError, match="covers 400 to 700 nm"):
        psr.simulate(ramp, wavelengths="600-900")


def test_the_sensor_adds_the_stated_noise_and_depth(scene, capture):
    noisy = psr.simulate(scene, shot_noise=0.03, read_noise=0.04).snapshot
    level = np.linalg.norm(noisy - capture.snapshot) / np.linalg.norm(capture.snapshot)
    assert level == pytest.approx(0.05, rel=0.03)
    assert 200 < len(np.unique(psr.simulate(scene, bits=8).snapshot)) <= 256
