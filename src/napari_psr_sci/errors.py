"""The errors that are meant for the user's eyes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_OUT_OF_MEMORY = (
    "out of memory",  # CUDA and MPS
    "invalid buffer size",  # MPS, for one tensor that is too large
    "_status_alloc_failed",  # cuBLAS, cuDNN and cuSOLVER
    "allocate memory",  # the CPU under Linux and macOS
    "not enough memory",  # the CPU under Windows
    "bad allocation",  # C++ under Windows
    "std::bad_alloc",
)


class InputError(ValueError):
    """The input cannot be used.

    Every refusal of a file, an array or a setting is one of these, and so also a `ValueError`.

    Parameters
    ----------
    *args : str
        The message. It names the cause and, where there is one, the cure, in words that can be
        shown to a user as they are.

    Examples
    --------
    >>> import napari_psr_sci as psr
    >>> try:
    ...     psr.Settings(quality="perfect")
    ... except psr.InputError as error:
    ...     print("perfect" in str(error))
    True
    """


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file into one clear message.

    Parameters
    ----------
    path : Path
        The file that is read within the ``with`` block. The message names it.

    Yields
    ------
    None

    Raises
    ------
    InputError
        For any failure but a denied permission or a lack of memory, which pass as they are.

    Examples
    --------
    >>> import json
    >>> try:
    ...     with reading(Path("rig.json")):
    ...         json.loads("{")
    ... except InputError as error:
    ...     print(str(error).partition(":")[0])
    Cannot read rig.json
    """
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise
        raise InputError(
            f"Cannot read {path.name}: it is truncated, damaged, "
            f"or not what its name says ({error})."
        ) from error


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA's allocator has an exception class for this; the rest raise a RuntimeError."""
    said = any(words in str(error).lower() for words in _OUT_OF_MEMORY)
    return isinstance(error, MemoryError) or (said and isinstance(error, RuntimeError | OSError))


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
