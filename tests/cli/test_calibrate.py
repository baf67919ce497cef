import sys

import drawn_rig
import pytest

from napari_psr_sci import cli, io

LINES = " ".join(f"--line {nm}=laser_{nm}.tif" for nm in drawn_rig.LINES)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command beside the drawn rig's frames; gives its refusal, or else its output."""
    monkeypatch.chdir(tmp_path)
    drawn_rig.write(tmp_path)

    def run(command):
        monkeypatch.setattr(sys, "argv", ["psr-sci", *command.split()])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code or capsys.readouterr().out

    return run


def test_from_raw_frames_to_reflectance(run):
    assert "A prism's curve" in run(
        f"calibrate {LINES} --white white.tif --dark dark.tif -o r.psrsci"
    )
    run("reconstruct scene.tif --profile r.psrsci --reflectance --quality fast -o cube.ome.tif")
    cube = io.read_cube("cube.ome.tif")
    assert cube.provenance["quantity"] == "reflectance"
    assert cube.data.mean() == pytest.approx(drawn_rig.SCENE.data.mean(), rel=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--line green=laser_532.tif", "as 532=green.tif"),
        ("--line 532=laser_532.tif --line 532=laser_589.tif", "both given as 532"),
        (f"{LINES} --line 700=absent.tif", "absent.tif"),
        (f"{LINES} --step 2", "The lines give the step"),
        ("", "two or more lines"),
    ],
)
def test_a_refusal_writes_no_profile(run, tmp_path, options, message):
    assert message in run(f"calibrate {options} -o r.psrsci")
    assert not (tmp_path / "r.psrsci").exists()
