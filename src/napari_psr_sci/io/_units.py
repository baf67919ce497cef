"""From the units in which files label their bands to nanometres."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import ArrayLike

from napari_psr_sci.core.arrays import Floats
from napari_psr_sci.core.wavelengths import LOWEST_NM

# A value v is `factor * v ** power` nm. The first unit whose spelling a text holds is taken.
_UNITS = (
    (r"1\s*/\s*cm|cm\s*(\^|\*\*)?\s*[{(]?[-\u2212\u207b][1¹]|wave[ _]?numbers?", 1e7, -1),
    (r"nm|nanomet(er|re)s?", 1, 1),
    (r"[µμu]m|micromet(er|re)s?|microns?", 1e3, 1),
    (r"å|[aå]ngstr(o|ö|oe)ms?|(?<=[(\[])a(?=[)\]])", 0.1, 1),
    (r"mm|millimet(er|re)s?", 1e6, 1),
    (r"cm|centimet(er|re)s?", 1e7, 1),
    (r"^m$|(?<=[(\[])m(?=[)\]])|met(er|re)s?", 1e9, 1),
    (r"ev", 1239.841984, -1),
    (r"thz", 299792.458, -1),
    (r"ghz", 299792458.0, -1),
    (r"mhz", 299792458e3, -1),
)
_LONGEST_MICROMETRES = 30


def unit_in(text: str) -> tuple[float, int] | None:
    """The factor and power of the unit that a text such as ``energy (eV)`` names."""
    for spelling, factor, power in _UNITS:
        if re.search(rf"(?<![^\W\d_])({spelling})(?![^\W\d_])", text.strip().lower()):
            return factor, power
    return None


def nanometres(values: ArrayLike, unit: str = "") -> Floats | None:
    """Convert the labels of bands to wavelengths.

    Parameters
    ----------
    values : array_like
        ``(band,)``, in any order.
    unit : str, optional
        Text that names a unit of length, wavenumber, energy or frequency. Without one, values
        below 30 are µm, those below 0.0001 are m, and those from 100 up are nm.

    Returns
    -------
    ndarray or None
        ``(band,)`` in nm. None if the values are something else, such as band numbers.

    Examples
    --------
    >>> nanometres([4000, 5000], "Angstroms").tolist()
    [400.0, 500.0]
    >>> nanometres([0.4, 0.5]).tolist()
    [400.0, 500.0]
    >>> nanometres([1, 2, 3]) is None
    True
    """
    numbers = np.asarray(values, float).ravel()
    if numbers.size < 2 or not (np.isfinite(numbers) & (numbers > 0)).all() or not np.ptp(numbers):
        return None
    top, stated = numbers.max(), unit_in(unit)
    if stated is None and top < _LONGEST_MICROMETRES and (numbers % 1 == 0).all():
        return None
    factor, power = stated or (1e9 if top < 1e-4 else 1e3 if top < _LONGEST_MICROMETRES else 1, 1)
    nm: Floats = numbers if factor == 1 else np.round(factor * numbers**power, 9)
    return nm if nm.min() >= LOWEST_NM else None


def mislabelled(values: ArrayLike, unit: str) -> bool:
    """Whether values that are said to be in nm can only be µm, or the other way round."""
    numbers, stated = np.asarray(values, float), unit_in(unit)
    if stated == (1e3, 1):
        return bool(numbers.min() >= 2 * LOWEST_NM)
    return stated == (1, 1) and bool(numbers.max() < _LONGEST_MICROMETRES)
