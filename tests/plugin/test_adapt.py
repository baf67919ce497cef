import torch

from napari_psr_sci.models import store
from napari_psr_sci.training import adapt


def test_adapt_plots_stops_and_hands_its_model_on(viewer, dock, wait, files, tmp_path, monkeypatch):
    monkeypatch.setattr(adapt, "_RATE", 5e-3)
    torch.manual_seed(0)
    store.save_model(store.untrained([8, 8]), tmp_path / "novice", {})
    viewer.open(files.snapshot, plugin=None)
    reconstruct, widget = dock("Reconstruct"), dock("Adapt to my instrument")
    widget.model.choose(str(tmp_path / "novice"))
    widget.minutes.value, [losses] = 1, widget.plots["loss"].listDataItems()
    losses.sigPlotChanged.connect(
        lambda: (
            losses.xData is not None
            and len(losses.xData) > 20
            and widget.stop_button.native.click()
        )
    )
    widget.run_button.native.click()
    assert "Held-out error" in wait(widget.runner)
    assert 20 < len(losses.xData) < 60

    reconstruct.settings.model.value = str(widget.result.folder.resolve())
    reconstruct.run_button.native.click()
    wait(reconstruct.runner)
    assert reconstruct.result.provenance["model"]["name"] == "adapted-1"
