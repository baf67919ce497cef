import csv
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from napari_psr_sci import Cube, analysis, cli, io

NM = np.linspace(450, 650, 9)
DYES = np.random.default_rng(0).random((2, 9))
LABELS = np.repeat([1, 2], 6)[:, None] * np.ones(14, int)
DATA = np.moveaxis(DYES[LABELS - 1], -1, 0)
CUBE = Cube(DATA, NM, provenance={"warnings": ["The mask repeats."]}, interval=0.1 * DATA)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    io.write_cube("a.ome.tif", CUBE)
    Image.fromarray(LABELS.astype("u1")).save("dye.png")

    def run(command):
        monkeypatch.setattr(sys, "argv", ["psr-sci", *command.split()])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, *capsys.readouterr()

    return run


def test_the_spectra_of_labels_unmix_their_cube(run):
    refusal, _, warnings = run("spectra a.ome.tif dye.png -o dyes.csv --figure svg")
    assert (refusal, warnings) == (0, "Warning: a.ome.tif: The mask repeats.\n")
    assert "dye 2" in Path("dyes.svg").read_text("utf-8")
    run("unmix a.ome.tif dyes.csv -o maps.ome.tif")
    maps = io.read_cube("maps.ome.tif")
    assert maps.band_names == ("dye 1", "dye 2", "residual")
    np.testing.assert_allclose(maps.data[1], LABELS == 2, atol=1e-6)
    assert "exists" in run("unmix a.ome.tif dyes.csv -o maps.ome.tif")[0]
    assert "is an input" in run("unmix a.ome.tif dyes.csv -o a.ome.tif --overwrite")[0]


def test_measures_are_the_librarys_and_use_the_saved_regions(run):
    assert "Give the labels" in run("spectra a.ome.tif -o out.csv")[0]
    io.write_work("a.ome.tif", io.Work(CUBE, analysis.label_regions(LABELS, "=dye")))
    run("spectra a.ome.tif --measure 500/600 -o out.csv")
    header, _, row = csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines())
    [ratio] = analysis.measure(CUBE, LABELS, "500/600")
    assert header == ["frame", "region", ratio.quantity, f"{ratio.quantity} (90% band)"]
    assert row == ["0", "'=dye 2", str(ratio.values[0, 1]), str(ratio.intervals[0, 1])]


def test_a_folder_of_numbered_cubes_is_no_cube_and_outlasts_a_bad_file(run):
    Path("cubes").mkdir()
    for number in range(1, 6):
        io.write_cube(f"cubes/{number}.ome.tif", Cube(number * DATA, NM))
    Path("cubes/0.mat").write_bytes(b"MATLAB")
    refusal, _, errors = run("spectra cubes dye.png -o tables")
    assert refusal == "Error: 1 of the 6 cubes failed."
    assert errors.startswith("0.mat failed")
    np.testing.assert_allclose(io.read_spectra("tables/5.spectra.csv")[1].values, 5 * DYES[1])


def test_a_folder_of_bands_is_one_cube(run):
    Path("bands").mkdir()
    for nm in NM.astype(int):
        Image.new("L", (14, 12), int(nm // 5)).save(f"bands/{nm}nm.png")
    run("spectra bands dye.png -o out.csv")
    np.testing.assert_array_equal(io.read_spectra("out.csv")[0].values, NM // 5)


def test_the_benchmark_gives_each_scenes_figures(run):
    _, table, _ = run("benchmark --size 32 --quality fast --scenes --json out.json")
    [row] = json.loads(Path("out.json").read_text())["rows"]
    assert row["sam"] == pytest.approx(np.mean([each["sam"] for each in row["scenes"]]))
    for line, scene in zip(table.splitlines()[2:], row["scenes"], strict=True):
        assert line.split()[:3] == [scene["scene"], f"{scene['sam']:.2f}", f"{scene['psnr']:.2f}"]
