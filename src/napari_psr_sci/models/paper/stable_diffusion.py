"""Stable Diffusion 2.1-base, from its single file or a diffusers folder, in diffusers' terms."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from diffusers.loaders import single_file_utils as convert
from torch import Tensor

from napari_psr_sci import io
from napari_psr_sci.models.paper import prompt
from napari_psr_sci.models.paper.checkpoints import (
    MismatchError,
    Weights,
    count,
    read_weights,
    renamed,
    under,
)

_OLD_ATTENTION = [
    (r"(attentions\.0)\.query", r"\1.to_q"),
    (r"(attentions\.0)\.key", r"\1.to_k"),
    (r"(attentions\.0)\.value", r"\1.to_v"),
    (r"proj_attn", "to_out.0"),
]
_V_PREDICTION = "it is the 768-pixel model, which predicts v and not the noise"


@dataclass(frozen=True)
class StableDiffusion:
    unet: Weights
    vae: Weights
    prompt: Tensor


def read(path: Path) -> StableDiffusion:
    return _read_folder(path) if path.is_dir() else _read_file(path)


def _read_file(path: Path) -> StableDiffusion:
    if "768-" in path.name:
        raise MismatchError(_V_PREDICTION)
    weights = read_weights(path)
    embedded = prompt.of_open_clip(under(weights, "cond_stage_model.model."))
    unet = {key: w for key, w in weights.items() if key.startswith("model.diffusion_model.")}
    config = _ldm_config(under(unet, "model.diffusion_model."))
    return StableDiffusion(
        convert.convert_ldm_unet_checkpoint(unet, config),
        vae_of(under(weights, "first_stage_model.")),
        embedded,
    )


def _read_folder(folder: Path) -> StableDiffusion:
    def part(name: str) -> Weights:
        files = [*(folder / name).glob("*.safetensors"), *(folder / name).glob("*.bin")]
        if not files:
            raise MismatchError(f"it has no weights in {name}/")
        return read_weights(min(files, key=lambda file: len(file.suffixes)))

    for scheduler in folder.glob("scheduler/scheduler_config.json"):
        with io.reading(scheduler):
            stated = json.loads(scheduler.read_text(encoding="utf-8-sig"))
        if stated.get("prediction_type", "epsilon") != "epsilon":
            raise MismatchError(_V_PREDICTION)
    embedded = prompt.of_transformers(part("text_encoder"))
    return StableDiffusion(part("unet"), vae_of(part("vae")), embedded)


def vae_of(weights: Weights) -> Weights:
    """A VAE's weights, named as in diffusers or as in Stable Diffusion's own code."""
    if levels := count(weights, "encoder.down"):
        named = {f"first_stage_model.{key}": w for key, w in weights.items()}
        blocks = dict.fromkeys(("down_block_types", "up_block_types"), [""] * levels)
        return convert.convert_ldm_vae_checkpoint(named, blocks)
    return renamed(weights, _OLD_ATTENTION)


def controlnet_of(weights: Weights) -> Weights:
    return convert.convert_controlnet_checkpoint(weights, _ldm_config(weights))


def fresh_controlnet(unet: Weights, blank: torch.nn.Module) -> Weights:
    """The UNet's encoder, with zeros for all that is new, so that at first it changes nothing."""
    weights = {key: torch.zeros(w.shape) for key, w in blank.state_dict().items()}
    for key in weights.keys() & unet.keys():
        weights[key][tuple(map(slice, unet[key].shape))] = unet[key]
    return weights


def configs(unet: Weights, vae: Weights) -> dict[str, Any]:
    """The arguments of `LatentRefiner`, from the shapes of the weights."""

    def sizes(weights: Weights, blocks: str) -> dict[str, Any]:
        levels = range(count(weights, blocks))
        widths = [len(weights[f"{blocks}.{n}.resnets.0.conv2.weight"]) for n in levels]
        depth = count(weights, f"{blocks}.0.resnets")
        return {"block_out_channels": widths, "layers_per_block": depth}

    coder, denoiser = sizes(vae, "encoder.down_blocks"), sizes(unet, "down_blocks")
    levels, widths = len(coder["block_out_channels"]), denoiser["block_out_channels"]
    kinds = [
        "CrossAttn" * bool(count(unet, f"down_blocks.{n}.attentions")) for n in range(len(widths))
    ]
    text = unet["mid_block.attentions.0.transformer_blocks.0.attn2.to_k.weight"].shape[1]
    coder |= {
        "down_block_types": ["DownEncoderBlock2D"] * levels,
        "up_block_types": ["UpDecoderBlock2D"] * levels,
    }
    denoiser |= {
        "down_block_types": [f"{kind}DownBlock2D" for kind in kinds],
        "up_block_types": [f"{kind}UpBlock2D" for kind in reversed(kinds)],
        # Whatever its name says, diffusers takes this as the number of heads.
        "attention_head_dim": [max(width // prompt.HEAD_WIDTH, 1) for width in widths],
        "cross_attention_dim": text,
        "use_linear_projection": True,
    }
    return {"vae": coder, "unet": denoiser}


def _ldm_config(weights: Weights) -> dict[str, Any]:
    """What diffusers' converters ask of a config. Each level but the last ends in a halving."""
    halvings = sum(key.endswith(".op.weight") for key in weights)
    return {
        "layers_per_block": count(weights, "input_blocks") // (halvings + 1) - 1,
        "class_embed_type": None,
        "addition_embed_type": None,
    }
