"""Reads a person's text file, or says why it cannot be read."""

from pathlib import Path

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import reason_of


def read_text(path: Path, *, most_bytes: int, shown: str = "", encoding: str | None = None) -> str:
    """The text, with no byte-order mark and with plain line ends.

    `encoding` is what the person wrote under that key, or None where they have no such key.
    """
    name = shown or path
    remedy = "Save it again as UTF-8"
    if encoding is not None:
        remedy += ", or give its `encoding`, such as cp1252 or utf-16"
    try:
        if path.stat().st_size > most_bytes:
            raise UsageError(f"{name} is too large: the limit is {most_bytes // 2**20} MB.")
        text = path.read_text(encoding=encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{name} is not {encoding or 'UTF-8'} text (see line {line}). {remedy}.") from None
    except (OSError, ValueError, LookupError) as error:
        raise UsageError(f"{name} cannot be read: {reason_of(error)}.") from None
    if "\0" in text:
        raise UsageError(f"{name} is not {encoding or 'UTF-8'} text (it holds null bytes). {remedy}.")
    return text
