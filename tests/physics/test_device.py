import subprocess
import sys

import pytest
import torch

import napari_psr_sci as psr
from napari_psr_sci.physics import device, nvidia
from napari_psr_sci.physics.device import Device

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nCompile with..."


@pytest.fixture
def computer(monkeypatch, real_auto):
    """Sets what nvidia-smi prints, what torch was built for, and how each GPU's trial ends."""

    def computer(smi=None, cuda=None, trials=(), mps=False, release="2.12.1"):
        def check_output(*_, **__):
            if not smi:
                raise subprocess.CalledProcessError(9, "nvidia-smi")
            return smi

        def trial(where, _):
            if message := trials[where.index or 0]:
                raise RuntimeError(message)

        nvidia.first_card.cache_clear()
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(nvidia.shutil, "which", lambda _: smi is not None)
        monkeypatch.setattr(nvidia.subprocess, "check_output", check_output)
        monkeypatch.setattr(torch, "__version__", f"{release}+local")
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cuda and trials))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(trials) or int(bool(cuda)))
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "A card")
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.setattr(device, "_trial", trial)

    yield computer
    nvidia.first_card.cache_clear()


@pytest.mark.parametrize(
    ("setup", "chosen"),
    [
        ({}, "cpu"),
        ({"cuda": "13.0"}, "cpu"),
        ({"smi": "RTX 3060, 8.6\n", "cuda": "13.0", "trials": [None]}, "cuda:0"),
        ({"mps": True, "trials": [None]}, "mps"),
    ],
)
def test_a_sound_computer_gets_no_warning(computer, setup, chosen):
    computer(**setup)
    assert str(Device.named("auto").torch_device) == chosen


@pytest.mark.parametrize(
    ("setup", "said"),
    [
        ({"smi": "RTX 3060, 8.6\n"}, r"(?s)RTX 3060 is unused.*torch==2.12.1\+cu126 .*whl/cu126$"),
        ({"smi": "RTX 5070, 12.0\n", "release": "2.6.0"}, r"torch==2.13.0\+cu130"),
        ({"smi": "GTX 680, 3.0\n"}, "too old"),
        ({"smi": "", "cuda": "13.0"}, "update the driver"),
        ({"smi": "RTX 3060, 8.6\n", "cuda": "13.0"}, r"(?s)cannot start.*\+cu126"),
        ({"smi": "RTX 3060, 8.6\n", "cuda": "12.6"}, "Update the NVIDIA driver"),
        ({"smi": "GTX 1060, 6.1\n", "cuda": "13.0", "trials": [NO_KERNEL]}, r"(?s)kernel.*\+cu126"),
        ({"smi": "A100, 8.0\n", "cuda": "13.0", "trials": ["CUDA out of memory."]}, r"memory\.$"),
        ({"mps": True, "trials": ["MPS backend out of memory"]}, "mps failed a trial run"),
    ],
)
def test_auto_says_why_it_uses_the_cpu_and_a_named_gpu_is_refused(computer, setup, said):
    computer(**setup)
    with pytest.warns(RuntimeWarning, match=said):
        assert Device.named("auto").torch_device.type == "cpu"
    with pytest.raises(psr.InputError, match=said):
        Device.named("mps" if "mps" in setup else "cuda")
    assert Device.named("cpu").faults == ()


def test_auto_goes_on_to_a_second_gpu(computer):
    computer("GTX 1060, 6.1\nRTX 3060, 8.6\n", "13.0", [NO_KERNEL, None])
    found = Device.find("auto")
    assert str(found.torch_device) == "cuda:1"
    assert "cuda:0 failed" in found.explanation("auto")


def test_a_card_that_the_user_hid_is_no_fault(computer, monkeypatch):
    computer("RTX 3060, 8.6\n", "13.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert Device.named("auto").faults == ()


def test_the_cure_installs_into_this_python(computer):
    computer("RTX 3060, 8.6\n")
    assert sys.executable in nvidia.cure()


def test_the_trial_allows_half_precision_and_catches_wrong_results(monkeypatch):
    device._trial.__wrapped__(torch.device("cpu"), torch.float16)
    convolve = device.F.conv2d
    monkeypatch.setattr(device.F, "conv2d", lambda x, w: convolve(x, w) * (x.dtype == torch.float))
    with pytest.raises(RuntimeError, match="differ"):
        device._trial.__wrapped__(torch.device("cpu"), torch.float16)


def test_a_reconstruction_survives_a_broken_gpu(computer, capture):
    computer("GTX 1060, 6.1\n", "13.0", [NO_KERNEL])
    with pytest.warns(RuntimeWarning, match="Using CPU"):
        result = psr.reconstruct(capture, quality="fast", calibrate=False)
    assert result.provenance["settings"]["device"] == "CPU"
