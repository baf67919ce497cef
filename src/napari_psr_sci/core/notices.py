"""The warnings that are meant for the user's eyes."""

from typing import Any

GUESSED_BANDS = (
    "As it is shaped like a scene of the KAIST benchmark, those of the TSA camera are assumed, "
    "453.5 to 648 nm. If it is not one, give its wavelengths."
)


class InputWarning(UserWarning):
    """A file was read on an assumption that the user should check.

    The message names the file, what was assumed, and how to say otherwise.

    Examples
    --------
    To refuse such files:

    >>> import warnings
    >>> warnings.simplefilter("error", InputWarning)
    """


def without_guess(provenance: dict[str, Any]) -> dict[str, Any]:
    """The provenance of a cube whose wavelengths the user has now given."""
    kept = [each for each in provenance.get("warnings", []) if not each.endswith(GUESSED_BANDS)]
    return provenance | ({"warnings": kept} if "warnings" in provenance else {})
