import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import napari_psr_sci as psr
from napari_psr_sci.errors import explain
from napari_psr_sci.physics.device import Device
from napari_psr_sci.reconstruction import pipeline, stack, strips


def psnr(cube, truth):
    return psr.compare(cube, truth, peak=1).psnr


def test_the_default_recovers_the_scene_and_explains_the_snapshot(result, capture, scene):
    assert result.cube.dtype == np.float32
    assert psnr(result.cube, scene.data) > 22
    assert psnr(result.cube, scene.data) > psnr(result.prediction, scene.data) - 0.02
    assert not np.array_equal(result.cube, result.prediction)
    again = psr.simulate(result.cube, capture.instrument.mask).snapshot
    np.testing.assert_allclose(again, capture.snapshot, atol=1e-2 * capture.snapshot.max())
    np.testing.assert_allclose(result.residual, capture.snapshot - again, atol=1e-4)
    np.testing.assert_array_equal(result.wavelengths, scene.wavelengths)


def test_the_expected_error_follows_the_true_error(result, scene):
    error = psr.compare(result.cube, scene.data).error
    assert np.corrcoef(error.ravel(), result.uncertainty.ravel())[0, 1] > 0.5


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setattr(Device, "dtype", torch.float32)


def test_the_units_hold_in_this_devices_precision(capture, result):
    scaled = psr.reconstruct(replace(capture, snapshot=capture.snapshot * 4095)).cube / 4095
    assert np.linalg.norm(scaled - result.cube) < 4e-3 * np.linalg.norm(result.cube)


@pytest.mark.usefixtures("float32")
@pytest.mark.parametrize("factor", [4095, 1e-12, 1e20])
def test_the_cube_is_in_the_snapshots_units(capture, factor):
    result = psr.reconstruct(capture)
    scaled = psr.reconstruct(replace(capture, snapshot=capture.snapshot * factor))
    np.testing.assert_allclose(scaled.cube / factor, result.cube, atol=1e-3)
    np.testing.assert_allclose(scaled.uncertainty / factor, result.uncertainty, atol=1e-3)


def test_the_seed_decides_a_sample_but_not_the_default_cube(capture, result):
    np.testing.assert_array_equal(psr.reconstruct(capture, seed=1).cube, result.cube)
    first, again, other = (
        psr.reconstruct(capture, quality="fast", steps=2, seed=seed).cube for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_presets_and_their_overrides(capture, result, scene):
    fast, best = (psr.reconstruct(capture, quality=name) for name in ("fast", "best"))
    assert psnr(fast.cube, scene.data) < psnr(result.cube, scene.data) < psnr(best.cube, scene.data)
    assert (fast.subspace_after, result.spread) == (None, None)
    assert best.spread.min() > 0
    np.testing.assert_array_equal(psr.reconstruct(capture, detail=0).cube, result.prediction)


def test_progress_rises_and_previews_the_cube(capture):
    fractions, shapes = [], set()

    def watch(event):
        fractions.append(event.fraction)
        if event.preview:
            shapes.add(event.preview().data.shape)

    psr.reconstruct(capture, progress=watch)
    assert fractions == sorted(fractions)
    assert 0.9 < fractions[-1] <= 1
    assert shapes == {(28, 96, 96)}


def test_provenance_names_settings_model_and_inputs(result):
    record = json.loads(json.dumps(result.provenance))
    assert (record["settings"]["quality"], record["settings"]["steps"]) == ("balanced", 1)
    assert record["model"]["name"].startswith("builtin")
    assert record["inputs"]["snapshot"]["shape"] == [96, 150]


def test_a_region_is_about_as_good_as_that_part_of_the_whole(scene):
    wide = np.concatenate([scene.data, scene.data[..., ::-1]] * 2, 2)
    capture, box = psr.simulate(wide), np.s_[:, 40:70, 170:215]
    part = psr.reconstruct(capture, region=psr.Region(40, 170, 70, 215))
    assert psnr(part.cube, wide[box]) > psnr(psr.reconstruct(capture).cube[box], wide[box]) - 1.3
    with pytest.raises(psr.InputError, match="outside the scene"):
        psr.reconstruct(capture, region=psr.Region(200, 0, 210, 10))


@pytest.mark.usefixtures("float32")
@pytest.mark.parametrize("on_disk", [False, True])
def test_a_stack_is_calibrated_once(capture, scene, monkeypatch, on_disk):
    monkeypatch.setattr(stack, "_MEMORY_SHARE", 0 if on_disk else 1)
    frames = capture.snapshot * np.array([0.5, 0, 1])[:, None, None]
    mask, messages = np.roll(capture.instrument.mask, 2, 0), []
    result = psr.reconstruct(frames, mask, progress=lambda event: messages.append(event.message))
    assert sum("Aligning" in message for message in messages) == 1
    assert isinstance(result.cube, np.memmap) == on_disk
    assert psnr(result.cube[2], scene.data) > 21
    np.testing.assert_allclose(result.cube[0], result.cube[2] / 2, atol=1e-3)
    assert not result.cube[1].any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"quality": "good"}, "fast, balanced, best"),
        ({"steps": -1}, "steps runs from"),
        ({"noise": float("nan")}, "noise runs from"),
        ({"device": "cuda:7"}, "no device 'cuda:7'"),
        ({"wavelengths": [500, 600]}, "bands"),
        ({"wavelengths": "blue"}, "Cannot read the wavelengths"),
    ],
)
def test_bad_settings_are_named(capture, options, cause):
    with pytest.raises(psr.InputError, match=cause):
        psr.reconstruct(capture, **options)


def test_too_little_memory_is_a_plain_message(capture, monkeypatch):
    monkeypatch.setattr(strips, "_WORK_BYTES", 1e9)
    with pytest.raises(psr.InputError, match="Not enough memory"):
        psr.reconstruct(capture)
    with pytest.raises(RuntimeError) as failure:
        torch.empty(2**60, dtype=torch.uint8)
    assert explain(failure.value).startswith("Out of memory")


def test_a_large_frame_is_previewed_while_its_mask_is_aligned(capture, scene, monkeypatch):
    monkeypatch.setattr(pipeline, "_SKETCHED_PIXELS", range(10**6))
    job = pipeline.run(replace(capture, snapshot=capture.snapshot * 100), psr.Settings())
    event = next(event for event in job if event.preview)
    assert event.message == "Aligning the mask"
    assert psnr(event.preview().data / 100, scene.data) > 17
    job.close()
