"""A spectrum that the user knows, as settings hold it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from napari_psr_sci.errors import InputError


class SpectrumLike(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def wavelengths(self) -> Any: ...
    @property
    def values(self) -> Any: ...


@dataclass(frozen=True)
class KnownSpectrum:
    """In JSON's types, and with no missing value, so that it equals its stored record."""

    name: str
    wavelengths: list[float] | None
    """In nm; None if there is one value a band."""
    values: list[float]

    @classmethod
    def of(cls, spectrum: SpectrumLike | Mapping[str, Any]) -> KnownSpectrum:
        """From a `Spectrum`, or from the stored record of one."""
        try:
            fields = spectrum if isinstance(spectrum, Mapping) else vars(spectrum)
            name, nm = str(fields["name"]), fields["wavelengths"]
            values = np.asarray(fields["values"], float)
            axis = np.arange(len(values)) if nm is None else np.asarray(nm, float)
        except (KeyError, TypeError, ValueError):
            raise InputError(
                "Known spectra are a CSV file, or a list of spectra as io.read_spectra gives it."
            ) from None
        if values.ndim != 1 or values.shape != axis.shape:
            raise InputError(f"The known spectrum {name} needs one value for each wavelength.")
        kept = np.isfinite(values) & np.isfinite(axis)
        if not (values[kept] > 0).any():
            raise InputError(f"The known spectrum {name} has no value above zero.")
        if nm is None and not kept.all():
            raise InputError(f"The known spectrum {name} lacks the values of some bands.")
        return cls(name, None if nm is None else axis[kept].tolist(), values[kept].tolist())
