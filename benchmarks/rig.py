"""Calibration from raw frames, and the fixed pattern of real rigs.

python benchmarks/rig.py [wavelengths] [lines] [reflectance] [seconds] [pattern]
"""

import sys
import time

import numpy as np
from scipy import ndimage
from scipy.interpolate import interp1d
from validation import CAVE, DATA, MODEL, cube, heading, psnr, row

import napari_psr_sci as psr
from napari_psr_sci.datasets.rig import DrawnRig
from napari_psr_sci.datasets.synthetic import colour_chart

LINES = 473, 532, 589, 633
NM = colour_chart(32).wavelengths


def calibrate(frames, lines=LINES):
    given = {nm: frames[f"laser_{nm}"] for nm in lines}
    return psr.calibrate(lines=given, white=frames["white"], dark=frames["dark"])


def wavelengths():
    rigs = {
        "prism": DrawnRig(),
        "grating": DrawnRig(disperser="grating"),
        "1° tilt, 15% speckle": DrawnRig(tilt=1, speckle=0.15),
    }
    heading("Largest wavelength error (nm)", rigs)
    recorded = {rig: rig.record(colour_chart()) for rig in rigs.values()}
    nm = np.linspace(380, 800, 2000)
    for lines in (LINES, (473, 532, 633), (473, 633)):
        errors = []
        for rig, frames in recorded.items():
            found = calibrate(frames, lines)
            shifts = found.crop.corner[1] - rig.margins[1][0] + np.array(found.shifts)
            true = np.interp(shifts, rig.shifts(nm, NM[0], NM[-1]), nm)
            errors.append(np.abs(found.wavelengths - true).max())
        row(f"{len(lines)} lines", errors, ".1f", mean=False)


def lines():
    heading("A line that was left out (nm)", [*map(str, LINES)])
    frames, misses = DrawnRig().record(colour_chart(128)), []
    for nm in LINES:
        found = calibrate(frames, set(LINES) - {nm})
        result = psr.reconstruct(frames[f"laser_{nm}"], found, model=MODEL)
        peak = result.cube.mean((1, 2)).argmax()
        misses.append((abs(result.wavelengths[peak] - nm), np.gradient(result.wavelengths)[peak]))
    row("its brightest band is off by", [miss for miss, _ in misses], ".1f", mean=False)
    row("half a band", [width / 2 for _, width in misses], ".1f", mean=False)


def reflectance():
    heading("Reflectance from raw frames (dB)", (*CAVE, "mean"))
    for tilt in (0, 0.5):
        scores = []
        for name in CAVE:
            truth = 0.9 * cube(name)
            frames = DrawnRig(tilt=tilt).record(psr.Cube(truth, NM))
            rig = calibrate(frames)
            result = psr.reconstruct(frames["scene"], rig, reflectance=True, model=MODEL)
            between = interp1d(NM, truth, axis=0, fill_value="extrapolate")
            scores.append(psnr(result.cube, between(result.wavelengths)))
        row(f"tilt of {tilt}°", scores, ".1f")


def seconds():
    heading("Calibrating 2048 x 1088 frames", ("seconds", "CPU seconds"))
    for side in (256, 1024):
        across, along = (1088 - side) // 2, (2048 - 54 - side) // 2
        scene = psr.Cube(np.ones((2, side, side)), NM[[0, -1]])
        frames = DrawnRig(margins=((across, across), (along, along))).record(scene)
        began = np.array([time.perf_counter(), time.process_time()])
        calibrate(frames)
        spent = [time.perf_counter(), time.process_time()] - began
        row(f"a mask of {side} x {side}", spent, ".1f", mean=False)


def pattern():
    smem = DATA / "captures" / "smem"
    others = [smem / "fern_root.mat", smem / "blood_sample1.mat"]
    heading("The endomicroscope's resolution target", ("blank glass", "bar contrast"))
    for label, rig in (("its mask", None), ("a profile of the other two", psr.calibrate(others))):
        grey = psr.reconstruct(smem / "resolution_target.mat", rig, model=MODEL).cube.sum(0)
        variation = (grey / ndimage.gaussian_filter(grey, 6))[390:466, 80:260].std()
        bars = grey[225:305, 432:472].mean(1)
        row(label, [variation, np.ptp(bars) / (bars.max() + bars.min())], ".3f", mean=False)
    tsa = psr.calibrate(sorted((DATA / "captures" / "tsa").glob("scene*.mat")))
    print(f"\nThe TSA camera's pattern is kept: {tsa.calibration.fixed_pattern}")


if __name__ == "__main__":
    for part in (wavelengths, lines, reflectance, seconds, pattern):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
