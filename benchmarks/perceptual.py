"""LPIPS (Zhang et al. 2018), version 0.1 on VGG-16, between the true-colour pictures of cubes.

The VGG weights come from the Hugging Face hub, and the linear ones from the authors' package:
pip install --no-deps lpips
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from napari_psr_sci.analysis.colour import colour_picture
from napari_psr_sci.core.wavelengths import TSA

BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


@cache
def weights():
    vgg = load_file(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
    linear = Path(find_spec("lpips").origin).parent / "weights" / "v0.1" / "vgg.pth"
    return vgg, torch.load(linear, "cpu", weights_only=True)


def lpips(cube, truth):
    vgg, linear = weights()
    pictures = torch.tensor(colour_picture(np.stack([cube, truth]), np.array(TSA))) / 255
    x, distance = ((pictures - MEAN) / DEVIATION).movedim(-1, 1), 0.0
    for index, layers in enumerate(BLOCKS):
        for n in layers:
            x = F.conv2d(
                x, vgg[f"features.{n}.weight"], vgg[f"features.{n}.bias"], padding=1
            ).relu()
        first, second = F.normalize(x, dim=1, eps=1e-10)
        distance += float(
            F.conv2d((first - second) ** 2, linear[f"lin{index}.model.1.weight"]).mean()
        )
        x = F.max_pool2d(x, 2)
    return distance
