"""Cubes through each format, checked against other libraries where one exists."""

import json

import numpy as np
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
CUBE = Cube(VALUES, NM, (0.25, 0.5), {"name": '<é> & {a = b}\n"c"'})


@given(
    suffix=st.sampled_from(SUFFIXES),
    dtype=st.sampled_from(["f4", "f8", "u1", "u2", "i2", "i4", "f2", ">f4"]),
    shape=st.tuples(st.integers(2, 64), st.integers(2, 70), st.integers(2, 70)),
)
def test_values_round_trip_exactly(tmp_path, suffix, dtype, shape):
    if suffix == ".npy":
        # The format says nothing of its axes, so the band axis must be the shorter end.
        shape = (max(shape[0], 5), max(shape[1], 5), max(shape[0], 5) + shape[2])
    values = np.random.default_rng(0).uniform(0, 200, shape).astype(dtype)
    io.write_cube(tmp_path / f"cube{suffix}", Cube(values))
    np.testing.assert_array_equal(io.read_cube(tmp_path / f"cube{suffix}").data, values)


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
def test_labels_round_trip(tmp_path, suffix):
    path = tmp_path / f"cellule à côté 1.5{suffix}"
    io.write_cube(path, CUBE)
    back = io.read_cube(path)
    np.testing.assert_array_equal(back.wavelengths, NM)
    assert back.pixel_size == pytest.approx(CUBE.pixel_size)
    assert back.provenance == CUBE.provenance


@pytest.mark.parametrize("suffix", [".ome.tif", ".mat", ".npy"])
def test_stacks_round_trip(tmp_path, suffix):
    frames = np.stack([VALUES, 2 * VALUES, 3 * VALUES])
    io.write_cube(tmp_path / f"stack{suffix}", Cube(frames, NM))
    np.testing.assert_array_equal(io.read_cube(tmp_path / f"stack{suffix}").data, frames)


def test_other_programs_read_what_is_written(tmp_path):
    for suffix in SUFFIXES:
        io.write_cube(tmp_path / f"cube{suffix}", CUBE)
    bands_last = np.moveaxis(VALUES, 0, -1)
    np.testing.assert_array_equal(loadmat(tmp_path / "cube.mat")["img"], bands_last)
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


def test_envi_replaces_no_file_that_is_not_its_own(tmp_path):
    for name in ("a.raw", "b.img"):
        (tmp_path / name).write_text("mine")
    io.write_cube(tmp_path / "a.hdr", CUBE)
    with pytest.raises(InputError, match=r"b\.img exists"):
        io.write_cube(tmp_path / "b.hdr", CUBE)
    assert {(tmp_path / name).read_text() for name in ("a.raw", "b.img")} == {"mine"}
    np.testing.assert_array_equal(io.read_cube(tmp_path / "a.hdr").data, VALUES)


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.full((9, 9, 9), None))
    with pytest.raises(InputError, match="allow_pickle"):
        io.read_cube(tmp_path / "objects.npy")
