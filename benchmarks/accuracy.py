"""Accuracy of each preset on the validation cubes: python benchmarks/accuracy.py"""

import numpy as np
from validation import MODEL, SCENES, cube, heading, mask, psnr, row

import napari_psr_sci as psr

CASES = [
    ("balanced", "benchmark_256", 0.0),
    ("balanced", "binary_256", 0.0),
    ("balanced", "benchmark_256", 0.03),
    ("fast", "benchmark_256", 0.0),
    ("fast", "binary_256", 0.0),
    ("fast", "benchmark_256", 0.03),
    ("best", "benchmark_256", 0.0),
]

for quality, mask_name, noise in CASES:
    figures = []
    for truth in map(cube, SCENES):
        snapshot = psr.simulate(truth, mask(mask_name), shot_noise=noise).snapshot
        result = psr.reconstruct(snapshot, mask(mask_name), quality=quality, model=MODEL)
        after = psr.compare(result.cube, truth, peak=1)
        before = psr.compare(result.prediction, truth, peak=1)
        covered = 100 * np.mean(np.abs(result.cube - truth) <= result.interval)
        gains = after.psnr - psnr(result.prediction, truth), after.ssim - before.ssim
        figures.append((after.psnr, after.ssim, *gains, covered))
    heading(f"{quality}, {mask_name}, {noise:.0%} noise")
    labels = "PSNR", "SSIM", "PSNR over the prediction", "SSIM over the prediction", "in 90% band"
    forms = ".2f", ".3f", "+.3f", "+.4f", ".1f"
    for label, values, form in zip(labels, zip(*figures, strict=True), forms, strict=True):
        row(label, values, form)
