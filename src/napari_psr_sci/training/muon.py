"""Muon (Jordan et al. 2024) for the convolutions and Adam for the rest, on float32 copies."""

from __future__ import annotations

import torch
from torch import Tensor, nn

_WEIGHT_DECAY = 0.02
ADAM_GAIN = 1.5
"""Adam's learning rate over `Muon.rate`."""


class Muon:
    """All its state is in flat tensors that keep their addresses, so a CUDA graph can replay it.

    Make it while the network is still in float32. The network may then be cast to any precision.
    """

    def __init__(
        self, network: nn.Module, dtype: torch.dtype, only_adam: bool = False, average: int = 1
    ) -> None:
        """`weights` are a moving average over about `average` steps."""
        self._average = average
        self._network, self._dtype, self._only_adam = network, dtype, only_adam
        self._shapes = {name: each.shape for name, each in network.named_parameters()}
        master = torch.cat([each.detach().flatten() for each in network.parameters()])
        self.gradient = torch.zeros_like(master)
        self.rate = master.new_zeros(())
        self.state = {
            "master": master,
            "momentum": torch.zeros_like(master),
            "power": torch.zeros_like(master),
            "count": master.new_zeros(()),
            "usual_norm": master.new_zeros(()),
        } | ({"average": master.clone()} if average > 1 else {})

    def weights(self) -> dict[str, Tensor]:
        return self._split(self.state.get("average", self.state["master"]))

    def differentiate(self, loss: Tensor) -> None:
        """Add to `gradient`."""
        parts = torch.autograd.grad(loss, list(self._network.parameters()))
        for place, part in zip(self._split(self.gradient).values(), parts, strict=True):
            place.add_(part.nan_to_num(0, 0, 0))

    @torch.no_grad()
    def step(self) -> None:
        master, momentum, power, count, usual = (
            self.state[name] for name in ("master", "momentum", "power", "count", "usual_norm")
        )
        # A batch may not pull much harder than the recent ones did.
        norm = self.gradient.norm()
        allowed = torch.where(usual > 0, torch.minimum(norm, 1.5 * usual), norm)
        count += 1
        usual.lerp_(allowed, (1 / count).clamp(min=0.02))
        gradient = self.gradient * (allowed / (norm + 1e-12))
        momentum.lerp_(gradient, 0.05)
        power.lerp_(gradient.square(), 0.01)
        adam = (
            ADAM_GAIN * momentum / (1 - 0.95**count) / ((power / (1 - 0.99**count)).sqrt() + 1e-8)
        )
        parts = (
            self._split(each).values() for each in (master, gradient.lerp(momentum, 0.95), adam)
        )
        for weights, ahead, update in zip(*parts, strict=True):
            if weights.ndim == 4 and not self._only_adam:
                update = (
                    self._orthogonal(ahead.flatten(1)).view_as(weights) + _WEIGHT_DECAY * weights
                )
            weights.sub_(self.rate * update)
        if self._average > 1:
            self.state["average"].lerp_(master, (1 / count).clamp(min=1 / self._average))
        self.publish()

    @torch.no_grad()
    def publish(self, averaged: bool = False) -> None:
        """Copy the float32 weights into the network."""
        source = self.weights() if averaged else self._split(self.state["master"])
        for live, weights in zip(self._network.parameters(), source.values(), strict=True):
            live.copy_(weights)

    def _orthogonal(self, matrix: Tensor) -> Tensor:
        """Newton-Schulz steps toward the nearest orthogonal matrix, scaled to an RMS of 0.2."""
        tall = matrix.shape[0] > matrix.shape[1]
        x = ((matrix.T if tall else matrix) / (matrix.norm() + 1e-12)).to(self._dtype)
        for _ in range(5):
            gram = x @ x.T
            x = torch.addmm(
                x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
            )
        return (x.T if tall else x).float().contiguous() * 0.2 * max(matrix.shape) ** 0.5

    def _split(self, flat: Tensor) -> dict[str, Tensor]:
        parts = flat.split([shape.numel() for shape in self._shapes.values()])
        return {
            name: part.view(shape)
            for (name, shape), part in zip(self._shapes.items(), parts, strict=True)
        }
