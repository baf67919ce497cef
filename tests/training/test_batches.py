import pytest
import torch

from napari_psr_sci.training.batches import Simulator
from napari_psr_sci.training.config import RIGS, Rig
from napari_psr_sci.training.scenes import SceneGenerator
from napari_psr_sci.training.textures import Textures


def captures_of_blank_glass(rig, count, open_share=0.5):
    torch.manual_seed(0)
    masks = (torch.rand(4, 64, 64) < open_share).float()
    return Simulator(torch.ones(1, 64, 64, 31), masks, (count, 16, 32), rig).batch()


@pytest.mark.parametrize("rig", RIGS, ids=str)
def test_what_the_mask_file_leaves_unexplained_is_stated_as_noise(rig):
    batch = captures_of_blank_glass(rig, 16)
    assert batch.truth.shape == (16, rig.bands, 16, 32)
    missed = batch.problem.residual(batch.truth).square().mean((1, 2))
    ratio, real = missed / batch.problem.noise_variance.mean((1, 2)), missed > 1e-4
    assert 0 < real.sum() < 16
    assert ratio.max() < 8.4
    assert ratio[real].min() > 0.4


def test_fixed_patterns_are_in_the_snapshot_and_never_in_the_truth():
    batch = captures_of_blank_glass(Rig(), 200, open_share=1)
    grey = batch.truth.mean(1)
    # Two flat scenes meet at an edge, at most.
    assert (grey.diff().abs() / grey[..., 1:]).flatten(1).median(1).values.max() < 1e-3
    # A gain shows in every band of its pixel, so errors one step apart hang together. Noise does
    # not, and the blur of an open mask is alike from row to row.
    missed = batch.problem.residual(batch.truth).diff(dim=1)
    shared = (missed[..., 2:] * missed[..., :-2]).mean((1, 2)) / (missed.var((1, 2)) + 1e-4)
    assert 0.08 < (shared > 0.4).float().mean() < 0.25


def test_some_lamps_are_nearly_all_lines():
    spectra = captures_of_blank_glass(Rig(), 200).truth[:, :, 0, 0]
    in_lines = spectra.topk(6).values.sum(1) / spectra.sum(1)
    assert 0.01 < (in_lines > 0.8).float().mean() < 0.1


def test_sparse_scenes_are_mostly_black():
    torch.manual_seed(0)
    textures = Textures(128, torch.device("cpu"), 0)
    generator = SceneGenerator(textures, [torch.rand(31, 32, 32)], [], torch.empty(0, 31))
    scenes = torch.stack([generator.sparse().sum(0) for _ in range(8)])
    assert scenes.amax((1, 2)).min() > 0.1
    assert (scenes < 0.02 * scenes.amax((1, 2), keepdim=True)).float().mean() > 0.6
