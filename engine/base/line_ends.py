"""Models and people work on plain text. This gives the result the file's own line ends and byte-order mark again."""

import re
from collections import Counter

from flowdeck.engine.base.diffs import line_opcodes

BOM = "\ufeff"
_LINE_END = re.compile(r"\r\n|\r|\n")


def plain(text: str) -> str:
    """Gives the text with no byte-order mark, and a line feed for each line end."""
    return text.removeprefix(BOM).replace("\r\n", "\n").replace("\r", "\n")


def saved_like(original: str, text: str) -> str:
    """Gives each line that plain `text` shares with the original its own end, and each other line the usual one."""
    mark = BOM if original.startswith(BOM) else ""
    ends = _LINE_END.findall(original)
    counts = Counter(ends)
    usual = max(counts, key=counts.__getitem__, default="\n")
    if len(counts) <= 1:
        return mark + text.replace("\n", usual)
    *lines, rest = text.split("\n")
    new_ends = [usual] * len(lines)
    for _, start, end, new_start, new_end in line_opcodes(plain(original).split("\n")[:-1], lines):
        kept = min(end - start, new_end - new_start)
        new_ends[new_start : new_start + kept] = ends[start : start + kept]
    return mark + "".join(line + end for line, end in zip(lines, new_ends, strict=True)) + rest
