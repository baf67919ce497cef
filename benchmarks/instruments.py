"""Accuracy on other instruments and imperfect captures, with nothing stated.

python benchmarks/instruments.py [alignment] [response] [sensor] [geometry] [captures]
"""

import sys
from functools import cache

import numpy as np
import torch
from scipy import ndimage
from validation import DATA, SCENES, cube, heading, mask, psnr, row

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.calibration.held_out import held_out_error
from napari_psr_sci.models.store import load_model
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import stack

MASK = mask()


def score(name, true_mask=MASK, given_mask=MASK, spoil=lambda y: y, shot=0.0, **stated):
    truth = cube(name)
    snapshot = spoil(psr.simulate(truth, true_mask, shot_noise=shot).snapshot)
    return psnr(psr.reconstruct(snapshot, given_mask, **stated).cube, truth)


@cache
def aligned():
    return np.array([score(name) for name in SCENES])


def change(label, baseline, **case):
    row(label, [score(name, **case) for name in SCENES] - baseline, "+.2f")


def alignment():
    heading("dB against the aligned mask")
    plain = np.array([score(name, calibrate=False, noise=0) for name in SCENES])
    row("aligned, against no calibration", aligned() - plain, "+.2f")
    moves = {
        "(1, -2) px": lambda order: ndimage.shift(MASK, (1, -2), order=0, mode="reflect"),
        "(0.5, 0.5) px": lambda order: ndimage.shift(MASK, (0.5, 0.5), order=order, mode="reflect"),
        "0.4°": lambda order: ndimage.rotate(MASK, 0.4, reshape=False, order=order, mode="reflect"),
    }
    for label, move in moves.items():
        for order in (0,) if label.startswith("(1") else (1, 3):
            how = {0: "", 1: ", bilinear", 3: ", cubic"}[order]
            change(f"file off by {label}{how}", aligned(), given_mask=move(order))
            if order < 3:
                moved = move(order)
                known = [score(name, moved, moved, bands=28) for name in SCENES]
                change(f"camera off by {label}{how}", np.array(known), true_mask=moved)


def response():
    """A file's unit is arbitrary, so each cube is given the brightness of the true one."""

    def scaled(name, file, calibrate):
        truth = cube(name)
        found = psr.reconstruct(psr.simulate(truth, MASK).snapshot, file, calibrate=calibrate).cube
        return psnr(found * truth.mean() / found.mean(), truth)

    heading("dB against a linear mask file")
    files = {"a gamma of 0.6": MASK**0.6, "overexposed 1.5 times": (1.5 * MASK).clip(0, 1)}
    for label, file in files.items():
        for how, calibrate in (("as it is", False), ("corrected", True)):
            row(f"{label}, {how}", [scaled(n, file, calibrate) for n in SCENES] - aligned(), "+.2f")


def sensor():
    heading("dB against stating it, or no fault")
    for level in (0.01, 0.03, 0.1):
        stated = np.array([score(name, shot=level, noise=level) for name in SCENES])
        change(f"{level:.0%} shot noise", stated, shot=level)
    alive = np.random.default_rng(0).random((256, 310)) > 0.01
    change("1% dead pixels", aligned(), spoil=lambda y: y * alive)
    change("black level of 2% of full scale", aligned(), spoil=lambda y: y + 0.02 * y.max())


def geometry():
    heading("dB against 28 bands at step 2")
    large = io.read_instrument(DATA / "captures/tsa/mask.mat").mask
    per_band = np.moveaxis(mask("per_band_512x31")[:256, :256, :28], -1, 0)
    wide = np.pad(MASK, ((0, 0), (0, 54)), "wrap")
    sheared = np.stack([np.roll(wide, 2 * band, 1) for band in range(28)], -1)
    prism = np.cumsum([0, *np.linspace(2.6, 1.4, 27)])
    cases = {
        "32 bands": (MASK, None, {"bands": 32}, {}),
        "26 bands, 350 x 260, step 1, upward": (
            large[150:500, 200:460], None,
            {"bands": 26, "step": 1, "direction": "up"}, {"direction": "up"},
        ),
        "28 bands at step 1": (MASK, None, {"step": 1}, {}),
        "sheared mask, margins not zero": (MASK, sheared, {}, {}),
        "55 bands at step 1": (MASK, None, {"bands": 55, "step": 1}, {}),
        "8 bands at step 4": (MASK, None, {"bands": 8, "step": 4}, {}),
        "64 bands at step 3": (MASK, None, {"bands": 64, "step": 3}, {}),
        "prism with fractional shifts": (MASK, None, {"shifts": prism}, {"shifts": prism}),
        "dual disperser": (per_band, None, {"step": 0}, {}),
    }  # fmt: skip
    for label, (true_mask, given, rig, stated) in cases.items():
        scores = []
        for name in SCENES:
            extra = np.subtract(true_mask.shape[-2:], 256)
            scene = np.pad(cube(name), [(0, 0), *((0, n) for n in extra)], "reflect")
            capture = psr.simulate(scene, true_mask, **rig)
            result = psr.reconstruct(
                capture.snapshot, true_mask if given is None else given, **stated
            )
            scores.append(psnr(result.cube, capture.truth.data))
        row(label, scores - aligned(), "+.2f")


def captures():
    heading("held-out error, %", ("bands", "noise, %", "mask as given", "calibrated"))
    model = load_model(torch.device("cpu"), torch.float32)
    for path in sorted(DATA.glob("captures/*/*.mat")):
        if path.stem != "mask":
            capture = io.read_capture(path)
            given, fitted = (
                finish(stack.calibrate(capture, psr.Settings(calibrate=on))) for on in (False, True)
            )
            errors = [100 * held_out_error(model, p.measurement, p.noise) for p in (given, fitted)]
            row(path.stem, [fitted.geometry.bands, 100 * fitted.noise, *errors], ".3g", mean=False)


if __name__ == "__main__":
    for part in (alignment, response, sensor, geometry, captures):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
