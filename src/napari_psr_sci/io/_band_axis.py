"""Which end of an array holds the bands, where its file does not say."""

from __future__ import annotations

from collections.abc import Collection

from napari_psr_sci.core.geometry import MAX_BANDS


def bands_come_last(
    shape: tuple[int, ...], custom: bool, count: int | None, planes: Collection[tuple[int, ...]]
) -> tuple[bool, bool]:
    """The likelier answer for the last three sides of `shape`, and whether it is in doubt.

    `custom` is the format's, `count` the number of wavelengths in the file, and `planes` the
    sizes of the 2-D images in it.
    """
    first, middle, last = shape[-3:]
    for is_first, is_last in (
        (count == first, count == last),
        ((middle, last) in planes, (first, middle) in planes),
        (middle == last, first == middle),
        (first <= MAX_BANDS, last <= MAX_BANDS),
    ):
        if is_first != is_last:
            return is_last, False
    if first == last or max(first, last) <= MAX_BANDS:
        return custom, False
    return custom or last < first, custom != (last < first)
