import pickle
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from drawn_rig import frames, instrument

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.core.cube import SCENE_SPECTRA
from napari_psr_sci.models import store
from napari_psr_sci.models.builtin.refiner import untrained_refiner
from napari_psr_sci.reconstruction import error_sampling


def test_a_saved_cube_keeps_its_band_and_spectra(result, tmp_path):
    io.write_cube(tmp_path / "cube.ome.tif", result.as_cube())
    back = io.read_cube(tmp_path / "cube.ome.tif")
    np.testing.assert_array_equal(back.interval, result.interval)
    np.testing.assert_array_equal(back.uncertainty, result.uncertainty)
    np.testing.assert_array_equal(back.provenance[SCENE_SPECTRA], result.spectra)
    assert SCENE_SPECTRA not in result.provenance


def test_a_pickled_result_of_a_whole_frame_samples_its_errors(tmp_path, monkeypatch):
    model = replace(store.read_model(None), refiner=untrained_refiner())
    model.refiner.variances = [1, 2, 3, 4, 5]
    store.save_model(model, folder := tmp_path / "narrow", {})
    monkeypatch.setattr(error_sampling, "SAMPLES", 2)
    monkeypatch.setattr(error_sampling, "STEPS", 2)
    options = {"model": folder, "quality": "fast", "region": psr.Region(30, 20, 46, 40)}
    result = psr.reconstruct(frames()["scene"], instrument(), **options)
    stored = pickle.dumps(result)
    assert len(stored) < 2e6
    samples = psr.sample_errors(pickle.loads(stored))
    assert samples.errors.shape == (2, *result.cube.shape)


def test_a_stack_keeps_its_time_unit_and_has_no_error_samples(tmp_path):
    capture = psr.simulate(np.ones((28, 32, 32)))
    metadata = {"axes": "TYX", "finterval": 1.5, "tunit": "min"}
    film = np.stack([capture.snapshot] * 2)
    tifffile.imwrite(tmp_path / "film.tif", film, imagej=True, metadata=metadata)
    result = psr.reconstruct(tmp_path / "film.tif", capture.instrument, quality="fast")
    assert (result.as_cube().time_unit, result.as_cube().times.tolist()) == ("min", [0, 1.5])
    with pytest.raises(psr.InputError, match="not a stack"):
        psr.sample_errors(result)
