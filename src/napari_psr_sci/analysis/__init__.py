"""Measurements and views of any cube. Nothing here needs torch."""

from napari_psr_sci.analysis.measures import band_map
from napari_psr_sci.analysis.measuring import Measured, measure, region_spectra
from napari_psr_sci.analysis.regions import Roi, label_regions
from napari_psr_sci.analysis.spectra import Spectrum
from napari_psr_sci.analysis.unmixing import abundance_maps

__all__ = [
    "Measured",
    "Roi",
    "Spectrum",
    "abundance_maps",
    "band_map",
    "label_regions",
    "measure",
    "region_spectra",
]
