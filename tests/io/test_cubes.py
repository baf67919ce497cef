"""Cubes through each format, checked against other libraries where one exists."""

import gc
import json

import numpy as np
import psutil
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import loadmat, savemat
from spectral.io import envi

from napari_psr_sci import Cube, InputError, io

SUFFIXES = [".ome.tif", ".mat", ".hdr", ".npy"]
NM = np.linspace(450.25, 650, 9)
VALUES = np.random.default_rng(0).random((9, 70, 75), np.float32)
TEXT = '<é> & {a = b}, 5%\n"c"'
NAMES = tuple(f"<µ> {{{number}}}, 5%" for number in range(9))
CUBE = Cube(VALUES, NM, (0.25, 0.5), {"name": TEXT, "warnings": [TEXT]}, band_names=NAMES)


@given(
    suffix=st.sampled_from(SUFFIXES),
    dtype=st.sampled_from(["f4", "f8", "u1", "u2", "i2", "i4", "f2", ">f4"]),
    shape=st.tuples(st.integers(2, 64), st.integers(2, 70), st.integers(2, 70)),
)
def test_values_round_trip_exactly(tmp_path, suffix, dtype, shape):
    values = np.random.default_rng(0).uniform(0, 200, shape).astype(dtype)
    io.write_cube(tmp_path / f"cube{suffix}", Cube(values))
    np.testing.assert_array_equal(io.read_cube(tmp_path / f"cube{suffix}").data, values)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_labels_round_trip(tmp_path, suffix):
    path = tmp_path / f"cellule à côté 1.5{suffix}"
    io.write_cube(path, CUBE)
    back = io.read_cube(path)
    np.testing.assert_array_equal(back.wavelengths, NM)
    assert back.pixel_size == pytest.approx(CUBE.pixel_size)
    assert back.provenance == CUBE.provenance
    assert back.band_names == NAMES


@pytest.mark.parametrize("suffix", [".ome.tif", ".mat", ".npy"])
def test_stacks_round_trip_with_missing_frames_and_time_step(tmp_path, suffix):
    frames = np.stack([VALUES, np.nan * VALUES, 3 * VALUES])
    io.write_cube(tmp_path / f"stack{suffix}", Cube(frames, NM, time_step=0.25))
    back = io.read_cube(tmp_path / f"stack{suffix}")
    np.testing.assert_array_equal(back.data, frames)
    assert back.time_step == 0.25


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cube_holds_no_file_open(tmp_path, suffix, request):
    """Windows could not replace it."""
    gc.disable()
    request.addfinalizer(gc.enable)
    io.write_cube(tmp_path / f"cube{suffix}", CUBE)
    cube, process = io.read_cube(tmp_path / f"cube{suffix}"), psutil.Process()
    # macOS cannot list the mapped ones.
    held = [*process.open_files(), *getattr(process, "memory_maps", list)()]
    assert not [each.path for each in held if tmp_path.name in each.path]
    np.testing.assert_array_equal(cube.data, VALUES)


def test_other_programs_read_what_is_written(tmp_path):
    for suffix in SUFFIXES:
        io.write_cube(tmp_path / f"cube{suffix}", CUBE)
    bands_last = np.moveaxis(VALUES, 0, -1)
    np.testing.assert_array_equal(loadmat(tmp_path / "cube.mat")["img"], bands_last)
    for mode in (None, "r"):
        np.testing.assert_array_equal(np.load(tmp_path / "cube.npy", mode), VALUES)
    image = envi.open(tmp_path / "cube.hdr")
    np.testing.assert_array_equal(image[:, :, :], bands_last)
    assert image.bands.centers == NM.tolist()
    with tifffile.TiffFile(tmp_path / "cube.ome.tif") as file:
        ome = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
    assert [channel["EmissionWavelength"] for channel in ome["Pixels"]["Channel"]] == NM.tolist()
    assert ome["Pixels"]["PhysicalSizeX"] == 0.5
    assert json.loads(ome["Description"])["psr_sci_provenance"] == CUBE.provenance


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("order", [0, 1])
def test_envi_in_any_layout_and_letter_case(tmp_path, interleave, order):
    header = tmp_path / "scan.hdr"
    labels = {"wavelength": (NM / 1000).tolist(), "wavelength units": "Micrometers"}
    bands_last = np.moveaxis(VALUES, 0, -1)
    envi.save_image(header, bands_last, interleave=interleave, byteorder=order, metadata=labels)
    header.write_bytes(header.read_bytes().upper().replace(b"\n", b"\r\n"))
    cube = io.read_cube(header)
    np.testing.assert_array_equal(cube.data, VALUES)
    np.testing.assert_allclose(cube.wavelengths, NM)


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("suffix", [".mat", ".npy", ".npz", ".tif"])
def test_bands_first_or_last(tmp_path, suffix, axis):
    path, stored = tmp_path / f"cube{suffix}", np.moveaxis(VALUES, 0, axis)
    {
        ".mat": lambda: savemat(path, {"anything": stored}),
        ".npy": lambda: np.save(path, stored),
        ".npz": lambda: np.savez(path, stored),
        ".tif": lambda: tifffile.imwrite(path, stored),
    }[suffix]()
    cube = io.read_cube(path)
    np.testing.assert_array_equal(cube.data, VALUES)
    assert cube.wavelengths is None


def test_a_folder_of_bands_is_read_in_numeric_order(tmp_path):
    values = (VALUES * 65535).astype(np.uint16)
    for nm, plane in zip(range(900, 1350, 50), values, strict=True):
        Image.fromarray(plane).save(tmp_path / f"leaf_{nm}nm.png")
    Image.new("RGB", (5, 5)).save(tmp_path / "preview.png")
    cube = io.read_cube(tmp_path)
    np.testing.assert_array_equal(cube.data, values)
    assert cube.wavelengths.tolist() == list(range(900, 1350, 50))


def test_files_from_other_peoples_instruments(data):
    dyes = io.read_cube(data / "files/five_dyes.lsm")
    assert len(dyes.data) == len(dyes.wavelengths)
    assert 400 < dyes.wavelengths[0] < dyes.wavelengths[-1] < 720
    assert io.read_cube(data / "files/feathers_ms").data.shape == (31, 512, 512)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"cube{suffix}"
    io.write_cube(path, CUBE)

    def full_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        io.write_cube(path, Cube(VALUES[:5] + 1))
    assert sorted(tmp_path.iterdir()) == sorted(io.cube_files(path))
    np.testing.assert_array_equal(io.read_cube(path).data, VALUES)


@given(suffix=st.sampled_from(SUFFIXES), share=st.floats(0, 0.98))
def test_a_truncated_file_is_named(tmp_path, suffix, share):
    path = tmp_path / f"cube{suffix}"
    io.write_cube(path, CUBE)
    cut = io.cube_files(path)[-1]
    cut.write_bytes(cut.read_bytes()[: int(share * cut.stat().st_size)])
    with pytest.raises(InputError, match="truncated"):
        io.read_cube(path)


def test_an_oversized_file_is_refused_from_its_header(tmp_path):
    with (tmp_path / "huge.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (28, 90_000, 90_000)}
        np.lib.format.write_array_header_1_0(file, header)
    fields = "samples = 90000\nlines = 90000\nbands = 28\ndata type = 4\ninterleave = bsq"
    (tmp_path / "huge.hdr").write_text(f"ENVI\n{fields}\n")
    for name in ("huge.npy", "huge.hdr"):
        with pytest.raises(InputError, match="past the limit"):
            io.read_cube(tmp_path / name)


@pytest.mark.parametrize(
    ("stored", "beside", "expected"),
    [
        ((70, 70, 200), {}, (200, 70, 70)),
        ((200, 70, 70), {}, (200, 70, 70)),
        ((30, 40, 200), {"gt": np.ones((30, 40))}, (200, 30, 40)),
        ((90, 70, 80), {"wvls2b": np.arange(400, 490)}, (90, 70, 80)),
        ((90, 80, 70), {}, (70, 90, 80)),
    ],
)
@pytest.mark.filterwarnings("error")
def test_the_band_axis_follows_from_the_rest_of_the_file(tmp_path, stored, beside, expected):
    savemat(tmp_path / "a.mat", {"scene": np.zeros(stored, "u1"), **beside})
    assert io.read_cube(tmp_path / "a.mat").data.shape == expected


def test_a_doubtful_band_axis_is_named_and_can_be_given(tmp_path):
    savemat(tmp_path / "a.mat", {"scene": np.zeros((70, 80, 90), "u1")})
    with pytest.warns(io.InputWarning, match="taken for 90 bands"):
        io.read_cube(tmp_path / "a.mat")
    cube = io.read_cube(tmp_path / "a.mat", band_axis=0)
    assert (cube.data.shape, cube.provenance) == ((70, 80, 90), {})


def test_guessed_wavelengths_are_owned_up_to_until_they_are_given(tmp_path):
    savemat(tmp_path / "a.mat", {"img": np.zeros((256, 256, 28), "u1")})
    with pytest.warns(io.InputWarning, match="TSA camera are assumed"):
        cube = io.read_cube(tmp_path / "a.mat")
    assert cube.wavelengths[0] == 453.5
    io.write_cube(tmp_path / "b.npy", cube)
    assert "assumed" in io.read_cube(tmp_path / "b.npy").provenance["warnings"][0]
    for name in ("a.mat", "b.npy"):
        assert not io.read_cube(tmp_path / name, wavelengths="400-670").provenance.get("warnings")


@pytest.mark.parametrize("key", ["bands", "wvls2b", "lambda_calib"])
def test_wavelengths_in_mat_files(tmp_path, key):
    savemat(tmp_path / "a.mat", {"lambda": 0.1, "rad": VALUES.T, key: NM[:, None]})
    np.testing.assert_array_equal(io.read_cube(tmp_path / "a.mat").wavelengths, NM)


def test_wavelengths_that_do_not_fit_are_named(tmp_path):
    savemat(tmp_path / "a.mat", {"rad": VALUES.T, "wl": NM[:5]})
    with pytest.warns(io.InputWarning, match="5 wavelengths, but rad has 9 bands"):
        assert io.read_cube(tmp_path / "a.mat").wavelengths is None


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_wavelengths_may_repeat_and_overlap(tmp_path, suffix):
    nm = [400, 500, 600, 700, 650, 700, 800, 900, 9000]
    io.write_cube(tmp_path / f"a{suffix}", Cube(VALUES, np.array(nm)))
    assert io.read_cube(tmp_path / f"a{suffix}").wavelengths.tolist() == nm


@pytest.mark.parametrize("label", ["{:g} nm", "leaf_{:g}nm.tif\nexposure 5", "{:g}"])
@pytest.mark.filterwarnings("ignore:The slice labels")
def test_imagej_slice_labels(tmp_path, label):
    nm = np.arange(450, 540, 10)
    metadata = {"axes": "ZYX", "Labels": [label.format(each) for each in nm], "unit": "micron"}
    tifffile.imwrite(tmp_path / "a.tif", VALUES, imagej=True, metadata=metadata, resolution=(2, 4))
    cube = io.read_cube(tmp_path / "a.tif")
    np.testing.assert_array_equal(cube.wavelengths, nm)
    assert cube.pixel_size == (0.25, 0.5)


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.full((9, 9, 9), None))
    with pytest.raises(InputError, match="allow_pickle"):
        io.read_cube(tmp_path / "objects.npy")
