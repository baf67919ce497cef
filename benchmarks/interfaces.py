"""Each feature through Python, the command and the widget. It needs a screen.

python benchmarks/interfaces.py
"""

import os
import tempfile
from dataclasses import replace

import napari
import numpy as np
from timing import command, dock, seconds, wait
from validation import heading

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.analysis.colour import colour_picture
from napari_psr_sci.analysis.unmixing import unmix
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.plugin.display import remove


def press(button, runner):
    def action():
        button.native.click()
        wait(lambda: runner.busy)
        assert not runner.message.is_error, runner.message.value

    before = list(viewer.layers)
    took = seconds(action)
    for layer in [layer for layer in viewer.layers if layer not in before]:
        remove(viewer, layer)
    return took


def features(side):
    """Yield each one's name and its three times."""
    scene = synthetic.SCENES["stain"](side, 7)
    capture, painted = psr.simulate(scene), np.zeros((side, side), np.uint8)
    painted[40:70, 40:70] = 1
    io.write_capture("capture.mat", capture)
    io.write_cube("scene.ome.tif", scene)
    np.save("painted.npy", painted)
    for layer in list(viewer.layers):
        remove(viewer, layer)
    truth, *_ = viewer.open("capture.mat", plugin="napari-psr-sci")
    out = "-o", "out.ome.tif", "--overwrite"

    for quality in ("fast", "balanced"):
        reconstruct.settings.quality.value = quality
        yield (
            f"Reconstruct, `{quality}`",
            seconds(lambda quality=quality: psr.reconstruct(capture, quality=quality)),
            command("reconstruct", "capture.mat", "--quality", quality, *out),
            press(reconstruct.run_button, reconstruct.runner),
        )
    yield (
        "Calibrate",
        seconds(lambda: psr.calibrate(capture)),
        command("calibrate", "capture.mat", "-o", "rig.psrsci", "--overwrite"),
        None,
    )
    simulate.cube.value = truth
    yield (
        "Simulate",
        seconds(lambda: psr.simulate(scene)),
        command("simulate", "scene.ome.tif", "-o", "simulated.mat", "--overwrite"),
        press(simulate.run_button, simulate.runner),
    )
    yield (
        "Read and write a cube",
        seconds(lambda: io.write_cube("out.mat", io.read_cube("scene.ome.tif"))),
        command("convert", "scene.ome.tif", "-o", "out.mat", "--overwrite"),
        seconds(
            lambda: viewer.open("scene.ome.tif", plugin="napari-psr-sci")[0].save(
                "out.mat", plugin="napari-psr-sci"
            )
        ),
    )
    spectrum.choice.layer.value = truth
    yield (
        "Compare",
        seconds(lambda: psr.compare(0.9 * scene.data, scene.data)),
        command("evaluate", "out.ome.tif", "scene.ome.tif"),
        press(spectrum.compare.compare_button, spectrum.compare.runner),
    )
    spectrum.fill.painting.value = viewer.add_labels(painted)
    yield (
        "Fill in 900 pixels",
        seconds(lambda: psr.fill(scene, painted)),
        command("fill", "scene.ome.tif", "painted.npy", *out),
        press(spectrum.fill.fill_button, spectrum.fill.runner),
    )
    spectrum.choice.layer.value = truth
    viewer.add_points(np.random.default_rng(0).integers(0, side, (3, 2)), size=3)
    spectrum.refresh()
    spectra = [trace.spectrum for trace in spectrum.table.traces[-3:]]
    yield (
        "Unmix three spectra",
        seconds(lambda: unmix(scene.data, scene.wavelengths, spectra)),
        None,
        press(spectrum.unmix.unmix_button, spectrum.unmix.runner),
    )
    yield (
        "True colour",
        seconds(lambda: colour_picture(scene.data, scene.wavelengths)),
        None,
        press(spectrum.views.show_button, spectrum.views.runner),
    )
    lapse = replace(capture, snapshot=np.stack([capture.snapshot] * 3), truth=None)
    io.write_capture("lapse.mat", lapse)
    for layer in list(viewer.layers):
        remove(viewer, layer)
    viewer.open("lapse.mat", plugin="napari-psr-sci")
    reconstruct.settings.quality.value = "fast"
    yield (
        "A time-lapse of three frames, `fast`",
        seconds(lambda: psr.reconstruct(lapse, quality="fast")),
        command("reconstruct", "lapse.mat", "--quality", "fast", *out),
        press(reconstruct.run_button, reconstruct.runner),
    )


viewer = napari.Viewer()
reconstruct, simulate, spectrum = (dock(viewer, n) for n in ("Reconstruct", "Simulate", "Spectrum"))
psr.fill(psr.reconstruct(psr.simulate(synthetic.colour_chart(64))).cube, np.eye(64))
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    small, large = (list(features(side)) for side in (200, 900))
heading("Seconds, at 200 / 900 pixels a side", ("Python", "Command", "Widget"))
for (name, *first), (_, *second) in zip(small, large, strict=True):
    cells = [f"{a:.2f} / {b:.2f}" if a else "" for a, b in zip(first, second, strict=True)]
    print(f"| {name} | {' | '.join(cells)} |")
