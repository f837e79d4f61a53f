"""Parts that messages are made of."""

from collections.abc import Iterable


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def nearest(written: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that `written` is most likely a slip for. `cutoff` is how alike they must be, up to 1."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(written, known, n=1, cutoff=cutoff)), None)


def reason_of(error: Exception) -> str:
    """Of an OSError only its words, without the number and the path."""
    return getattr(error, "strerror", None) or str(error)
