"""Reconstruct a sample with the copy that is installed in ./site."""

import os
import subprocess

import napari_psr_sci as psr
from napari_psr_sci import io
from napari_psr_sci.datasets.examples import example_path

sample = example_path("chart").resolve()
assert all(os.path.realpath(path).startswith(os.getcwd()) for path in (psr.__file__, sample))
subprocess.run(["site/bin/psr-sci", "reconstruct", sample, "-o", "chart.ome.tif"], check=True)
psnr = psr.compare(io.read_cube("chart.ome.tif").data, io.read_cube(sample).data).psnr
print(f"The installed copy reconstructs the chart sample at {psnr:.1f} dB.")
assert psnr > 25
