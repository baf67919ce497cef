"""Muon (Jordan et al. 2024) for the convolutions and Adam for the rest, on float32 copies.

`torch.optim.Muon` does not serve: it needs torch 2.9, reads its rate on the host, which a CUDA
graph forbids, and always works in bfloat16, which most CPUs only emulate.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn

_WEIGHT_DECAY = 0.02
_MOMENTUM = 0.95
ADAM_GAIN = 1.5
"""Adam's learning rate over `Optimiser.rate`."""


class Optimiser:
    """All its state is in flat tensors that keep their addresses, so a CUDA graph can replay it.

    Make it while the network is still in float32. The network may then be cast to any precision.
    """

    def __init__(
        self, network: nn.Module, dtype: torch.dtype, only_adam: bool = False, average: int = 1
    ) -> None:
        """`dtype` is of Muon's own work. `weights` are a moving average over `average` steps."""
        self._network, self._dtype, self._average = network, dtype, average
        named = dict(network.named_parameters())
        kernels = [name for name in named if named[name].ndim == 4 and not only_adam]
        kernels.sort(key=lambda name: named[name].shape)
        self._kernels = Counter(named[name].shape for name in kernels)
        """How many there are of each shape. They lie together, and are stepped together."""
        self._shapes = {name: named[name].shape for name in [*kernels, *named]}
        master = torch.cat([named[name].detach().flatten() for name in self._shapes])
        self.gradient, self.rate = torch.zeros_like(master), master.new_zeros(())

        cut = sum(named[name].numel() for name in kernels)
        rest, self._adam_rate = master[cut:], master.new_zeros(())
        rest.grad = self.gradient[cut:]
        self._adam = torch.optim.Adam(
            [rest], self._adam_rate, (_MOMENTUM, 0.99), foreach=False, capturable=master.is_cuda
        )
        # Adam would make its state only at the first step, too late to load a checkpoint into.
        self._adam.state[rest] = {
            "step": torch.zeros((), device=master.device if master.is_cuda else None),
            "exp_avg": torch.zeros_like(rest),
            "exp_avg_sq": torch.zeros_like(rest),
        }
        self.state: dict[str, Tensor] = self._adam.state[rest] | {
            "master": master,
            "momentum": master.new_zeros(cut),
            "count": master.new_zeros(()),
            "usual_norm": master.new_zeros(()),
        }
        if average > 1:
            self.state["average"] = master.clone()

    def weights(self) -> dict[str, Tensor]:
        return self._split(self.state.get("average", self.state["master"]))

    def load(self, state: Mapping[str, Tensor]) -> None:
        for key, tensor in state.items():
            self.state[key].copy_(tensor)
        self._set_network(self._split(self.state["master"]))

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Meanwhile the network has the averaged `weights`, and takes no gradient."""
        self._set_network(self.weights())
        # Compiling once more, without gradients, would take longer than all validation does.
        with torch.no_grad(), torch.compiler.set_stance("force_eager"):
            yield
        self._set_network(self._split(self.state["master"]))

    def backward(self, loss: Tensor) -> None:
        """Add to `gradient`."""
        live = dict(self._network.named_parameters())
        parts = torch.autograd.grad(loss, [live[name] for name in self._shapes])
        self.gradient += torch.cat([part.flatten() for part in parts]).nan_to_num_(0, 0, 0)

    @torch.no_grad()
    def step(self) -> None:
        master, count, usual = (self.state[name] for name in ("master", "count", "usual_norm"))
        # A batch may not pull much harder than the recent ones did.
        norm = self.gradient.norm()
        allowed = torch.where(usual > 0, torch.minimum(norm, 1.5 * usual), norm)
        count += 1
        usual.lerp_(allowed, (1 / count).clamp(min=0.02))
        self.gradient *= allowed / (norm + 1e-12)

        self._adam_rate.copy_(ADAM_GAIN * self.rate)
        self._adam.step()
        momentum = self.state["momentum"]
        gradient = self.gradient[: len(momentum)]
        nesterov = gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM)
        sizes = [count * shape.numel() for shape, count in self._kernels.items()]
        for (shape, alike), kernels, direction in zip(
            self._kernels.items(),
            master[: len(momentum)].split(sizes),
            nesterov.split(sizes),
            strict=True,
        ):
            update = self._orthogonal(direction.view(alike, shape[0], -1)).flatten()
            kernels.sub_(self.rate * (update + _WEIGHT_DECAY * kernels))
        if self._average > 1:
            self.state["average"].lerp_(master, (1 / count).clamp(min=1 / self._average))
        self._set_network(self._split(master))

    @torch.no_grad()
    def _set_network(self, weights: Mapping[str, Tensor]) -> None:
        for name, live in self._network.named_parameters():
            live.copy_(weights[name])

    def _orthogonal(self, matrices: Tensor) -> Tensor:
        """Newton-Schulz steps toward the nearest orthogonal matrices, scaled to an RMS of 0.2."""
        _, rows, columns = matrices.shape
        x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(self._dtype)
        x = x.mT if rows > columns else x
        for _ in range(5):
            gram = x @ x.mT
            x = torch.baddbmm(
                x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
            )
        return (x.mT if rows > columns else x).float() * 0.2 * max(rows, columns) ** 0.5

    def _split(self, flat: Tensor) -> dict[str, Tensor]:
        parts = flat.split([shape.numel() for shape in self._shapes.values()])
        return {
            name: part.view(shape)
            for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }
