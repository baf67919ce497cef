"""The errors that are meant for the user's eyes."""


class InputError(ValueError):
    """The input cannot be used. The message names the cause and, where there is one, the cure."""


class AmbiguousFileError(InputError):
    """A file holds several arrays that could be the one asked for."""

    def __init__(self, message: str, candidates: list[str]) -> None:
        super().__init__(message)
        self.candidates = candidates


def explain(error: Exception) -> str:
    """One plain message for anything that went wrong."""
    if isinstance(error, InputError):
        return str(error)
    # Only CUDA has an exception class for this; the CPU and MPS raise a bare RuntimeError.
    text = str(error).lower()
    if isinstance(error, MemoryError) or "out of memory" in text or "allocate memory" in text:
        return (
            "Out of memory. Close other programs, reconstruct a smaller region, "
            "or choose another device."
        )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"{type(error).__name__}: {error}"
