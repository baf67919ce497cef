from dataclasses import replace

import published
import pytest
import stand_in
from hypothesis import HealthCheck, settings
from validation import DATA

import napari_psr_sci as psr
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.models.paper import importing
from napari_psr_sci.models.trained_mask import TrainedMask
from napari_psr_sci.physics.device import Device
from napari_psr_sci.progress import finish
from napari_psr_sci.reconstruction import memory, pipeline

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _find_device():
    """Makes ``auto`` the CPU, as a GPU's cubes do not repeat exactly. Gives the real `find`."""
    find = Device.find
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Device, "find", lambda name: find("cpu" if name == "auto" else name))
        yield find


@pytest.fixture
def real_auto(_find_device, monkeypatch):
    """Lets ``auto`` look for a GPU."""
    monkeypatch.setattr(Device, "find", _find_device)


@pytest.fixture(autouse=True)
def _private_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("pooch.os_cache", lambda name: folder / name)
    monkeypatch.setattr("platformdirs.user_data_path", lambda name, **_: folder / name)


@pytest.fixture(autouse=True)
def _guest_process():
    """Tests call the command in this process, which it then takes for its own."""
    memory.own_process(False)


@pytest.fixture
def stand_in_gpu(monkeypatch):
    """Makes ``device="stand-in"`` a GPU. The test fails if it is misused, or not used at all."""
    find, device = Device.find, Device(stand_in.DEVICE)
    monkeypatch.setattr(Device, "find", lambda name: device if name == "stand-in" else find(name))
    with stand_in.StandIn().running() as gpu:
        yield gpu
    assert not gpu.faults, "\n".join(sorted(gpu.faults))
    assert gpu.operations


@pytest.fixture(scope="session")
def data():
    """Other people's cubes and captures."""
    if not DATA.is_dir():
        pytest.skip("PSR_SCI_DATA does not name a folder of validation data")
    return DATA


@pytest.fixture(scope="session")
def scene():
    """28 bands of 96 x 96 pixels."""
    return synthetic.colour_chart(96)


@pytest.fixture(scope="session")
def capture(scene):
    return psr.simulate(scene)


@pytest.fixture(scope="session")
def result(capture):
    return psr.reconstruct(capture)


@pytest.fixture(scope="session")
def paper_files(tmp_path_factory):
    published.write(folder := tmp_path_factory.mktemp("published"))
    return folder


@pytest.fixture(scope="session")
def paper_models(paper_files, tmp_path_factory):
    """A small PSR-SCI-T and PSR-SCI-D."""
    folder, mask = tmp_path_factory.mktemp("models"), TrainedMask.benchmark()
    files = {part: paper_files / name for part, name in published.FILES.items()}
    return [
        finish(importing.convert(files | {"predictor": files[design]}, mask, folder / design))
        for design in ("mst", "dauhst")
    ]


@pytest.fixture
def warn(monkeypatch):
    """Takes a function of the capture, whose sentences each calibration adds to its warnings."""

    def warn(sentences):
        def calibrating(capture, *options, **named):
            prepared = yield from calibrate(capture, *options, **named)
            return replace(prepared, warnings=[*prepared.warnings, *sentences(capture)])

        monkeypatch.setattr(pipeline, "calibrate", calibrating)

    calibrate = pipeline.calibrate
    return warn
