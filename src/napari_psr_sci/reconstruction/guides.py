"""A guide's way from a capture into its result."""

from __future__ import annotations

from dataclasses import replace

from napari_psr_sci.core.guide import Guide, GuidePlacement, as_affine
from napari_psr_sci.core.result import Reconstruction
from napari_psr_sci.reconstruction import pairing
from napari_psr_sci.reconstruction.guide import Guided, Picture, read_guide
from napari_psr_sci.reconstruction.provenance import identify, with_inputs


def read(guide: Guide) -> Picture:
    if guide.guess is not None:
        as_affine(guide.guess)
    guide = pairing.loaded(guide)
    return read_guide(guide.image, guide.name)


def concerns_guide(warning: str) -> bool:
    return warning.startswith("The guide ")


def recorded(result: Reconstruction, picture: Picture, guided: Guided) -> Reconstruction:
    """The result, with what came of its guide."""
    provenance = with_inputs(result.provenance, guide=identify(picture.values, picture.name))
    if guided.placement is None:
        return replace(result, provenance=provenance | {"guide": None})
    result = replace(
        result,
        aligned_guide=guided.aligned,
        guide_share=guided.share,
        sample_errors=None,
        provenance=provenance | {"guide": {"gain_db": guided.gain}},
    )
    return placed(result, guided.placement)


def placed(result: Reconstruction, placement: GuidePlacement) -> Reconstruction:
    """With this placement wherever a result keeps one."""
    record = (result.provenance.get("guide") or {}) | placement.to_json()
    return replace(
        result,
        guide_placement=placement,
        instrument=replace(result.instrument, guide_placement=placement),
        provenance=result.provenance | {"guide": record},
    )
