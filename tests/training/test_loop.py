import pytest
import torch

from napari_psr_sci.training.loop import Clock, optimise
from napari_psr_sci.training.optimiser import Optimiser


def line():
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    return network


def test_a_step_follows_the_mean_gradient_of_its_batches():
    network = line()
    optimiser = Optimiser(network, torch.float32)
    losses = [lambda slope=slope: slope * (network.weight.sum() + 1) for slope in (1, 2, 6)]
    steps = optimise(optimiser, losses, 0.0, Clock(1e6), accumulate=2)
    assert (next(steps), float(optimiser.gradient)) == (1.5, 1.5)
    assert [next(steps), next(steps)] == [3.5, 4]


def test_the_kept_weights_are_an_average_that_training_does_not_follow():
    network = line()
    optimiser, path = Optimiser(network, torch.float32, average=4), []
    for _ in zip(
        range(5), optimise(optimiser, [network.weight.sum], 0.1, Clock(1e6, 1e5)), strict=False
    ):
        path.append(network.weight.item())
    assert path == pytest.approx([-0.15 * n for n in range(1, 6)])
    expected = 0.75 * sum(path[:4]) / 4 + 0.25 * path[4]
    assert optimiser.weights()["weight"].item() == pytest.approx(expected)
