import pytest
import torch
import torch.nn.functional as F

from napari_psr_sci.models.builtin import winograd
from napari_psr_sci.models.builtin.unet import UNet


@pytest.mark.parametrize("shape", [(1, 5, 8, 12), (3, 2, 1, 7), (2, 4, 70, 134)])
def test_it_gives_torchs_convolution_and_gradients(shape):
    torch.manual_seed(0)
    given = [torch.randn(s, requires_grad=True) for s in (shape, (6, shape[1], 3, 3), (6,))]
    with torch.enable_grad():
        ours, theirs = winograd.convolve(*given), F.conv2d(*given, padding=1)
    direction = torch.randn_like(theirs)
    found, expected = ([y, *torch.autograd.grad(y, given, direction)] for y in (ours, theirs))
    for one, other in zip(found, expected, strict=True):
        assert (one - other).norm() < 1e-5 * other.norm()


def test_a_unet_gives_the_same_with_it(monkeypatch):
    torch.manual_seed(0)
    unet, image = UNet(4, 3, [48, 48]), torch.randn(2, 4, 64, 68)
    code = torch.randn(1, unet.code_size)
    with_it = unet([image], code)[0]
    monkeypatch.setattr(winograd, "pays", lambda _: False)
    without = unet([image], code)[0]
    assert 0 < (with_it - without).norm() < 1e-4 * without.norm()
