"""The error that users can put right, and help with misspelt names."""

from collections.abc import Iterable
from difflib import get_close_matches


class SweepError(ValueError):
    """Bad input. The command prints the message without a traceback and exits with status 2."""


class EverythingFailed(SweepError):
    """No fit succeeded. The command exits with status 1."""


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = {str(option).lower(): str(option) for option in known}
    if nearest := get_close_matches(str(name).lower(), names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    listed = sorted(names.values())
    if len(listed) > 40:
        listed[40:] = ["..."]
    return f"Choose from: {', '.join(listed)}." if listed else ""
