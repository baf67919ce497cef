import numpy as np
import pytest
from scipy.io import savemat

from napari_psr_sci import Cube, InputError, io
from napari_psr_sci.plugin.reader import get_reader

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
    viewer.add_image(values).save(str(tmp_path / f"map{suffix}"), plugin="napari-psr-sci")
    [back] = viewer.open(tmp_path / f"map{suffix}", plugin="napari-psr-sci")
    np.testing.assert_array_equal(back.data, values)
