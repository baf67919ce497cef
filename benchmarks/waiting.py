"""How long a user waits, with the real 660 x 660 toys capture. It needs a screen.

python benchmarks/waiting.py
"""

import sys
import tempfile

import napari
import numpy as np
from timing import command, dock, seconds, wait
from validation import DATA, heading, row

import napari_psr_sci as psr

FILE = DATA / "captures" / "tsa" / "scene1.mat"


def note(label, value):
    row(label, [value], mean=False)


def first_preview():
    count = len(viewer.layers)
    widget.run_button.native.click()
    wait(lambda: len(viewer.layers) == count)


viewer = napari.Viewer()
wait(lambda: False)
heading("Wait", ("Seconds",))
note("`psr-sci --help`", command("--help"))
note("napari's own first image, from an array", seconds(lambda: viewer.add_image(np.eye(660))))
note("Opening the first `.mat` file", seconds(lambda: viewer.open(FILE, plugin="napari-psr-sci")))
for name in ("Spectrum", "Simulate", "Adapt to my instrument", "Reconstruct"):
    assert "torch" not in sys.modules
    note(f"Opening the {name} widget", seconds(lambda name=name: dock(viewer, name)))

rig = psr.reconstruct(FILE).instrument
known = seconds(lambda: psr.reconstruct(FILE, rig, calibrate=False), 3)
note("The default preset, calibration known", known)
note("The same, with self-calibration", seconds(lambda: psr.reconstruct(FILE), 3))
widget = dock(viewer, "Reconstruct")
note("First preview in the widget, with self-calibration", first := seconds(first_preview))
note("The widget's whole run", first + seconds(lambda: wait(lambda: widget.runner.busy)))
with tempfile.TemporaryDirectory() as folder:
    took = command("reconstruct", FILE, "-o", f"{folder}/cube.ome.tif")
note("`psr-sci reconstruct`, from file to file", took)
