"""Where the networks run, and in what precision."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from napari_psr_sci.errors import InputError


@dataclass(frozen=True)
class Device:
    torch_device: torch.device

    @classmethod
    def named(cls, name: str) -> Device:
        """``auto`` is CUDA if there is a GPU, else MPS, else the CPU."""
        present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        present += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
        wanted = {"auto": present[0], "cuda": "cuda:0"}.get(name.lower(), name.lower())
        if wanted not in present:
            raise InputError(
                f"There is no device {name!r} here. Choose auto, {', '.join(present)}."
            )
        return cls(torch.device(wanted))

    @property
    def dtype(self) -> torch.dtype:
        """Of the U-Nets. A CPU gains from bfloat16 only if it has instructions for it."""
        # Older releases of torch cannot say.
        abilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()
        if self.torch_device.type == "cpu" and abilities.get("avx512_bf16"):
            return torch.bfloat16
        return torch.float16 if self.torch_device.type == "cuda" else torch.float32

    def __str__(self) -> str:
        if self.torch_device.type == "cuda":
            return f"{torch.cuda.get_device_name(self.torch_device)} (CUDA, half precision)"
        return self.torch_device.type.upper()
