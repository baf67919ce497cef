"""What an ENVI header says of its values, and which files belong to it."""

import numpy as np
import pytest
from spectral.io import envi

from napari_psr_sci import Cube, InputError, io

VALUES = np.arange(60, dtype="<i2").reshape(3, 4, 5)


@pytest.fixture
def scan(tmp_path):
    def scan(more="", values=VALUES, data="scan.raw", header="scan.hdr", encoding="utf-8"):
        values.tofile(tmp_path / data)
        sizes = "bands = {}\nlines = {}\nsamples = {}".format(*values.shape)
        kind = {"int16": 2, "float32": 4}[values.dtype.name]
        text = f"ENVI\n{sizes}\ndata type = {kind}\ninterleave = Bsq\n{more}\n"
        (tmp_path / header).write_text(text, encoding)
        return tmp_path / header

    return scan


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("reflectance scale factor = 100", VALUES / 100),
        ("data gain values = {1, 2, 3}", VALUES * [[[1]], [[2]], [[3]]]),
        ("data gain values = {2, 2, 2}\ndata offset values = {1, 1, 1}", 2 * VALUES + 1),
        ("data reflectance gain values = {.5, .5, .5}", VALUES / 2),
        ("data gain values = {.01, .01, .01}\nreflectance scale factor = 100", VALUES / 100),
        (
            "data ignore value = 7\nreflectance scale factor = 2",
            np.where(VALUES == 7, np.nan, VALUES / 2),
        ),
        ("description = {a} ; by me\n Data Gain Values = {2, 2, 2} ; twice", 2 * VALUES),
        ("; data gain values = {2, 2, 2}\nreflectance scale factor = 4 ; quarters", VALUES / 4),
        ("bbl = {1, 0,\n 1.0}", VALUES * [[[1]], [[np.nan]], [[1]]]),
    ],
)
def test_values_are_what_the_header_makes_of_them(scan, more, expected):
    np.testing.assert_allclose(io.read_cube(scan(more)).data, expected, 1e-6)


def test_a_rounded_no_data_value_is_found(scan):
    values = np.where(VALUES == 7, np.finfo("f4").min, VALUES).astype("f4")
    cube = io.read_cube(scan("data ignore value = -3.40282347e+038", values))
    np.testing.assert_array_equal(np.isnan(cube.data), VALUES == 7)


def test_missing_values_bad_bands_and_reflectance_are_written_back(scan, tmp_path):
    cube = io.read_cube(scan("data ignore value = 7\nbbl = {1,0,1}\nreflectance scale factor = 9"))
    io.write_cube(tmp_path / "out.hdr", cube)
    header = envi.read_envi_header(tmp_path / "out.hdr")
    assert header["bbl"] == ["1", "0", "1"]
    assert (header["data ignore value"], header["reflectance scale factor"]) == ("NaN", "1")
    np.testing.assert_array_equal(io.read_cube(tmp_path / "out.hdr").data, cube.data)


@pytest.mark.parametrize(
    ("unit", "values", "nm"),
    [
        ("Angstroms", "4000, 5000, 6000", [400, 500, 600]),
        ("Micrometers", "8, 10, 12", [8000, 10000, 12000]),
        ("mm", "0.001, 0.002, 0.003", [1000, 2000, 3000]),
        ("Meters", "4e-7, 5e-7, 6e-7", [400, 500, 600]),
        ("Wavenumber", "25000, 20000, 10000", [400, 500, 1000]),
        ("GHz", "299792.458, 29979.2458, 2997.92458", [1e3, 1e4, 1e5]),
        ("Unknown", "0.4, 0.5, 0.45", [400, 500, 450]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_wavelength_units(scan, unit, values, nm):
    cube = io.read_cube(scan(f"Wavelength  Units = {unit}\nwavelength = {{\n{values},\n}}"))
    np.testing.assert_allclose(cube.wavelengths, nm)


def test_a_unit_that_cannot_be_right_is_named(scan):
    with pytest.warns(io.InputWarning, match="taken for 400 to 600 nm"):
        io.read_cube(scan("wavelength units = nm\nwavelength = {0.4, 0.5, 0.6}"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_band_names(scan, encoding):
    cube = io.read_cube(scan("band names = {Grün, Red,\nNIR}", encoding=encoding))
    assert cube.band_names == ("Grün", "Red", "NIR")


@pytest.mark.parametrize(
    ("data", "header"), [("a.raw", "a.hdr"), ("a.bil", "a.bil.hdr"), ("a", "a.hdr")]
)
def test_the_data_file_opens_too_even_of_one_line(scan, tmp_path, data, header):
    scan(values=VALUES[:, :1], data=data, header=header)
    np.testing.assert_array_equal(io.read_cube(tmp_path / data).data, VALUES[:, :1])
    with pytest.raises(InputError, match="is an input"):
        io.check_output(tmp_path / header, io.CUBE_SUFFIXES, [str(tmp_path / data)], True)


def test_surplus_bytes_are_named(scan, tmp_path):
    header = scan()
    (tmp_path / "scan.raw").write_bytes(2 * VALUES.tobytes())
    with pytest.warns(io.InputWarning, match="240 bytes.* only 120"):
        np.testing.assert_array_equal(io.read_cube(header).data, VALUES)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("file compression = 1", "compressed"),
        ("file type = ENVI Spectral Library", "spectral library"),
        ("major frame offsets = {8, 0}", "frame offsets"),
        ("bbl = {1, 0}", "2 values under 'bbl' for 3 bands"),
        ("data type = 6", "only real numbers"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(scan, more, cause):
    with pytest.raises(InputError, match=cause):
        io.read_cube(scan(more))


@pytest.mark.parametrize("own", ["scan.raw", "scan.img", None])
@pytest.mark.parametrize("other", ["scan", "scan.dat"])
def test_overwriting_replaces_only_the_headers_own_values(scan, tmp_path, own, other):
    header = scan(data=own or "elsewhere")
    (tmp_path / other).write_text("my notes" * 99)
    for factor in (2, 3):
        io.write_cube(header, Cube(factor * VALUES[1:]))
        np.testing.assert_array_equal(io.read_cube(header).data, factor * VALUES[1:])
    assert (tmp_path / other).read_text() == "my notes" * 99
    assert io.cube_files(header)[1].name == (own or "scan.img")


@pytest.mark.parametrize("header", [None, "an Analyze header"])
def test_somebody_elses_img_file_is_never_replaced(tmp_path, header):
    (tmp_path / "b.img").write_text("mine")
    if header:
        (tmp_path / "b.hdr").write_text(header)
    with pytest.raises(InputError, match=r"b\.img exists"):
        io.write_cube(tmp_path / "b.hdr", Cube(VALUES))
    assert (tmp_path / "b.img").read_text() == "mine"
