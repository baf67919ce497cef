import json
from dataclasses import asdict

import numpy as np
import pytest

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import pipeline
from napari_psr_sci.reconstruction.known_spectra import at_bands, with_spectra_read

NM, FINE = np.linspace(450, 650, 28), np.arange(400.0, 701)
MAPS = synthetic.colour_chart(96).data[[2, 25], :48]


def peak(centre, width=14, nm=FINE):
    return Spectrum(f"at {centre}", nm, np.exp(-0.5 * ((nm - centre) / width) ** 2))


def run(cube, spectra, noise=0.0):
    capture = psr.simulate(psr.Cube(cube.astype(np.float32), NM), shot_noise=noise)
    settings = psr.Settings("fast", noise=noise, calibrate=False, spectra=spectra)
    result = finish(pipeline.run(capture, settings))
    return np.linalg.norm(result.cube - cube), " ".join(result.report), result


def test_the_right_dyes_help_and_wrong_ones_are_not_used(tmp_path):
    dyes = [peak(500), peak(590)]
    cube = np.tensordot([each.at(NM, 28) for each in dyes], MAPS, (0, 0))
    io.write_spectra(tmp_path / "dyes.csv", dyes)
    plain, _, _ = run(cube, None, 0.05)
    right, report, result = run(cube, tmp_path / "dyes.csv", 0.05)
    assert right < plain
    assert "is a mix of the known spectra" in report
    assert result.spectra.shape[1] == 28
    assert json.dumps(result.provenance["settings"]["spectra"]).count("at 5") == 2
    wrong, report, _ = run(cube, [peak(470), peak(550)], 0.05)
    assert wrong == pytest.approx(plain)
    assert "were not used" in report


def test_a_known_lamp_gives_its_spikes():
    lamp = Spectrum("tube", FINE, 0.3 + peak(545, 5).values + peak(612, 5).values)
    cube = synthetic.colour_chart(96).data[:, :48] * lamp.at(NM, 28)[:, None, None]
    error, report, _ = run(cube, [lamp])
    assert "peaks are those of a known spectrum" in report
    assert error < 1.03 * run(cube, None)[0]


def test_a_spectrum_that_fades_is_dark_beyond_its_ends():
    short = peak(520, nm=np.arange(480.0, 561))
    ours, whole = at_bands(
        psr.Settings(spectra=[short, peak(520), peak(900, 5, FINE + 350)]), NM, 28
    )
    np.testing.assert_allclose(ours, whole, atol=0.02)
    assert not ours[NM > 565].any()


def test_a_profile_keeps_the_spectra(tmp_path):
    io.write_spectra(tmp_path / "dye.csv", [peak(500)])
    settings = with_spectra_read(psr.Settings(spectra=tmp_path / "dye.csv"))
    io.write_profile(tmp_path / "rig.psrsci", psr.Instrument(np.eye(64), step=2), settings)
    assert (
        io.read_profile(tmp_path / "rig.psrsci")[1] == settings == psr.Settings(**asdict(settings))
    )


@pytest.mark.parametrize(
    ("spectra", "wavelengths", "message"),
    [
        ([peak(500)], None, "give the capture's wavelengths"),
        ([peak(500, nm=np.arange(480.0, 505))], NM, "does not fade"),
        ([peak(900, 5, FINE + 350)], NM, "any light"),
        ([Spectrum("few", None, np.ones(5))], NM, "5 values"),
        ([Spectrum("dark", NM, np.nan * NM)], NM, "no value above zero"),
        ([Spectrum("ragged", NM, np.ones(5))], NM, "one value for each"),
        (np.ones((2, 28)), NM, "a CSV file"),
        ([peak(500)] * 17, NM, "at most 16"),
    ],
)
def test_spectra_that_cannot_be_used_are_refused(spectra, wavelengths, message):
    with pytest.raises(psr.InputError, match=message):
        at_bands(psr.Settings(spectra=spectra), wavelengths, 28)
