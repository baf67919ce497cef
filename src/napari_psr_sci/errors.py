"""The errors that are meant for the user's eyes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """The input cannot be used. The message names the cause and, where there is one, the cure."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file into one clear message."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"Cannot read {path.name}: it is truncated, damaged, "
            f"or not what its name says ({error})."
        ) from error


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has an exception class for this; the CPU and MPS raise a bare RuntimeError."""
    text = str(error).lower()
    return isinstance(error, MemoryError) or "out of memory" in text or "allocate memory" in text


def explain(error: BaseException) -> str:
    """One plain message for anything that went wrong."""
    if isinstance(error, InputError):
        return str(error)
    if is_out_of_memory(error):
        return (
            "Out of memory. Close other programs, reconstruct a smaller region, "
            "or choose another device."
        )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"{type(error).__name__}: {error}"
