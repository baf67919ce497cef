"""Where the networks run, in what precision, and in what memory layout."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F

from napari_psr_sci.errors import InputError, is_out_of_memory
from napari_psr_sci.physics import nvidia

_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Device:
    torch_device: torch.device
    faults: tuple[str, ...] = ()
    """Why ``auto`` passed over each GPU that it would have preferred, and any cure."""

    @classmethod
    def named(cls, name: str) -> Device:
        """As `find`, with a warning for each GPU that ``auto`` could not use."""
        device = cls.find(name)
        for fault in device.faults:
            warnings.warn(f"Using {device}. {fault}", RuntimeWarning, stacklevel=1)
        return device

    @classmethod
    def find(cls, name: str) -> Device:
        """``auto`` is the first GPU that passes a trial run, and failing that the CPU."""
        wanted = {"cuda": "cuda:0"}.get(name.lower(), name.lower())
        if wanted == "cpu":
            return cls(_CPU)
        gpus = {str(each.torch_device): each for each in map(cls, present_gpus())}
        hidden = [] if gpus or not (why := nvidia.unseen()) else [why]
        if wanted == "auto":
            faults = hidden
            for gpu in gpus.values():
                if not (fault := gpu.fault()):
                    return cls(gpu.torch_device, tuple(faults))
                faults.append(fault)
            return cls(_CPU, tuple(faults))
        if wanted not in gpus:
            absent = (
                f"There is no device {name!r} here. Choose {', '.join(['auto', *gpus, 'cpu'])}."
            )
            raise InputError(" ".join([absent, *hidden]))
        if fault := gpus[wanted].fault():
            raise InputError(fault)
        return gpus[wanted]

    def fault(self) -> str | None:
        """Why a small trial run fails here, if it does."""
        try:
            _trial(self.torch_device, self.dtype)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0].rstrip(". ")
            mendable = self.torch_device.type == "cuda" and not is_out_of_memory(error)
            cure = nvidia.cure() if mendable else ""
            return f"The GPU {self.torch_device} failed a trial run: {cause}. {cure}".strip()
        return None

    @property
    def dtype(self) -> torch.dtype:
        """Of the U-Nets. A CPU gains from bfloat16 only if it has instructions for it."""
        # Older releases of torch cannot say.
        abilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
        if self.torch_device.type == "cpu" and abilities.get("avx512_bf16"):
            return torch.bfloat16
        return torch.float16 if self.torch_device.type == "cuda" else torch.float32

    def explanation(self, name: str) -> str:
        """Why this is the device that `find` gives for a name."""
        if name.lower() != "auto":
            return f"Runs on {self}, as chosen."
        if self.torch_device == _CPU and not self.faults:
            return f"Runs on {self}: torch finds no NVIDIA or Apple GPU."
        return "\n".join([f"Runs on {self}.", *self.faults])

    def __str__(self) -> str:
        if self.torch_device.type == "cuda":
            return f"{torch.cuda.get_device_name(self.torch_device)} (CUDA, half precision)"
        return self.torch_device.type.upper()


def present_gpus() -> list[torch.device]:
    """Those that torch says are available, which does not mean that they work."""
    # With a broken driver, `device_count` may still count the cards.
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    apple = [torch.device("mps")] * torch.backends.mps.is_available()
    return [torch.device("cuda", index) for index in range(count)] + apple


def conv_layout(device: torch.device) -> torch.memory_format:
    """Of convolutions' weights and inputs. Channels-last is the faster on a CPU and on CUDA.

    MPS silently misreads weights that are not contiguous, and slices of channels-last inputs:
    https://github.com/pytorch/pytorch/issues/192212, and 180984.
    """
    return torch.channels_last if device.type in ("cpu", "cuda") else torch.contiguous_format


def planar(images: torch.Tensor) -> torch.Tensor:
    """`contiguous`. From channels-last, a CPU is twice as fast if it first turns each row."""
    if images.is_cpu and not images.is_contiguous():
        images = images.transpose(1, 2).contiguous().transpose(1, 2)
    return images.contiguous()


@cache
def _trial(device: torch.device, dtype: torch.dtype) -> None:
    """A convolution and a matrix product must agree with the CPU's. Only success is cached."""

    def work(image: torch.Tensor) -> torch.Tensor:
        features = F.conv2d(image, image[..., :3, :3].contiguous())
        return (features @ features).float().cpu()

    image = torch.rand(8, 8, 16, 16, generator=torch.Generator().manual_seed(0)) / 4
    if not torch.allclose(work(image.to(device, dtype)), work(image), rtol=0.02):
        raise RuntimeError("its results differ from the CPU's")
