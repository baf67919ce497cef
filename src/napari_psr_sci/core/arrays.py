"""The array types that pass between modules, and the checks that every input array gets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from napari_psr_sci.errors import InputError

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Flags: TypeAlias = NDArray[np.bool_]

MAX_PLANE = 8192 * 8192
MAX_VALUES = 2**31


def check_size(shape: Sequence[int], what: str) -> None:
    """Refuse an array past the size limit. Readers call this before they allocate."""
    if math.prod(sorted(shape)[-2:]) > MAX_PLANE or math.prod(shape) > MAX_VALUES:
        raise InputError(
            f"{what} is {describe_shape(shape)}, past the limit of "
            "8192 x 8192 pixels a plane and 2^31 values in all."
        )


def as_numbers(array: Any, what: str) -> Floats:
    """Any real array as float32."""
    check_size(np.shape(array), f"The {what}")
    array = np.asarray(array)
    if array.dtype.kind not in "biuf":
        raise InputError(f"The {what} must hold real numbers, not {array.dtype}.")
    return np.asarray(array, np.float32, order="C")


def as_json(values: Floats) -> list[float | None]:
    """With None for what is missing, which `numpy.array` turns back into NaN."""
    return [each if np.isfinite(each) else None for each in values.tolist()]


def describe_shape(shape: Sequence[int]) -> str:
    return " x ".join(map(str, shape)) or "a single value"
