from pathlib import Path

import npe2
import numpy as np
import pytest
import tifffile
from napari.utils.notifications import notification_manager
from PIL import Image
from scipy.io import savemat

from napari_psr_sci import Cube, InputError, io
from napari_psr_sci.plugin.display import attach
from napari_psr_sci.plugin.layer_data import image
from napari_psr_sci.plugin.open_folder import open_folder
from napari_psr_sci.plugin.reader import get_reader
from napari_psr_sci.plugin.reconstruct.inputs import capture_of

RNG = np.random.default_rng(0)


def read(path):
    layers = get_reader(str(path))(str(path))
    return [
        (options["metadata"]["psr_sci"]["role"], data.squeeze().shape)
        for data, options, _ in layers
    ]


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ({"img": (40, 50, 28)}, [("cube", (28, 40, 50))]),
        ({"whatever": (40, 50, 31)}, [("cube", (31, 40, 50))]),
        ({"mask_3d_shift": (40, 104, 28)}, [("mask", (28, 40, 104))]),
        ({"y": (40, 104), "phi": (40, 50)}, [("mask", (40, 50)), ("snapshot", (40, 104))]),
        ({"y": (40, 50), "phi": (40, 50, 28)}, [("mask", (28, 40, 50)), ("snapshot", (40, 50))]),
        ({"paviaU": (90, 80, 70)}, [("cube", (70, 90, 80))]),
        ({"simulation_test": (10, 40, 104)}, [("snapshot", (10, 40, 104))]),
        ({"pred": (2, 70, 80, 28), "truth": (2, 28, 70, 80)}, [("cube", (2, 28, 70, 80))] * 2),
    ],
)
def test_mat_files_by_key_or_by_shape(tmp_path, shapes, expected):
    savemat(tmp_path / "a.mat", {key: RNG.random(shape) for key, shape in shapes.items()})
    assert read(tmp_path / "a.mat") == expected


def test_other_mat_files_are_left_to_other_plugins(tmp_path):
    savemat(tmp_path / "a.mat", {"t": np.arange(99), "table": np.ones((300, 40)), "unit": "mV"})
    assert get_reader(str(tmp_path / "a.mat")) is None
    assert get_reader(str(tmp_path / "missing.mat")) is None
    assert get_reader(str(tmp_path)) is None


def test_matlabs_own_unrelated_file_is_left_too(data):
    assert get_reader(str(data / "files/matlab_v73_not_cassi.mat")) is None


def test_a_truncated_file_is_named_on_reading(files):
    files.snapshot.write_bytes(files.snapshot.read_bytes()[:2000])
    with pytest.raises(InputError, match="truncated"):
        read(files.snapshot)


@pytest.mark.parametrize("suffix", [".ome.tif", ".hdr", ".mat"])
def test_an_exported_cube_reopens_as_it_was(viewer, scene, tmp_path, suffix):
    io.write_cube(tmp_path / "in.mat", Cube(scene.data, scene.wavelengths, (0.2, 0.3), {"a": 1}))
    viewer.add_image(np.zeros((2, 3, 9, 9)), units=("s", "µm", "µm", "µm"))
    [layer] = viewer.open(tmp_path / "in.mat", plugin=None)
    layer.save(str(tmp_path / f"out{suffix}"), plugin="napari-psr-sci")
    viewer.layers.clear()
    [back] = viewer.open(tmp_path / f"out{suffix}", plugin="napari-psr-sci")
    np.testing.assert_array_equal(back.data, scene.data)
    np.testing.assert_array_equal(back.metadata["wavelengths"], scene.wavelengths)
    assert back.scale[-2:] == pytest.approx([0.2, 0.3])
    assert back.metadata["psr_sci"]["provenance"] == {"a": 1}


@pytest.mark.parametrize("suffix", [".ome.tif", ".hdr", ".mat"])
def test_an_exported_map_reopens(viewer, tmp_path, suffix):
    values = RNG.random((20, 30))
    data, options, _ = image(values, "error", "map")
    viewer.add_image(data, **options).save(str(tmp_path / f"map{suffix}"))
    [back] = viewer.open(tmp_path / f"map{suffix}", plugin="napari-psr-sci")
    np.testing.assert_array_equal(back.data, values)


def test_labels_and_pictures_open_beside_their_cube(viewer, scene, tmp_path):
    last = np.moveaxis(scene.data, 0, -1)
    beside = {"lbl": np.ones((96, 96)), "rgb": last[..., [22, 14, 6]], "depth": last[..., 0]}
    savemat(tmp_path / "a.mat", {"rad": last, "bands": scene.wavelengths, **beside})
    layers = {layer.name: layer for layer in viewer.open(tmp_path / "a.mat", plugin=None)}
    np.testing.assert_array_equal(layers["a rad"].data, scene.data)
    np.testing.assert_array_equal(layers["a rad"].metadata["wavelengths"], scene.wavelengths)
    assert type(layers["a lbl"]).__name__ == "Labels"
    assert layers["a rgb"].rgb
    assert layers["a depth"].metadata["psr_sci"]["role"] == "map"


def test_a_cube_with_its_bands_last_is_like_any_other(viewer, dock, wait, scene, tmp_path):
    io.write_cube(tmp_path / "a.mat", scene)
    np.save(tmp_path / "b.npy", np.moveaxis(0.9 * scene.data, 0, -1))
    first, second = (viewer.open(tmp_path / name, plugin=None)[0] for name in ("a.mat", "b.npy"))
    assert first.data.shape == second.data.shape == scene.data.shape
    compare = dock("Spectrum").compare
    compare.compare_button.native.click()
    assert "SAM 0.00" in wait(compare.runner)


def test_the_band_axis_of_an_opened_cube_can_be_changed(viewer, dock, tmp_path):
    values = RNG.random((20, 30, 40))
    savemat(tmp_path / "a.mat", {"scene": values})
    choice = dock("Spectrum").choice
    assert viewer.open(tmp_path / "a.mat", plugin=None)[0].data.shape == (40, 20, 30)
    choice.axis.value = 1
    [layer] = viewer.layers
    np.testing.assert_array_equal(layer.data, values)


@pytest.mark.parametrize("suffix", [".ome.tif", ".hdr", ".mat", ".npy"])
def test_a_saved_cubes_warnings_show_when_it_is_reopened(viewer, dock, scene, tmp_path, suffix):
    cube = Cube(scene.data, scene.wavelengths, provenance={"warnings": ["The mask repeats."]})
    io.write_cube(tmp_path / f"a{suffix}", cube)
    choice = dock("Spectrum").choice
    notification_manager.records.clear()
    viewer.open(tmp_path / f"a{suffix}", plugin="napari" if suffix == ".npy" else "napari-psr-sci")
    assert [each.message for each in notification_manager.records] == ["a: The mask repeats."]
    assert choice.warnings.value == "Warning: The mask repeats."
    np.testing.assert_array_equal(choice.cube.wavelengths, scene.wavelengths)


def test_guessed_wavelengths_are_owned_up_to_until_they_are_typed(viewer, dock, tmp_path):
    savemat(tmp_path / "a.mat", {"img": np.ones((256, 256, 28), "u1")})
    choice = dock("Spectrum").choice
    viewer.open(tmp_path / "a.mat", plugin=None)
    assert "are assumed" in choice.warnings.value
    choice.wavelengths.value = "400-670"
    choice.wavelengths.native.editingFinished.emit()
    assert not choice.warnings.value


def test_a_stack_keeps_its_time_step_and_missing_frame(viewer, scene, tmp_path):
    frames = np.stack([np.nan * scene.data, scene.data])
    io.write_cube(tmp_path / "a.mat", Cube(frames, scene.wavelengths, time_step=0.5))
    viewer.open(tmp_path / "a.mat", plugin=None)[0].save(str(tmp_path / "b.ome.tif"))
    back = io.read_cube(tmp_path / "b.ome.tif")
    np.testing.assert_array_equal(back.data, frames)
    assert back.time_step == 0.5


@pytest.mark.parametrize("plugin", ["napari", "napari-psr-sci"])
def test_a_time_lapse_of_snapshots_keeps_its_scale(viewer, files, capture, plugin):
    path = files.mask.with_name("shots.ome.tif")
    sizes = {"PhysicalSizeY": 0.2, "PhysicalSizeX": 0.3, "TimeIncrement": 0.5}
    tifffile.imwrite(path, np.stack([capture.snapshot] * 9), metadata={"axes": "TYX", **sizes})
    [mask] = viewer.open(files.mask, plugin=None)
    found = capture_of(viewer.open(path, plugin=plugin)[-1], mask)
    assert found.snapshot.shape == (9, *capture.snapshot.shape)
    assert (*found.pixel_size, found.time_step) == pytest.approx((0.2, 0.3, 0.5))


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
def test_images_that_napari_opened_are_taken_as_displayed(viewer, tmp_path, mode):
    shot, mask = RNG.integers(0, 255, (40, 104), "u1"), RNG.random((40, 50)) > 0.5
    tifffile.imwrite(tmp_path / "shot.tif", ~shot, photometric="miniswhite")
    Image.fromarray(mask).convert("L").convert(mode).save(tmp_path / "mask.bmp")
    attach(viewer)
    found = capture_of(*viewer.open([tmp_path / "shot.tif", tmp_path / "mask.bmp"], plugin=None))
    np.testing.assert_array_equal(found.snapshot, shot)
    np.testing.assert_array_equal(found.instrument.mask > 0, mask)


@pytest.mark.parametrize("suffix", [".tif", ".ome.tif"])
@pytest.mark.parametrize("shape", [(40, 50, 3), (9, 40, 50), (2, 3, 5, 40, 50)])
def test_other_images_are_saved_as_napari_saves_them(viewer, tmp_path, suffix, shape):
    layer = viewer.add_image(RNG.integers(0, 255, shape, "u1"))
    found = []
    for name, plugin in (("usual", "napari"), ("now", None)):
        layer.save(str(tmp_path / f"{name}{suffix}"), plugin=plugin)
        with tifffile.TiffFile(tmp_path / f"{name}{suffix}") as file:
            found.append((file.series[0].shape, file.series[0].axes, file.pages[0].photometric))
    assert found[0] == found[1]


def test_folders_plain_tiffs_and_z_stacks_are_not_claimed(tmp_path):
    manifest = npe2.PluginManifest.from_file(Path(__file__).parents[2] / "napari.yaml")
    [reader], writers = manifest.contributions.readers, manifest.contributions.writers
    assert not reader.accepts_directories
    assert not any(".tif" in writer.filename_extensions for writer in writers)
    tifffile.imwrite(tmp_path / "z.ome.tif", np.zeros((20, 70, 80), "u1"), metadata={"axes": "ZYX"})
    assert get_reader(str(tmp_path / "z.ome.tif")) is None


def test_a_folder_of_bands_opens_from_the_menu(viewer, tmp_path, monkeypatch):
    for nm in range(450, 540, 10):
        Image.new("L", (30, 20), nm // 10).save(tmp_path / f"leaf {nm}nm.bmp")
    monkeypatch.setattr("qtpy.QtWidgets.QFileDialog.getExistingDirectory", lambda *_: str(tmp_path))
    open_folder()
    layer, picture = viewer.layers
    assert picture.rgb
    np.testing.assert_array_equal(10.0 * layer.data[:, 0, 0], layer.metadata["wavelengths"])
