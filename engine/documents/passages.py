"""Cuts a text into the passages that a search gives."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_MOST_CHARS = 1_200
# How a document's text marks a page or a sheet.
_PART = re.compile(r"^\[(Page \d+|Sheet .+?)(?: is [^\]\n]*)?\]$", re.MULTILINE)


class Passage(NamedTuple):
    # Its first line, as `read_file` counts them.
    line: int
    # Such as "page 3", or empty.
    part: str
    text: str


def passages_of(text: str) -> Iterator[Passage]:
    line = 1
    pieces = _PART.split(text)
    for part, piece in zip(["", *pieces[1::2]], pieces[::2], strict=True):
        for cut in _cut(piece):
            if shown := cut.strip():
                blank_lines = cut.count("\n", 0, len(cut) - len(cut.lstrip()))
                yield Passage(line + blank_lines, part[:1].lower() + part[1:], shown)
            line += cut.count("\n")


def _cut(text: str) -> Iterator[str]:
    """Cuts at a heading or a paragraph if there is one in reach, and else at a line, a sentence or a word."""
    start = 0
    while len(text) - start > _MOST_CHARS:
        least, most = start + _MOST_CHARS // 4, start + _MOST_CHARS
        ends = (text.rfind(mark, least, most) + 1 for mark in ("\n#", "\n\n", "\n", ". ", "。", " "))
        end = next(filter(None, ends), most)
        yield text[start:end]
        start = end
    yield text[start:]
