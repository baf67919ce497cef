import csv

import numpy as np
import pytest

from napari_psr_sci import InputError, io
from napari_psr_sci.analysis.spectra import Spectrum


def read(tmp_path, text):
    (tmp_path / "lamp.csv").write_bytes(text.encode())
    return io.read_spectra(tmp_path / "lamp.csv")


@pytest.mark.parametrize(
    "text",
    [
        "nm,dye\n450.5,0.25\n500,1\n550,0.5\n",
        "\ufeffnm;dye\r\n450,5;0,25\r\n500;1\r\n550;0,5\r\n;\r\n",
        "Lamp, 3 May\n\nWavelength (µm)\tdye\n0.4505\t0.25\n0.5\t1\n0.55\t0.5",
        'sep=,\n"nm","dye"\n"450,5","0,25"\n"500","1"\n"550","0,5"\n',
        "Wavelength,dye\nnm,counts\n450.5,0.25\n500,1\n550,0.5\n",
        "nm;dye;remark\n450,5;0,25;dim, noisy\n500;1;\n550;0,5;ok\n",
        "nm dye\n550 5E-1\n500 1.0\n450.5 2.5e-1\n",
        ",wavelength,dye\n0,450.5,0.25\n1,500,1\n2,550,0.5\n",
        "nm,dye\n450.5 nm,0.25\n500 nm,1\n550 nm,0.5\nEnd of data\n",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    [spectrum] = read(tmp_path, text)
    assert spectrum.name == "dye"
    assert spectrum.wavelengths.tolist() == [450.5, 500, 550]
    assert spectrum.values.tolist() == [0.25, 1, 0.5]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("nm,a\n450,1\n500,oops\n550,2\n", "Line 3 .* 'oops'"),
        ("wavelength,a\nabout 450,1\n500,2\n550,2\n", "Line 2 .* 'about 450'"),
        ("nm,a\n450,1\n500,2\n450,3\n500,4\n", "repeats its wavelengths"),
        ("energy,a\n1.9,1\n2.2,2\n", "not in a unit"),
        ("time (s),a\n100,1\n200,2\n", "not in a unit"),
        ("Raman shift (cm-1),a\n500,1\n1500,2\n", "laser's line"),
        ("nm,a\n450,5,0,2\n500,5,0,3\n", "commas both"),
        ("n\0m\0,\0", "not UTF-8"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@SUM(A1)", " =a", 'a,"b";=c'])
def test_exported_names_stay_text_and_values_round_trip(tmp_path, name):
    nm, values = np.array([450.5, 500, 550]), np.array([1 / 3, np.nan, 2e-9])
    io.write_spectra(tmp_path / "out.csv", [Spectrum(name, nm, values, values / 10)])
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        header = next(csv.reader(file))
    assert len(header) == 3
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in header)
    [back] = io.read_spectra(tmp_path / "out.csv")
    assert back.name == name
    np.testing.assert_array_equal(back.values, values)


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("energy (eV),a", 2.479684, 3.099605),
        ("Wavelength (Å),a", 5000, 4000),
        ("Wavelength,a\nAngstrom,counts", 5000, 4000),
        ("wavenumber,a", 20000, 25000),
        ("1/cm,a", 20000, 25000),
        ("x [cm⁻¹],a", 20000, 25000),
        ("frequency (THz),a", 599.5849, 749.4811),
    ],
)
def test_other_units_are_converted(tmp_path, header, first, second):
    [spectrum] = read(tmp_path, f"{header}\n{first},1\n{second},2\n")
    np.testing.assert_allclose(spectrum.wavelengths, [400, 500], 1e-6)
    assert spectrum.values.tolist() == [2, 1]


def test_each_spectrum_may_have_its_own_wavelengths(tmp_path):
    text = "Wavelength,ex,Wavelength,em,λ = 488\n450,1,500,5,0.1\n460,2,510,6,0.2\n,,520,7,0.3\n"
    assert [(s.name, s.wavelengths.tolist(), s.values.tolist()) for s in read(tmp_path, text)] == [
        ("ex", [450, 460], [1, 2]),
        ("em", [500, 510, 520], [5, 6, 7]),
        ("λ = 488", [500, 510, 520], [0.1, 0.2, 0.3]),
    ]


def test_a_repeated_wavelength_keeps_both_values(tmp_path):
    nm = np.array([450, 500, 480, 500.0])
    io.write_spectra(tmp_path / "out.csv", [Spectrum("a", nm, np.arange(4.0))])
    [back] = io.read_spectra(tmp_path / "out.csv")
    assert (back.wavelengths.tolist(), back.values.tolist()) == ([450, 480, 500, 500], [0, 2, 1, 3])


def test_wavelengths_may_follow_their_spectra(tmp_path):
    first, second = read(tmp_path, "ex,nm,em,nm\n1,450,5,500\n3,460,7,510\n")
    assert (first.wavelengths[0], second.wavelengths[0]) == (450, 500)


@pytest.mark.parametrize(
    "rows", ['450.5,"3,400"\n"1,050",#DIV/0!\n"1,100",0.125', "450,5;3.400\n1.050;inf\n1.100;0,125"]
)
def test_thousands_and_error_cells(tmp_path, rows):
    [spectrum] = read(tmp_path, rows)
    assert spectrum.wavelengths.tolist() == [450.5, 1050, 1100]
    np.testing.assert_array_equal(spectrum.values, [3400, np.nan, 0.125])
