"""What the timing benchmarks share."""

import subprocess
import sys
import timeit
from statistics import median

from qtpy.QtCore import QEventLoop, QTimer


def times(action, repeats):
    """In seconds."""
    return timeit.repeat(action, "gc.enable()", repeat=repeats, number=1)


def seconds(action, repeats=1):
    return median(times(action, repeats))


def command(*words):
    arguments = [sys.executable, "-m", "napari_psr_sci", *map(str, words)]
    return seconds(lambda: subprocess.run(arguments, check=True, capture_output=True))


def wait(busy):
    """Keep the window alive until `busy` gives False."""
    while True:
        loop = QEventLoop()
        QTimer.singleShot(10, loop.quit)
        loop.exec()
        if not busy():
            return


def dock(viewer, name):
    return viewer.window.add_plugin_dock_widget("napari-psr-sci", name)[1]
