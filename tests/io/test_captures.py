"""Snapshots, masks and profiles as people save them."""

from pathlib import Path

import h5py
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse
from scipy.io import savemat

from napari_psr_sci import InputError, Instrument, Settings, io
from napari_psr_sci.core.instrument import Calibration

RNG = np.random.default_rng(0)
SNAPSHOT, MASK = RNG.integers(0, 120, (20, 84)), RNG.integers(0, 2, (20, 30))


def save_v73(path, variables):
    """As MATLAB does: HDF5 behind a 512-byte header, with the axes reversed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            if sparse.issparse(value):
                group = file.create_group(name)
                group.attrs["MATLAB_sparse"] = value.shape[0]
                group["data"], group["ir"], group["jc"] = value.data, value.indices, value.indptr
            else:
                file[name] = value.T
    with open(path, "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def assert_reads(source):
    capture = io.read_capture(source)
    np.testing.assert_array_equal(capture.snapshot, SNAPSHOT)
    np.testing.assert_array_equal(capture.instrument.mask, MASK)


@given(
    save=st.sampled_from([savemat, save_v73, lambda path, arrays: np.savez(path, **arrays)]),
    names=st.sampled_from([("meas", "mask"), ("MEAS_Real", "Mask"), ("y", "Phi"), ("y", "mask")]),
    kind=st.sampled_from(["u1", "i1", "u2", "i4", "u8", "f4", "f8"]),
    mask_kind=st.sampled_from(["?", "u1", "f8"]),
)
def test_any_name_and_number_type(tmp_path, save, names, kind, mask_kind):
    path = tmp_path / ("prise é.mat" if save in (savemat, save_v73) else "prise é.npz")
    save(path, {names[0]: SNAPSHOT.astype(kind), names[1]: MASK.astype(mask_kind)})
    assert_reads(path)


@pytest.mark.parametrize("save", [savemat, save_v73])
def test_a_sparse_mask(tmp_path, save):
    save(tmp_path / "a.mat", {"meas": SNAPSHOT, "mask": sparse.csc_array(MASK.astype(float))})
    assert_reads(tmp_path / "a.mat")


def test_arrays_inside_structs(tmp_path):
    savemat(tmp_path / "a.mat", {"run": {"meas": SNAPSHOT, "rig": {"mask": MASK}, "note": "hi"}})
    save_v73(tmp_path / "b.mat", {"run/meas": SNAPSHOT, "run/rig/mask": MASK})
    assert_reads(tmp_path / "a.mat")
    assert_reads(tmp_path / "b.mat")


@given(
    suffix=st.sampled_from([".png", ".tif", ".TIFF", ".npy"]),
    kind=st.sampled_from(["u1", "u2"]),
    channels=st.sampled_from([1, 3, 4]),
)
def test_images_including_grey_saved_as_colour(tmp_path_factory, suffix, kind, channels):
    folder = tmp_path_factory.mktemp("images")
    for name, values in (("shot", SNAPSHOT), ("mask", MASK)):
        planes = [values] * min(channels, 3) + [np.full_like(values, 255)] * (channels == 4)
        image, path = np.stack(planes, -1).squeeze().astype(kind), folder / f"{name}{suffix}"
        if suffix == ".png":
            path.write_bytes(imagecodecs.png_encode(image))
        else:
            (np.save if suffix == ".npy" else tifffile.imwrite)(path, image)
    assert_reads(folder / f"shot{suffix}")


def test_a_real_colour_image_is_refused(tmp_path):
    colour = RNG.integers(0, 255, (20, 30, 3), np.uint8)
    (tmp_path / "photo.png").write_bytes(imagecodecs.png_encode(colour))
    with pytest.raises(InputError, match="colour image"):
        io.read_image(tmp_path / "photo.png")


def test_the_mask_is_found_beside_the_snapshot_or_one_folder_up(tmp_path):
    path = tmp_path / "rig" / "day" / "scene.mat"
    path.parent.mkdir(parents=True)
    savemat(path, {"meas_real": SNAPSHOT})
    with pytest.raises(InputError, match="no mask"):
        io.read_capture(path)
    savemat(path.parents[1] / "mask.mat", {"mask": MASK})
    assert_reads(path)
    savemat(path.with_name("Mask.mat"), {"mask": 1 - MASK})
    np.testing.assert_array_equal(io.read_capture(path).instrument.mask, 1 - MASK)


def test_several_candidates_are_named_and_can_be_chosen(tmp_path):
    path = tmp_path / "two.mat"
    savemat(path, {"before": SNAPSHOT + 1, "after": SNAPSHOT, "mask": MASK})
    with pytest.raises(InputError, match=r"before \(20 x 84\), after \(20 x 84\)"):
        io.read_capture(path)
    assert_reads(f"{path}::after")


def test_swapped_files_are_named(tmp_path):
    savemat(tmp_path / "mask.mat", {"mask": MASK})
    with pytest.raises(InputError, match="swapped"):
        io.read_capture(tmp_path / "mask.mat")


def test_a_simulated_capture_keeps_its_geometry(tmp_path, capture):
    io.write_capture(tmp_path / "a.mat", capture)
    back = io.read_capture(tmp_path / "a.mat")
    assert back.instrument.geometry == capture.instrument.geometry
    np.testing.assert_array_equal(back.instrument.wavelengths, capture.instrument.wavelengths)
    np.testing.assert_array_equal(io.read_cube(tmp_path / "a.mat").data, capture.truth.data)


def assert_is_the_profile(path):
    instrument, settings = io.read_profile(path)
    np.testing.assert_array_equal(instrument.mask, np.eye(9))
    np.testing.assert_array_equal(instrument.dark, np.full((9, 16), 3))
    assert (instrument.geometry.bands, instrument.direction) == (8, "left")
    assert instrument.wavelengths == "450-650"
    assert instrument.calibration == Calibration(
        "inverted", (0.5, -1.0), 0.2, 1.001, 0.7, 0.08, 0.04
    )
    assert settings == Settings("best", noise=0.02, seed=7)


def test_a_profile_round_trips_without_the_device(tmp_path):
    instrument = Instrument(
        np.eye(9),
        shifts=range(8),
        direction="left",
        wavelengths="450-650",
        dark=np.full((9, 16), 3),
        calibration=Calibration("inverted", (0.5, -1.0), 0.2, 1.001, 0.7, 0.08, 0.04),
    )
    io.write_profile(
        tmp_path / "a.psrsci", instrument, Settings("best", noise=0.02, seed=7, device="cuda")
    )
    assert_is_the_profile(tmp_path / "a.psrsci")


def test_a_version_1_profile_opens():
    assert_is_the_profile(Path(__file__).parents[1] / "data" / "version-1.psrsci")


def test_a_profile_from_a_later_release_is_refused(tmp_path):
    with (tmp_path / "a.psrsci").open("wb") as file:
        np.savez(file, profile='{"version": 99}')
    with pytest.raises(InputError, match="newer release"):
        io.read_profile(tmp_path / "a.psrsci")


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_bmp_files(tmp_path, mode):
    shot = Image.fromarray((255 - SNAPSHOT).astype("u1"))
    shot.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    shot.save(tmp_path / "shot.bmp")
    Image.fromarray(255 * MASK.astype("u1")).convert(mode).save(tmp_path / "mask.BMP", "BMP")
    capture = io.read_capture(tmp_path / "shot.bmp")
    np.testing.assert_array_equal(capture.snapshot, SNAPSHOT)
    np.testing.assert_array_equal(capture.instrument.mask, MASK * (1 if mode == "1" else 255))


@pytest.mark.parametrize("kind", ["u1", "u2"])
def test_a_tiff_whose_zero_is_white_is_read_as_displayed(tmp_path, kind):
    tifffile.imwrite(tmp_path / "shot.tif", ~SNAPSHOT.astype(kind), photometric="miniswhite")
    tifffile.imwrite(tmp_path / "mask.tif", MASK > 0)
    assert_reads(tmp_path / "shot.tif")


@pytest.mark.parametrize(
    "times",
    [
        {"TimeIncrement": 250, "TimeIncrementUnit": "ms"},
        {"Plane": {"DeltaT": [1 + index / 4 for index in range(30)]}},
    ],
)
def test_a_time_lapse_keeps_its_pixel_size_and_time_step(tmp_path, times):
    frames = np.stack([SNAPSHOT[:, :24].T] * 30).astype("u2")
    metadata = {"axes": "TYX", "PhysicalSizeY": 0.2, "PhysicalSizeX": 0.3, **times}
    tifffile.imwrite(tmp_path / "a.ome.tif", frames, metadata=metadata)
    capture = io.read_capture(tmp_path / "a.ome.tif", Instrument(MASK))
    assert capture.snapshot.shape == frames.shape
    assert (capture.pixel_size, capture.time_step) == ((0.2, 0.3), 0.25)


@pytest.mark.parametrize("shots", [2, 3, 4, 10])
def test_a_stack_of_masks_keeps_its_shape(tmp_path, shots):
    masks = RNG.integers(0, 2, (20, 30, shots))
    for snapshots in (SNAPSHOT, RNG.random((20, 84, shots))):
        savemat(tmp_path / "a.mat", {"meas": snapshots, "mask": masks})
        capture = io.read_capture(tmp_path / "a.mat")
        assert capture.instrument.mask.shape == masks.shape
        assert capture.snapshot.shape == (shots, 20, 84)[-snapshots.ndim :]


def test_per_band_masks_of_several_shots_are_refused_by_name(tmp_path):
    savemat(tmp_path / "a.mat", {"meas": SNAPSHOT, "mask": np.ones((20, 84, 28, 2))})
    for read in (io.read_capture, io.read_instrument):
        with pytest.raises(InputError, match="several shots of one scene"):
            read(tmp_path / "a.mat")
