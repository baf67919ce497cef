"""Make the pictures of the calibration tutorial. It needs a screen of 1400 x 1000 or more.

python docs/calibrating_pictures.py
"""

from screenshots import mark, new_viewer, press, settle, shoot

from napari_psr_sci.plugin.docking import PLUGIN, spectrum_widget

PATCHES = {"blue": (96, 68), "olive": (96, 228), "red": (138, 68), "grey": (222, 68)}
"""(y, x) in the chart."""

viewer = new_viewer(920)
viewer.open_sample(PLUGIN, "rig")
dock, calibrate = viewer.window.add_plugin_dock_widget(PLUGIN, "Calibrate")
press(calibrate.run_button, calibrate.runner)
viewer.fit_to_view()
shoot(viewer, "calibrate")

viewer.window.remove_dock_widget(dock)
viewer.window.resize(1400, 800)
reconstruct = viewer.window.add_plugin_dock_widget(PLUGIN, "Reconstruct")[1]
reconstruct.ratio.value = "reflectance"
press(reconstruct.run_button, reconstruct.runner)
settle()
mark(spectrum_widget(viewer), PATCHES, 10)
shoot(viewer, "calibrated-reflectance")
