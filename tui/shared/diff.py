"""What changed between two values, as lines that start with `-`, `+` or a space."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from flowdeck.engine.base.data import Data, block_text

_CONTEXT = 3
_FEWEST_FOLDED = 10
# Matching is quadratic at worst, so past this many lines all between the first and last change counts as changed.
_MOST_MATCHED = 1_500
_LONG_LINE = 100
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=\S)|(?<=[。！？])(?=\S)")


def editable_text(value: Data) -> str:
    """Text as it is, and anything else as indented JSON."""
    return "" if value is None else block_text(value)


def diff_text(before: Data, after: Data) -> str:
    """Empty if both read the same. A long paragraph is compared sentence by sentence."""
    old, new = _lines(before), _lines(after)
    if old == new:
        return ""
    lines: list[str] = []
    runs = [run for run in _runs(old, new) if run[1] or run[2]]
    for index, (same, removed, added) in enumerate(runs):
        if same:
            head = _CONTEXT if index > 0 else 0
            tail = _CONTEXT if index < len(runs) - 1 else 0
            lines += _context(removed, head=head, tail=tail)
        else:
            lines += [f"- {line}" for line in removed] + [f"+ {line}" for line in added]
    return "\n".join(lines)


def _lines(value: Data) -> list[str]:
    text = editable_text(value)
    by_sentence = isinstance(value, str)
    return [
        part
        for line in (text.split("\n") if text else ())
        for part in (_SENTENCE_END.split(line) if by_sentence and len(line) > _LONG_LINE else [line])
    ]


def _runs(old: list[str], new: list[str]) -> Iterator[tuple[bool, list[str], list[str]]]:
    """Stretches of both sides, each with whether they are the same."""
    if max(len(old), len(new)) <= _MOST_MATCHED:
        for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            yield tag == "equal", old[old_start:old_end], new[new_start:new_end]
        return
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    yield True, old[:head], new[:head]
    yield False, old[head : len(old) - tail], new[head : len(new) - tail]
    yield True, old[len(old) - tail :], new[len(new) - tail :]


def _shared(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(old), len(new)))


def _context(same: list[str], head: int, tail: int) -> list[str]:
    lines = [f"  {line}" for line in same]
    if (hidden := len(lines) - head - tail) < _FEWEST_FOLDED:
        return lines
    return [*lines[:head], f"@@ {hidden} lines unchanged", *lines[len(lines) - tail :]]
