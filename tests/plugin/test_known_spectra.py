"""What passes between the Reconstruct and Spectrum widgets: known spectra, and error samples."""

from dataclasses import replace

import numpy as np
import pytest

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.analysis.colour import colour_picture
from napari_psr_sci.core.error_samples import ErrorSamples
from napari_psr_sci.errors import InputError
from napari_psr_sci.plugin.reconstruct import spectra_choice
from napari_psr_sci.plugin.reconstruct.outputs import Outputs

BOX = np.array([[2, 3], [2, 12], [9, 12], [9, 3]])


def test_known_spectra_are_ticked_or_in_a_file_or_profile(
    viewer, dock, wait, files, tmp_path, monkeypatch
):
    viewer.open(files.snapshot, plugin="napari-psr-sci")
    widget, table = dock("Reconstruct"), tmp_path / "dyes.csv"
    menu, widget.settings.quality.value = widget.settings.spectra, "fast"
    table.write_text("nm,blue,red\n400,1,0.1\n700,0.2,1\n")
    menu.value = spectra_choice.TICKED
    widget.run()
    assert widget.runner.message.value.startswith("Tick the known spectra")
    menu.value = None
    assert not widget.runner.message.is_error

    dock("Spectrum").import_spectra(table)
    menu.value = spectra_choice.TICKED
    widget.geometry.wavelengths.value = "450-650"
    widget.run()
    assert wait(widget.runner).startswith("Done")
    known = widget.result.provenance["settings"]["spectra"]
    assert [each["name"] for each in known] == ["blue", "red"]

    monkeypatch.setattr(spectra_choice, "ask_to_open", lambda *_: str(table))
    menu.native.setCurrentIndex(menu.native.count() - 1)
    assert menu.native.currentText() == "dyes.csv"
    widget.save_profile(tmp_path / "rig.psrsci")
    settings = widget.settings.value
    table.unlink()
    menu.value = None
    widget.load_profile(tmp_path / "rig.psrsci")
    assert (menu.native.currentText(), widget.settings.value) == ("the profile's 2", settings)
    widget.settings.value = psr.Settings()
    assert widget.settings.value.spectra is None


@pytest.mark.parametrize("drawn", [True, False])
def test_the_bands_of_best_are_from_samples_if_they_can_be_drawn(
    viewer, dock, wait, result, tmp_path, drawn
):
    errors = np.random.default_rng(0).standard_normal((4, *result.cube.shape)).astype(np.float16)
    samples = ErrorSamples(errors, [1, 2, 3, 4, 5])

    def draw():
        yield psr.Progress(0.0, "Sampling")
        if not drawn:
            raise InputError("No fitted scale.")
        return samples

    best = result.provenance | {"settings": {"quality": "best"}}
    outputs = Outputs(viewer, [viewer.add_image(result.residual)], None)
    picture = colour_picture(result.cube, result.wavelengths)
    outputs.finish(replace(result, provenance=best, sample_errors=draw), picture)
    viewer.add_shapes([BOX])
    widget = dock("Spectrum")
    wait(widget.sampler.runner)
    widget.refresh()
    expected = psr.region_error(
        result.interval, psr.Region(2, 3, 10, 13), samples if drawn else None
    )
    np.testing.assert_allclose(widget.table.traces[0].interval(), expected.spectrum, 1e-5)
    assert widget.message.value == f"Shading: 90% band{' from samples' * drawn}."

    widget.measure.bands.value = "500-520"
    widget.measure.measure_button.native.click()
    assert ("from samples" in wait(widget.measure.runner)) == drawn
    for name, export in (("measured.csv", widget.measure.export), ("spectra.csv", widget.export)):
        export(tmp_path / name)
        header = (tmp_path / name).read_text("utf-8").splitlines()[0]
        assert header.endswith(', from samples (90% band)"') == drawn
    assert len(io.read_spectra(tmp_path / "spectra.csv")) == 1
