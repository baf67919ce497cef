"""What the timing benchmarks share."""

import subprocess
import sys
import time

from qtpy.QtCore import QEventLoop, QTimer


def seconds(action, repeats=1):
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return sorted(times)[repeats // 2]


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
