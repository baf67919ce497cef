import numpy as np
import pytest
import tifffile

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.cube_layer import CubeLayer, plane_to_world
from napari_psr_sci.plugin.overlay import BEFORE, between, lay_on
from napari_psr_sci.plugin.pixel_size import set_pixel_size
from napari_psr_sci.plugin.reconstruct.guide_layer import guide_of

VALUES = np.random.default_rng(0).random((3, 2, 20, 24), np.float32)
TRUTH = synthetic.stained_tissue(256).data[:, 40:136, 60:156]


@pytest.fixture
def model():
    from napari.components import ViewerModel

    return ViewerModel()


@pytest.mark.parametrize(
    ("data", "options", "frames", "expected"),
    [
        (VALUES[0, 0], {}, None, VALUES[0, 0]),
        (VALUES[:, 0].transpose(1, 2, 0), {"rgb": True}, None, VALUES[:, 0].transpose(1, 2, 0)),
        (VALUES[0], {}, None, VALUES[0].transpose(1, 2, 0)),
        (VALUES[0].transpose(1, 2, 0), {}, None, VALUES[0].transpose(1, 2, 0)),
        (VALUES[:, 0], {"axis_labels": "tyx"}, None, VALUES[1, 0]),
        (VALUES[:, 0], {}, 3, VALUES[:, 0]),
        (VALUES, {}, 3, VALUES.transpose(0, 2, 3, 1)),
        (VALUES, {}, 2, VALUES.transpose(1, 2, 3, 0)),
    ],
)
def test_a_layer_gives_its_frames_first_and_channels_last(model, data, options, frames, expected):
    layer = model.add_image(data, **options)
    guide = guide_of(layer, model, model.add_image(np.ones((20, 30))), frames, (0, 0))
    np.testing.assert_array_equal(guide.image, expected)


def test_a_stack_needs_a_guide_for_each_frame(model):
    layers = model.add_image(VALUES[0, 0]), model, model.add_image(np.ones((5, 20, 30)))
    with pytest.raises(InputError, match="5 snapshots need a guide each"):
        guide_of(*layers, 5, (0, 0))


def test_the_first_guess_is_where_the_viewer_shows_the_guide(model):
    snapshot = model.add_image(np.ones((20, 30)), scale=(2, 2), units=("µm", "µm"))
    layer = model.add_image(VALUES[0, 0], scale=(1e3, 1e3), translate=(8e3, 0), units=("nm", "nm"))
    guess = guide_of(layer, model, snapshot, None, (1, 3)).guess
    np.testing.assert_allclose(guess, [[0.5, 0, 3], [0, 0.5, -3], [0, 0, 1]], atol=1e-9)


def test_a_channel_stack_is_laid_on_a_cube_and_keeps_its_old_transform(model):
    cube = model.add_image(np.ones((8, 9, 9)), scale=(1, 3, 3), translate=(0, 5, 7))
    layer = model.add_image(VALUES[0], scale=(4, 2, 2), translate=(1, 9, 9), rotate=20)
    to_cube = np.array([[0.1, 0.5, 3], [0.5, -0.12, 1], [0, 0, 1]])
    for _ in range(2):
        lay_on(layer, cube, to_cube)
        np.testing.assert_allclose(between(layer, cube), to_cube, atol=1e-9)
    assert (layer.scale[0], layer.translate[0]) == (4, 1)
    np.testing.assert_allclose(layer.metadata[BEFORE]["scale"], (4, 2, 2))
    np.testing.assert_array_equal(layer.data, VALUES[0])


def test_a_simulated_guide_is_saved_opened_used_and_overlaid(viewer, dock, wait, tmp_path):
    viewer.add_image(TRUTH, name="a", metadata={"wavelengths": np.linspace(450, 650, 28)})
    simulate = dock("Simulate")
    simulate.guide.value = "rgb"
    simulate.run()
    wait(simulate.runner)
    assert viewer.layers["a guide"].rgb
    io.write_capture(tmp_path / "b.mat", simulate.capture)
    viewer.open(tmp_path / "b.mat", plugin="napari-psr-sci")

    widget, guide = dock("Reconstruct"), viewer.layers["b guide"]
    assert guide not in widget.snapshot.choices
    guide.translate = (2, -3)
    widget.guide.value, widget.settings.quality.value = guide, "fast"
    box = np.array([[9.5, 19.5], [89.5, 89.5]])
    widget.region.value = viewer.add_shapes([box], shape_type="rectangle")
    widget.run()
    assert "in register" in wait(widget.runner)
    cube = viewer.layers["b region guided cube"]
    assert viewer.layers["b region guided colour"] not in widget.guide.choices
    gained, plain = (
        psr.compare(each, TRUTH[:, 10:90, 20:90], peak=1).psnr
        for each in (cube.data, widget.result.prediction)
    )
    assert gained > plain + 3
    assert guide.data_to_world((48, 48)) == pytest.approx((48, 48), abs=0.5)
    set_pixel_size(CubeLayer.of(cube, viewer), (0.2, 0.2))
    assert plane_to_world(guide) @ (48, 48, 1) == pytest.approx((9.6, 9.6, 1), abs=0.1)

    widget.guide.value = other = viewer.add_image(np.tile(VALUES[0, 0], (4, 4)), translate=(1, 2))
    widget.run()
    wait(widget.runner)
    assert "was left out" in widget.warnings.toPlainText()
    assert tuple(other.translate) == (1, 2)
    assert "b region cube" in viewer.layers


def test_a_time_lapse_and_a_folder_take_a_guide_for_each_snapshot(viewer, dock, wait, tmp_path):
    pair = psr.simulate(TRUTH[:, :64, :64], guide="rgb")
    viewer.add_image(pair.instrument.mask, name="mask")
    viewer.add_image(np.stack([pair.snapshot] * 2), name="film")
    widget = dock("Reconstruct")
    widget.guide.value = viewer.add_image(np.stack([pair.guide] * 2), name="camera", rgb=True)
    widget.settings.quality.value = "fast"
    widget.run()
    assert "in register" in wait(widget.runner)
    assert viewer.layers["film guided cube"].data.shape[:2] == (2, 28)
    widget.extra.value = "guide's share"
    widget.extra_button.native.click()
    assert viewer.layers["film guided guide's share"].data.mean() > 0.5

    batch = widget.batch
    for name in ("source", "guides", "target"):
        (tmp_path / name).mkdir()
        getattr(batch, name).value = tmp_path / name
    io.write_capture(tmp_path / "source" / "a.mat", pair)
    tifffile.imwrite(tmp_path / "guides" / "a.tif", pair.guide, photometric="rgb")
    batch.run_button.native.click()
    assert "1 written" in wait(widget.runner)
    inputs = io.read_cube(tmp_path / "target" / "a.ome.tif").provenance["inputs"]
    assert inputs["guide"]["name"] == "a.tif"
