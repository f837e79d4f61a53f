"""Reads one file's unified diff into lines, and works out which lines and words took each other's place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from typing import Literal, TypeAlias

Span: TypeAlias = tuple[int, int]

_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_HEADER = ("diff --git ", "index ", "--- ", "+++ ", "new file mode ", "deleted file mode ")
_NAME = re.compile(r"\w+")
_WORD = re.compile(r"\w+|\s+|.")
# Comparing is quadratic, so larger blocks are paired by position, and longer lines get no marks.
_MOST_PAIRS_COMPARED = 400
_MOST_WORDS_COMPARED = 600
_LEAST_LIKENESS = 0.4


@dataclass(eq=False, slots=True)
class Line:
    # "gap" stands before a hunk, and "remark" is anything else that is not the file's own text.
    kind: Literal["same", "removed", "added", "gap", "remark"]
    text: str
    old: int | None = None
    new: int | None = None
    # The line that took its place, or whose place it took.
    partner: "Line | None" = None

    @property
    def is_change(self) -> bool:
        return self.kind in ("removed", "added")


# One line across the whole width, or the two halves of a side-by-side row.
Row: TypeAlias = tuple[Line] | tuple[Line | None, Line | None]


@dataclass
class Diff:
    lines: list[Line] = field(default_factory=list)
    pairs: list[Row] = field(default_factory=list)

    def count(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)

    def rows(self, *, side_by_side: bool) -> list[Row]:
        return self.pairs if side_by_side else [(line,) for line in self.lines]


def parse_diff(text: str) -> Diff:
    lines = list(_lines(text)) or [Line("remark", "No line changes.")]
    pairs: list[Row] = []
    for is_change, group in groupby(lines, lambda line: line.is_change or line.kind == "remark"):
        if is_change:
            pairs += _paired(list(group))
        else:
            pairs += [(line, line) if line.kind == "same" else (line,) for line in group]
    return Diff(lines, pairs)


def _lines(text: str) -> Iterator[Line]:
    old = new = 1
    in_hunk = False
    for written in text.removesuffix("\n").split("\n") if text else ():
        mark, rest = written[:1], written[1:]
        if hunk := _HUNK.match(written):
            start = max(int(hunk[1]), 1)
            if skipped := start - old:
                yield Line("gap", f"{skipped:,} unchanged {'line' if skipped == 1 else 'lines'}")
            old, new, in_hunk = start, max(int(hunk[3]), 1), True
        elif not in_hunk:
            if not written.startswith(_HEADER):
                yield Line("remark", written)
        elif mark == "-":
            yield Line("removed", rest, old=old)
            old += 1
        elif mark == "+":
            yield Line("added", rest, new=new)
            new += 1
        elif mark == " ":
            yield Line("same", rest, old, new)
            old, new = old + 1, new + 1
        else:
            yield Line("remark", written.removeprefix("\\ "))


def _paired(block: list[Line]) -> Iterator[Row]:
    """Sets each removed line beside the added line that is most like it, keeping both in order."""
    removed = [line for line in block if line.kind == "removed"]
    added = [line for line in block if line.kind == "added"]
    left = right = 0
    for old, new in [*_alike(removed, added), (len(removed), len(added))]:
        anchor = list(zip(removed[old : old + 1], added[new : new + 1], strict=True))
        for one, other in [*zip_longest(removed[left:old], added[right:new]), *anchor]:
            if one and other:
                one.partner, other.partner = other, one
            yield one, other
        left, right = old + 1, new + 1
    # A remark such as "No newline at end of file" is about the line above it, so it stays on that side.
    for above, line in zip([None, *block], block, strict=False):
        if line.kind == "remark" and above and above.is_change:
            yield (line, None) if above.kind == "removed" else (None, line)
        elif line.kind == "remark":
            yield (line,)


def _alike(removed: list[Line], added: list[Line]) -> Iterator[tuple[int, int]]:
    if len(removed) == len(added) or len(removed) * len(added) > _MOST_PAIRS_COMPARED:
        return
    words = [set(_NAME.findall(line.text)) for line in added]
    start = 0
    for index, line in enumerate(removed):
        own = set(_NAME.findall(line.text))
        likeness = [_likeness(own, other) for other in words[start:]] if own else []
        if likeness and max(likeness) >= _LEAST_LIKENESS:
            start += likeness.index(max(likeness)) + 1
            yield index, start - 1


def _likeness(old: set[str], new: set[str]) -> float:
    """Also counts how much of the old line is kept, so that a line is still known once much is added to it."""
    shared = len(old & new)
    return (shared / len(old) + shared / len(old | new)) / 2


def changed_words(line: Line) -> list[Span]:
    """Finds where a line differs from its partner. Empty if the two have too little in common to be worth marking."""
    if line.partner is None or len(line.text) + len(line.partner.text) > 20 * _MOST_WORDS_COMPARED:
        return []
    own, other = _WORD.findall(line.text), _WORD.findall(line.partner.text)
    if max(len(own), len(other)) > _MOST_WORDS_COMPARED:
        return []
    # Always from the old line to the new, so that both sides agree.
    is_old = line.kind == "removed"
    matcher = SequenceMatcher(None, *((own, other) if is_old else (other, own)), autojunk=False)
    starts = [0]
    for word in own:
        starts.append(starts[-1] + len(word))
    spans: list[Span] = []
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        first, last = (old_start, old_end) if is_old else (new_start, new_end)
        if tag == "equal" or first == last:
            continue
        start = starts[first]
        # A space between two changed words is part of one change.
        if spans and line.text[spans[-1][1] : start].isspace():
            start = spans.pop()[0]
        spans.append((start, starts[last]))
    kept = len(line.text.strip()) - sum(len(line.text[start:end].strip()) for start, end in spans)
    shorter = min(len(line.text.strip()), len(line.partner.text.strip()))
    return spans if kept >= _LEAST_LIKENESS * shorter else []
