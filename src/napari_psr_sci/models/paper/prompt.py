"""The text encoder's embedding of the empty prompt, which is all that PSR-SCI ever asks of it."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from napari_psr_sci.models.paper.checkpoints import Weights, count, renamed

HEAD_WIDTH = 64
_FROM_OPEN_CLIP = [
    (r"^positional_embedding", "embeddings.position_embedding.weight"),
    (r"^token_embedding", "embeddings.token_embedding"),
    (r"^transformer\.resblocks", "encoder.layers"),
    (r"^ln_final", "final_layer_norm"),
    (r"\.ln_(\d)", r".layer_norm\1"),
    (r"\.attn\.", ".self_attn."),
    (r"c_fc", "fc1"),
    (r"c_proj", "fc2"),
]


def of_open_clip(weights: Weights) -> Tensor:
    """Stable Diffusion 2 skips this encoder's last layer, which a diffusers folder leaves out."""
    weights = renamed(weights, _FROM_OPEN_CLIP)
    for key in [key for key in weights if "in_proj_" in key]:
        for name, part in zip("qkv", weights[key].chunk(3), strict=True):
            weights[key.replace("in_proj_", f"{name}_proj.")] = part
    return _embed(weights, count(weights, "encoder.layers") - 1)


def of_transformers(weights: Weights) -> Tensor:
    weights = renamed(weights, [(r"^text_model\.", "")])
    return _embed(weights, count(weights, "encoder.layers"))


def _embed(weights: Weights, layers: int) -> Tensor:
    def linear(name: str, x: Tensor) -> Tensor:
        return F.linear(x, weights[f"{name}.weight"].float(), weights[f"{name}.bias"].float())

    def norm(name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:]) * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    places = weights["embeddings.position_embedding.weight"]
    # The vocabulary ends with the marks for a text's start and its end; token 0 pads.
    tokens = torch.tensor([-2, -1] + [0] * (len(places) - 2))
    x = weights["embeddings.token_embedding.weight"][tokens].float() + places
    heads = max(x.shape[1] // HEAD_WIDTH, 1)
    for layer in (f"encoder.layers.{index}" for index in range(layers)):
        normed = norm(f"{layer}.layer_norm1", x)
        query, key, value = (
            linear(f"{layer}.self_attn.{name}_proj", normed)
            .unflatten(1, (heads, -1))
            .transpose(0, 1)
            for name in "qkv"
        )
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + linear(f"{layer}.self_attn.out_proj", mixed.transpose(0, 1).flatten(1))
        hidden = linear(f"{layer}.mlp.fc1", norm(f"{layer}.layer_norm2", x))
        x = x + linear(f"{layer}.mlp.fc2", F.gelu(hidden))
    return norm("final_layer_norm", x)[None]
