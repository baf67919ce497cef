import csv
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_psr_sci import Cube, InputError, analysis, io
from napari_psr_sci.analysis.regions import Outline

RNG = np.random.default_rng(0)
NM = np.linspace(450, 650, 9)
DATA, INTERVAL = RNG.random((2, 2, 9, 12, 14), np.float32)
FILM = Cube(DATA, NM, (0.2, 0.3), {"quantity": "reflectance"}, 2.0, None, INTERVAL, INTERVAL[:, 0])
CUBE = FILM.frames()[0]
DYES = [analysis.Spectrum(name, NM, RNG.random(9)) for name in ("<a> & b", "=c")]
SUFFIXES = ".ome.tif", ".mat", ".npy", ".hdr"


def shape(number, kind, vertices):
    outline = Outline(kind, np.array(vertices, float))
    pixels = outline.pixels((12, 14))
    return analysis.Roi(f"<{kind} µ>", (12, 14), pixels, (1, 0.5, 0), "drawn", number, outline)


REGIONS = [
    shape(1, "ellipse", [[2, 2], [2, 8], [8, 8], [8, 2]]),
    shape(2, "polygon", [[0, 0], [0, 13], [11, 6.5]]),
    *analysis.label_regions(np.eye(12, 14, dtype=int) * 70_000, "painted"),
]


@pytest.mark.parametrize(
    ("cube", "suffix"), [*((CUBE, s) for s in SUFFIXES), *((FILM, s) for s in SUFFIXES[:3])]
)
def test_a_cube_keeps_its_errors_until_it_is_replaced(tmp_path, cube, suffix):
    io.write_cube(path := tmp_path / f"a{suffix}", cube)
    back = io.read_cube(path)
    for name in ("data", "interval", "uncertainty"):
        np.testing.assert_array_equal(getattr(back, name), getattr(cube, name), strict=True)
    assert back.quantity == "reflectance"
    io.write_cube(path, Cube(cube.data))
    assert io.read_cube(path).errors() == {}
    assert sorted(tmp_path.iterdir()) == sorted(io.cube_files(path))


def test_other_programs_read_the_cube_first(tmp_path):
    for name in ("a.ome.tif", "a.npy"):
        io.write_cube(tmp_path / name, CUBE)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), CUBE.data)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.ome.tif"), CUBE.data)
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as file:
        assert [each.name for each in file.series] == ["reflectance", "90% band", "expected error"]


@pytest.mark.parametrize("suffix", [".ome.tif", ".mat", ".hdr"])
def test_cubes_of_release_0_2_open_whole(suffix):
    cube = io.read_cube(Path(__file__).parents[1] / f"data/cubes-0.2/cube{suffix}")
    np.testing.assert_array_equal(cube.data, np.arange(8 * 6 * 7).reshape(8, 6, 7))
    assert (cube.wavelengths[-1], cube.provenance) == (520, {"warnings": ["The mask repeats."]})
    assert cube.pixel_size == pytest.approx((0.2, 0.3))
    assert cube.errors() == {}


def test_work_comes_back_with_overlapping_regions_whole(tmp_path):
    maps = analysis.abundance_maps(CUBE, DYES)
    io.write_work(tmp_path / "a.ome.tif", io.Work(CUBE, REGIONS, DYES, maps))
    back = io.read_work(tmp_path / "a.ome.tif")
    for saved, found in zip(REGIONS, back.regions, strict=True):
        assert (found.name, found.colour, found.group) == (saved.name, saved.colour, saved.group)
        np.testing.assert_array_equal(found.pixels, saved.pixels)
    assert [each.name for each in back.references] == ["<a> & b", "=c"]
    assert back.abundances.band_names == ("<a> & b", "=c", "residual")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.abundances.ome.tif"), maps.data)
    assert tifffile.imread(tmp_path / "a.regions.ome.tif")[1, 3, 3] == 70_000
    assert io.cubes_in(tmp_path) == [tmp_path / "a.ome.tif"]


def test_work_on_another_cube_is_left_out_and_others_files_are_spared(tmp_path):
    io.write_work(
        tmp_path / "a.mat", io.Work(CUBE, REGIONS, (), analysis.abundance_maps(CUBE, DYES))
    )
    io.write_cube(tmp_path / "a.mat", FILM.frames()[1])
    back = io.read_work(tmp_path / "a.mat")
    assert (back.abundances, len(back.regions)) == (None, 3)
    assert back.warnings == ["a.abundances.ome.tif was made for another cube, and is left out."]
    with pytest.raises(InputError, match="belongs to other work"):
        io.write_work(tmp_path / "a.npy", io.Work(CUBE))


def test_a_files_unit_of_time_is_kept(tmp_path):
    timing = {"axes": "TCYX", "finterval": 1.5, "tunit": "min"}
    tifffile.imwrite(tmp_path / "a.tif", DATA, imagej=True, metadata=timing)
    io.write_cube(tmp_path / "b.ome.tif", io.read_cube(tmp_path / "a.tif"))
    back = io.read_cube(tmp_path / "b.ome.tif")
    assert (back.time_step, back.times.tolist(), back.time_unit) == (90, [0, 1.5], "min")


def test_a_time_lapses_table_has_frames_and_bands(tmp_path):
    spectra = analysis.region_spectra(FILM, REGIONS[:1])
    io.write_spectra(tmp_path / "a.csv", [*spectra, DYES[1]])
    header, *rows = csv.reader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    names = ["<ellipse µ>" + ending for ending in ("", " (sd)", " (90% band)")]
    assert header == ["frame", "time (s)", "wavelength (nm)", *names, "'=c"]
    last = [1, 2, 650, *(getattr(spectra[1], p)[-1] for p in ("values", "spread", "interval"))]
    assert list(map(float, rows[-1])) == [*last, DYES[1].values[-1]]


def test_an_exported_table_is_read_without_its_bands(tmp_path):
    (tmp_path / "b.csv").write_text("NM,A,A (SD),A (90% BAND)\n450,1,2,3\n460,4,5,6\n")
    assert [each.values.tolist() for each in io.read_spectra(tmp_path / "b.csv")] == [[1, 4]]
    io.write_spectra(tmp_path / "a.csv", analysis.region_spectra(CUBE, REGIONS))
    assert [each.name for each in io.read_spectra(tmp_path / "a.csv")] == [r.name for r in REGIONS]


@pytest.mark.parametrize(
    ("shown", "labels"),
    [
        (lambda rois: analysis.region_spectra(CUBE, rois), ["wavelength (nm)", "reflectance"]),
        (lambda rois: analysis.measure(FILM, rois, "500"), ["time (s)", "reflectance at 500 nm"]),
        (lambda rois: analysis.measure(CUBE, rois, "500/600"), ["ratio 500 nm / 600 nm"]),
    ],
)
def test_a_figure_labels_its_axes_and_keeps_names_as_text(tmp_path, shown, labels):
    io.write_figure(tmp_path / "a.svg", shown([replace(REGIONS[0], name="_$a^$ <b>")]))
    texts = [each.text for each in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text")]
    assert {*labels, "_$a^$ <b>", "90% band"} <= set(texts)


def test_figures_are_on_white(tmp_path):
    for suffix in (".png", ".pdf"):
        io.write_figure(tmp_path / f"a{suffix}", DYES)
    assert np.median(Image.open(tmp_path / "a.png")) == 255
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
