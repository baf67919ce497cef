"""Files in the formats of the published PSR-SCI, with seeded random weights and small networks.

`data/published.npz` holds the names and shapes of the tensors that the authors' networks save at
this size, and samples of what those networks give for the weights and inputs made here.
"""

import json
import sys
import types
import zlib
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

RECORD = Path(__file__).parents[1] / "data" / "published.npz"
STRONG = 20_000
"""Random networks barely answer to guidance; at this scale it moves the cube by several percent."""
FILES = {
    "mst": "mst_l.pth",
    "dauhst": "dauhst_2stg.pth",
    "urse": "model_SeVAE_hf3.pt",
    "vae": "vae_sample0012000.pt",
    "controlnet": "controlnet_sample0160000.pt",
    "stable_diffusion": "v2-1_512-ema-pruned.ckpt",
}


def noise(name, *shape):
    values = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape, np.float32)
    return torch.from_numpy(values)


def weights(part, shapes):
    """No layer is zero, and signals keep about their size."""

    def draw(key, shape):
        values = noise(f"{part}/{key}", *shape)
        if len(shape) > 1 and not key.endswith("rescale"):
            return 0.8 * values / float(np.prod(shape[1:]) if key[-8:-1] != "pos_emb" else 1) ** 0.5
        return 0.05 * values + (not key.endswith("bias"))

    return {key: draw(key, shape) for key, shape in shapes.items()}


def scene(side):
    """A cube from 0 to 1, and a mask."""
    cube = torch.nn.functional.avg_pool2d(noise("cube", 1, 28, side + 2, side + 2), 3, 1)
    return cube.sigmoid(), (2 * noise("mask", 1, 1, side, side)).sigmoid()


def sampled(tensor):
    return tensor.flatten()[:: tensor.numel() // 1500 | 1].numpy()


def write(folder):
    """Save each part as its authors do."""
    shapes = json.loads(str(np.load(RECORD)["shapes"]))
    for part, name in FILES.items():
        save(part, weights(part, shapes[part]), folder / name)


def save(part, tensors, path):
    script = types.ModuleType("their_script")
    script.Net = type("Net", (torch.nn.Module,), {"__module__": script.__name__})
    script.Callback = type("Callback", (), {"__module__": script.__name__})
    if part == "urse":
        content = script.Net()
        for key, tensor in tensors.items():
            *parents, leaf = key.split(".")
            module = content
            for parent in parents:
                module = module._modules.setdefault(parent, script.Net())
            module.register_parameter(leaf, torch.nn.Parameter(tensor))
    elif part == "stable_diffusion":
        content = {"state_dict": tensors, "callbacks": {script.Callback: {"best": np.float64(1)}}}
    else:
        content = {"module." * (part == "dauhst") + key: each for key, each in tensors.items()}
    with patch.dict(sys.modules, their_script=script):
        torch.save(content, path, _use_new_zipfile_serialization=part != "mst")
