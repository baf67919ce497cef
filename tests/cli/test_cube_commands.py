import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from napari_psr_sci import Cube, cli, io

NM = np.arange(400.0, 701, 10)
RAMP = np.broadcast_to(NM[:, None, None], (31, 12, 14)).astype(np.float32)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    io.write_cube("ramp.mat", Cube(RAMP, NM))

    def run(command):
        monkeypatch.setattr(sys, "argv", ["psr-sci", *command.split()])
        with pytest.raises(SystemExit) as end:
            cli.main()
        assert not end.value.code
        return capsys.readouterr()

    return run


def test_convert_resamples(run):
    run("convert ramp.mat -o out.hdr --wavelengths 455-555 --bands 11")
    cube = io.read_cube("out.hdr")
    assert cube.wavelengths.tolist() == list(range(455, 556, 10))
    np.testing.assert_allclose(cube.data[:, 0, 0], cube.wavelengths)


@pytest.mark.parametrize("axis", ["last", "2", "-1"])
def test_convert_takes_the_band_axis_and_labels_a_bare_cube(run, axis):
    np.save("bare.npy", np.moveaxis(RAMP, 0, -1))
    run(f"convert bare.npy -o out.ome.tif --band-axis {axis} --wavelengths 400-700")
    cube = io.read_cube("out.ome.tif")
    np.testing.assert_array_equal(cube.data, RAMP)
    np.testing.assert_array_equal(cube.wavelengths, NM)


def test_convert_writes_a_true_colour_picture(run):
    io.write_cube("red.mat", Cube(RAMP > 600, NM))
    assert not run("convert red.mat -o red.png").err
    red, green, blue = Image.open("red.png").getpixel((0, 0))
    assert red > 200 > 100 > max(green, blue)
    io.write_cube("bare.mat", Cube(RAMP))
    assert "false colour" in run("convert bare.mat -o bare.png").err


def test_a_guess_is_printed_and_gives_way_to_the_users_wavelengths(run):
    savemat("a.mat", {"img": np.zeros((256, 256, 28), "u1")})
    command = [sys.executable, "-m", "napari_psr_sci", "convert", "a.mat", "-o", "b.npy"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert shown.stderr.startswith("Warning: a.mat has no wavelengths.")
    run("convert a.mat -o c.npy --wavelengths 400-670")
    assert not io.read_cube("c.npy").provenance
    assert io.read_cube("c.npy").wavelengths[0] == 400


def test_evaluate_keeps_its_columns_apart_and_skips_missing_frames(run):
    truth = np.stack([1e6 * RAMP / 3] * 2)
    io.write_cube("truth.mat", Cube(truth))
    io.write_cube("cube.mat", Cube(truth * [[[[0.9]]], [[[np.nan]]]]))
    shown = run("evaluate cube.mat truth.mat")
    first, second, mean = (line.split() for line in shown.out.splitlines()[1:4])
    assert (first[4], second[1], mean[1:]) == ("2.333e+08", "nan", first[1:4])
    assert "50% of the values are missing" in shown.err
