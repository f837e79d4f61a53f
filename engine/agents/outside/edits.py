"""Turns the edits that an agent reports into diffs and recorded changes.

A report may hold a whole file or a fragment of it, and may come before or after the agent has written.
"""

from dataclasses import dataclass
from pathlib import Path

from flowdeck.engine.base.diffs import unified_diff
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES


@dataclass(frozen=True)
class ReportedEdit:
    path: Path
    # None: `new` is the whole file.
    old: str | None
    new: str


def content_of(path: Path) -> bytes | None:
    """Gives None for all but an ordinary file that can be read and stored."""
    try:
        return path.read_bytes() if path.is_file() and path.stat().st_size <= MAX_OUTPUT_BYTES else None
    except (OSError, ValueError):
        return None


def applied(edits: list[ReportedEdit], content: bytes | None) -> bytes | None:
    """Gives the file after its edits, or None if one of them has no single place in it."""
    for edit in edits:
        content = _replaced(content or b"", edit.old, edit.new) if edit.old else _bytes(edit.new)
        if content is None:
            return None
    return content


def taken_back(edits: list[ReportedEdit], content: bytes | None) -> tuple[bytes | None] | None:
    """Gives the file before its edits, in a tuple, or None if that cannot be told."""
    for edit in reversed(edits):
        if edit.old is None:
            return (None,) if content == _bytes(edit.new) else None
        content = None if content is None else _replaced(content, edit.new, edit.old)
        if content is None:
            return None
    return (content,)


def is_yet_to_come(edit: ReportedEdit, content: bytes | None) -> bool:
    """Says whether the file could be as it was before the edit."""
    if not edit.old:
        return content != _bytes(edit.new)
    return _bytes(edit.old).replace(b"\r\n", b"\n") in (content or b"").replace(b"\r\n", b"\n")


def proposed_diff(name: str, edits: list[ReportedEdit], before: bytes | None) -> str:
    if (after := applied(edits, before)) is not None:
        return unified_diff(name, before, after)
    return "".join(unified_diff(name, _bytes(edit.old or ""), _bytes(edit.new)) for edit in edits)


def _replaced(content: bytes, old: str, new: str) -> bytes | None:
    # Agents report "\n" for a file that has "\r\n".
    for line_end in ("\n", "\r\n"):
        wanted, given = (_bytes(text.replace("\n", line_end)) for text in (old, new))
        if content == wanted or (wanted and content.count(wanted) == 1):
            return content.replace(wanted, given, 1)
    return None


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")
