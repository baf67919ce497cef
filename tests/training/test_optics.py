import numpy as np
import pytest
import torch
from scipy import stats

from napari_psr_sci.physics.operator import Cassi
from napari_psr_sci.training import optics
from napari_psr_sci.training.config import Rig


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("rig", [Rig(), Rig(step=1), Rig(16, 4), Rig(curve=0.4)])
def test_a_band_is_spread_about_its_own_shift_and_keeps_its_light(rig):
    cube = torch.zeros(1, rig.bands, 1, 32)
    cube[0, 9, 0, 10] = 1
    mask = torch.ones(1, 1, 1, 32)
    spread = optics.disperse(cube.repeat_interleave(optics.SUB_BANDS, 1), mask, rig.shifts)
    assert spread.shape == Cassi(mask, rig.shifts).forward(cube).shape
    assert spread.sum() == pytest.approx(1)
    assert (spread * torch.arange(spread.shape[-1])).sum() == pytest.approx(10 + rig.shifts[9])
    assert spread.count_nonzero() >= 3


def test_a_line_between_two_band_centres_lands_between_them():
    spectra = torch.zeros(1, 8 * optics.SUB_BANDS, 1, 16)
    spectra[0, 3 * optics.SUB_BANDS, 0, 0] = 1
    assert optics.disperse(spectra, torch.ones(1, 1, 1, 16), Rig(8, 3).shifts).argmax() == 8


def test_a_prism_keeps_the_span_and_shortens_its_steps():
    shifts = Rig(curve=0.4).shifts
    assert shifts[-1] == 54
    assert np.diff(shifts)[[0, -1]] == pytest.approx([2.8, 1.2], abs=0.04)


@pytest.mark.parametrize("mean", [0, 0.3, 3, 9.9, 200])
def test_photon_counts_are_poisson(mean):
    counts = optics.count_photons(torch.full((20000,), float(mean)))
    assert counts.mean() == pytest.approx(mean, rel=0.04)
    assert counts.var() == pytest.approx(mean, rel=0.06)
    assert (counts == 0).float().mean() == pytest.approx(stats.poisson.pmf(0, mean), abs=0.01)


def test_fibre_cores_have_the_stated_pitch():
    for cores in optics.fibre_bundle(torch.zeros(6, 1, 96, 96))[:, 0].numpy():
        assert -1.001 < cores.min() < -0.9 < 0.9 < cores.max() < 1.001
        power, axis = np.abs(np.fft.fft2(cores - cores.mean())) ** 2, np.fft.fftfreq(96)
        frequency = np.average(np.hypot(axis, axis[:, None]), weights=power)
        assert 2.4 < 2 / np.sqrt(3) / frequency < 8.2
