import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from napari_psr_sci.physics.noise import noise_variance
from napari_psr_sci.physics.operator import Cassi

shift_tables = st.lists(st.sampled_from([0, 0.3, 1, 1.75, 2, 4]), min_size=7, max_size=20).map(
    lambda steps: np.cumsum([0, *steps]).round(6).tolist()
)


def random(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).random(shape))


@given(shift_tables, st.integers(1, 9), st.integers(1, 9), st.booleans())
def test_adjoint_by_inner_product(shifts, height, width, per_band):
    operator = Cassi(random(1, len(shifts) if per_band else 1, height, width), shifts)
    cube = random(1, len(shifts), height, width, seed=1)
    snapshot = random(1, height, operator.snapshot_width, seed=2)
    left, right = operator.forward(cube) * snapshot, cube * operator.adjoint(snapshot)
    assert float(left.sum()) == pytest.approx(float(right.sum()), rel=1e-10)


def test_a_point_lands_at_its_shift_and_is_shared_between_columns():
    cube = torch.zeros(1, 3, 1, 2)
    cube[0, 1, 0, 0], cube[0, 2, 0, 1] = 10, 8
    snapshot = Cassi(torch.tensor([[[[0.5, 1.0]]]]), [0, 2, 3.25]).forward(cube)
    assert snapshot.flatten().tolist() == [0, 0, 5, 0, 6, 2]


@pytest.mark.parametrize("step", [2, 1.6])
def test_the_data_step_fits_the_valid_pixels_only(step):
    operator = Cassi(random(1, 1, 6, 30) + 0.2, [step * band for band in range(9)])
    snapshot = operator.forward(random(1, 9, 6, 30, seed=1))
    valid = (random(*snapshot.shape, seed=2) > 0.1).double()
    std = random(1, 9, 6, 30, seed=3) + 0.5
    spoiled = snapshot + 1e3 * (1 - valid)
    cube = std * operator.innovation(spoiled, std, 1e-9, valid)
    assert ((operator.forward(cube) - snapshot) * valid).abs().max() < 1e-2
    assert cube.abs().max() < 10


def test_noise_has_the_stated_level():
    snapshot = random(20, 30)
    level = (noise_variance(snapshot, 0.03).mean() / snapshot.square().mean()).sqrt()
    assert float(level) == pytest.approx(0.03)


@pytest.mark.parametrize("step", [0, 1, 3])
def test_the_sum_in_one_kernel_is_the_sum_band_by_band(step):
    cube = torch.rand(2, 5, 4, 7, generator=torch.Generator().manual_seed(0))
    operator = Cassi(torch.ones(2, 1, 4, 7), [step * band for band in range(5)])
    torch.testing.assert_close(operator._sum_at_once(cube, step), operator.forward(cube))


@given(shift_tables, st.booleans())
def test_the_snapshots_of_single_bands_add_up_to_that_of_the_cube(shifts, per_band):
    operator = Cassi(random(1, len(shifts) if per_band else 1, 3, 5), shifts)
    maps, spectra = random(2, 3, 5, seed=1), random(len(shifts), 2, seed=2)
    cube = torch.einsum("bk,kyx->byx", spectra, maps)
    summed = torch.einsum("bk,bkyx->yx", spectra, operator.band_by_band(maps))
    torch.testing.assert_close(summed, operator.forward(cube[None])[0])
