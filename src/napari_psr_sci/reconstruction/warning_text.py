"""Laying out the warnings of many files or frames so that they can be read."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby

_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?")
_MOST_RUNS = 12


def under_names(warnings: Mapping[str, Sequence[str]]) -> list[str]:
    """Each name that has warnings, and then those."""
    named = ((name, sentences) for name, sentences in sorted(warnings.items()) if sentences)
    return [line for name, sentences in named for line in (f"{name}:", *marked(sentences))]


def marked(warnings: Sequence[str]) -> list[str]:
    return [f"Warning: {sentence}" for sentence in warnings]


def kind_of(warning: str) -> str:
    """The same for warnings that differ only in their figures."""
    return _NUMBER.sub("#", warning)


def by_frames(warnings: Mapping[int, Sequence[str]]) -> list[str]:
    """One sentence for each kind of warning in a stack, which names its frames."""
    kinds: dict[str, dict[int, str]] = defaultdict(dict)
    for frame, sentences in sorted(warnings.items()):
        for sentence in sentences:
            kinds[kind_of(sentence)].setdefault(frame, sentence)
    merged = []
    for alike in kinds.values():
        first, sentence = next(iter(alike.items()))
        figures = f"; figures for frame {first}" if len(set(alike.values())) > 1 else ""
        merged.append(f"{_named(list(alike))} (counted from 0{figures}): {sentence}")
    return merged


def _named(frames: list[int]) -> str:
    """As in "Frames 0-3, 7"."""
    steady = groupby(enumerate(frames), lambda pair: pair[1] - pair[0])
    runs = [[frame for _, frame in run] for _, run in steady]
    text = ", ".join(f"{r[0]}-{r[-1]}" if len(r) > 1 else str(r[0]) for r in runs[:_MOST_RUNS])
    if more := sum(map(len, runs[_MOST_RUNS:])):
        text += f" and {more} more"
    return f"Frame{'s' * (len(frames) > 1)} {text}"
