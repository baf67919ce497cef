import pytest
import torch

import napari_psr_sci as psr
from napari_psr_sci.datasets import synthetic
from napari_psr_sci.models.builtin import row_blocks, winograd


@pytest.mark.parametrize("quality", ["fast", "balanced"])
def test_the_size_of_the_blocks_does_not_change_the_result(monkeypatch, quality):
    capture = psr.simulate(synthetic.stained_tissue(80))
    monkeypatch.setattr("napari_psr_sci.physics.device.Device.dtype", torch.float32)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    whole = psr.reconstruct(capture, quality=quality, calibrate=False)
    monkeypatch.setattr(row_blocks, "_PIXELS_A_THREAD", 1000)
    monkeypatch.setattr(winograd, "_TILES_A_THREAD", 30)
    cut = psr.reconstruct(capture, quality=quality, calibrate=False)
    assert abs(cut.cube - whole.cube).max() < 1e-3 * whole.cube.max()
    assert abs(cut.interval - whole.interval).max() < 1e-3 * whole.interval.max()


def test_images_of_two_heights_are_cut_alike_and_keep_their_layouts(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    monkeypatch.setattr(row_blocks, "_PIXELS_A_THREAD", 64)
    tall = torch.rand(1, 3, 20, 8).contiguous(memory_format=torch.channels_last)
    short, seen = torch.rand(1, 2, 10, 4), []

    def work(tall, short):
        seen.append((tall.shape[2], short.shape[2]))
        return [2 * tall, short[:, :, ::2]]

    doubled, thinned = row_blocks.by_rows(work, tall, short)
    assert seen == [(8, 4), (8, 4), (4, 2)]
    assert doubled.equal(2 * tall)
    assert doubled.stride() == tall.stride()
    assert thinned.equal(short[:, :, ::2])
