from superqt import QCollapsible

from napari_psr_sci.physics import device


def test_the_device_is_explained_once_its_fold_is_opened(dock, qtbot, monkeypatch, real_auto):
    asked = []
    monkeypatch.setattr(device, "present_gpus", lambda: asked.append(1) or [])
    monkeypatch.setattr(device.nvidia, "unseen", lambda: "The card is unused.")
    widget = dock("Reconstruct")
    line = widget.settings.device_line.message
    qtbot.wait(200)
    assert not asked

    [fold] = [f for f in widget.native.findChildren(QCollapsible) if f.isAncestorOf(line.native)]
    fold.expand(animate=False)
    qtbot.wait(50)
    line.native.grab()
    qtbot.waitUntil(lambda: line.value == "Runs on CPU.\nThe card is unused.")
    assert line.is_error
    widget.settings.device.value = "cpu"
    line.native.grab()
    qtbot.waitUntil(lambda: line.value == "Runs on CPU, as chosen.")
