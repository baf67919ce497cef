import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from napari_psr_sci.errors import InputError
from napari_psr_sci.reconstruction.guide import read_guide, simulate_guide

DEEP = np.random.default_rng(0).integers(60000, size=(20, 30, 3)).astype(np.uint16)
RGB = (DEEP >> 8).astype(np.uint8)


def seen(source):
    return np.moveaxis(read_guide(source).values, 0, -1)


def test_sixteen_bits_of_colour_are_kept(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(DEEP))
    tifffile.imwrite(tmp_path / "a.tif", DEEP)
    tifffile.imwrite(tmp_path / "b.tif", DEEP.transpose(2, 0, 1), imagej=True)
    for source in (*tmp_path.iterdir(), DEEP, DEEP.transpose(2, 0, 1)):
        np.testing.assert_array_equal(seen(source), DEEP)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
def test_a_picture_is_turned_as_a_viewer_shows_it(tmp_path, orientation, suffix):
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(RGB).save(path, exif=exif)
    with Image.open(path) as image:
        np.testing.assert_array_equal(seen(path), ImageOps.exif_transpose(image))


def test_opacity_is_no_channel_but_a_fourth_dye_is(tmp_path):
    rgba = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
    rgba[:3, :, 3] = 0
    Image.fromarray(rgba).save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "a.tif", rgba)
    for source in (*tmp_path.iterdir(), rgba):
        picture = read_guide(source)
        assert len(picture.values) == 3
        np.testing.assert_array_equal(picture.known, rgba[..., 3] > 0)
    tifffile.imwrite(tmp_path / "dyes.tif", dyes := np.dstack([DEEP, DEEP[::-1, :, 0]]))
    np.testing.assert_array_equal(seen(tmp_path / "dyes.tif"), dyes)


def test_grey_is_one_channel_however_it_is_saved(tmp_path):
    grey = RGB[..., :1]
    Image.fromarray(grey.repeat(3, 2)).save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "a.tif", 255 - grey[..., 0], photometric="miniswhite")
    for source in (*tmp_path.iterdir(), grey[..., 0], np.dstack([grey, 0 * grey, 0 * grey])):
        np.testing.assert_array_equal(seen(source), grey)


def test_saturated_and_missing_pixels_are_not_usable():
    values = DEEP[..., 0].astype(float)
    values[:2], values[-1] = 65535, np.nan
    picture = read_guide(values)
    assert np.isfinite(picture.values).all()
    np.testing.assert_array_equal(np.flatnonzero(~picture.usable.all(1)), [0, 1, 19])


@pytest.mark.parametrize(
    ("guide", "cause"),
    [
        (np.ones((30, 30)), "shows nothing"),
        (np.full((30, 30), np.nan), "shows nothing"),
        (np.ones((30, 30, 28)), "at most 8 channels"),
        (np.ones(30), "one picture"),
        (np.ones((30, 30), complex), "real numbers"),
        ("absent.png", "not a file"),
    ],
)
def test_what_is_no_picture_is_refused(guide, cause):
    with pytest.raises(InputError, match=cause):
        read_guide(guide)


def test_a_damaged_file_and_a_time_lapse_are_refused(tmp_path):
    (tmp_path / "a.jpg").write_text("no picture")
    with pytest.raises(InputError, match=r"Cannot read a\.jpg"):
        read_guide(tmp_path / "a.jpg")
    frames = DEEP.transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "a.tif", frames, imagej=True, metadata={"axes": "TYX"})
    with pytest.raises(InputError, match="a stack"):
        read_guide(tmp_path / "a.tif")


def test_a_simulated_guide_shows_long_wavelengths_as_red():
    cube = np.zeros((12, 20, 30))
    cube[9, :10], cube[1, 10:] = 1, 1
    picture = simulate_guide(cube, noise=0)
    assert (picture[0, 0].argmax(), picture[-1, 0].argmax(), picture.max()) == (0, 2, 1)
    assert simulate_guide(cube, "grey").shape == (20, 30)
