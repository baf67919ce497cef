"""What opens with a cube's file."""

from __future__ import annotations

from napari_psr_sci import io
from napari_psr_sci.plugin import companions
from napari_psr_sci.plugin.arrangement import plane_options
from napari_psr_sci.plugin.cube_layer import CubeLayer
from napari_psr_sci.plugin.layer_data import REFERENCES, LayerData
from napari_psr_sci.plugin.notices import notify


def layers_beside(source: CubeLayer, path: str) -> list[LayerData]:
    """Its error map, colour view and saved work. Reference spectra go in the layer's metadata."""
    layer, cube, place = source.layer, source.whole(), plane_options(source.layer)
    work, origin = io.read_work(path, cube), (layer.name, layer.unique_id, place)
    notify(layer.name, work.warnings)
    if work.references:
        layer.metadata[REFERENCES] = list(work.references)
    layers = [] if cube.uncertainty is None else [companions.error_layer(cube, *origin)]
    layers.append(companions.colour_layer(cube, companions.draw_picture(cube), *origin))
    if work.abundances:
        layers += companions.abundance_layers(work.abundances, layer.unique_id, place)
    return layers + companions.region_layers(work.regions, place)
