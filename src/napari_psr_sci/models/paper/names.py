"""From the tensors' names in the published checkpoints to those of our networks."""

from __future__ import annotations

from typing import Any

from napari_psr_sci.models.paper.checkpoints import MismatchError, Weights, count, renamed

_HOURGLASS = [
    (r"\bembedding\.", "head."),
    (r"\bmapping\.", "tail."),
    (r"encoder_layers\.(\d)\.0\.blocks", r"encoder.\1"),
    (r"encoder_layers\.(\d)\.1", r"down.\1"),
    (r"bottleneck\.blocks", "encoder.2"),
    (r"decoder_layers\.(\d)\.0", r"up.\1"),
    (r"decoder_layers\.(\d)\.1", r"fuse.\1"),
    (r"decoder_layers\.(\d)\.2\.blocks", r"decoder.\1"),
    (r"(coder\.\d\.\d+)\.0(\.fn)?\.", r"\1.attention."),
    (r"\.1\.norm\.", ".norm."),
    (r"\.1\.fn\.net\.", ".feed."),
    (r"\.to_q\.", ".query."),
]
_MST = [
    *_HOURGLASS,
    (r"^", "body."),
    (r"body\.encoder_layers\.(\d)\.2", r"shrink.\1"),
    (r"\.to_k\.", ".key."),
    (r"\.to_v\.", ".value."),
    (r"rescale$", "sharpness"),
    (r"\.proj\.", ".out."),
    (r"pos_emb", "position"),
    (r"mm\.conv1", "mask_in"),
    (r"mm\.conv2", "mask_gate.0"),
    (r"mm\.depth_conv", "mask_gate.1"),
]
_DAUHST = [
    *_HOURGLASS,
    (r"^denoisers", "stages"),
    (r"^fution", "begin"),
    (r"^para_estimator\.fution", "survey.0"),
    (r"^para_estimator\.down_sample", "survey.2"),
    (r"^para_estimator\.mlp", "schedule"),
    (r"to_kv", "key_value"),
    (r"to_out", "out"),
    (r"pos_emb1?$", "near"),
    (r"pos_emb2$", "far"),
]
_URSE_PATHS = {
    "encode": {
        "long": ["ca1", "conv1", "ca2", "conv2.0", "conv2.1", "ca3", "conv3"],
        "short": ["ca_res", "conv_res.0"],
    },
    "decode": {
        "long": ["conv1", "ca1", "conv2.0", "conv2.1", "conv2.2", "ca2", "conv3", "ca3"],
        "short": ["conv_res.0", "conv_res.1", "ca_res"],
    },
}
_URSE = [
    *(
        (rf"^{half}r\.{layer}\.", f"{half}.{path}.{index}.")
        for half, paths in _URSE_PATHS.items()
        for path, layers in paths.items()
        for index, layer in enumerate(layers)
    ),
    (r"r\.conv_out", ".join"),
    (r"double_conv\.0", "first"),
    (r"double_conv\.2", "second"),
    (r"res_conv", "linear"),
    (r"fc1", "squeeze"),
    (r"fc2", "excite"),
]


def predictor(weights: Weights) -> tuple[dict[str, Any], Weights]:
    """The design and size of a checkpoint of caiyuanhao1998/MST, and its weights."""
    if stages := count(weights, "denoisers"):
        ours = renamed(weights, _DAUHST)
        tables = {k: w.flatten(0, -3) for k, w in ours.items() if k.endswith((".near", ".far"))}
        return {"design": "dauhst", "stages": stages}, ours | tables
    ours = renamed(weights, _MST)
    depths = [count(ours, f"body.encoder.{level}") for level in range(3)]
    if not all(depths):
        raise MismatchError("it is neither MST nor DAUHST")
    return {"design": "mst", "depths": depths}, ours


def urse(weights: Weights) -> Weights:
    return renamed(weights, _URSE)
