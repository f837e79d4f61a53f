"""Makes unified diffs that `git apply` and `patch` turn back into the very same bytes."""

import difflib
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_CONTEXT_LINES = 3
# The work of `difflib` can grow with the product of the two lengths, so longer texts are split first.
_MOST_PAIRS_COMPARED = 250_000
_MOST_SPLITS = 8
_NO_NEWLINE = "\n\\ No newline at end of file\n"
_NEEDS_QUOTES = re.compile(r'["\\\x00-\x1f\x7f]')
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class Opcode(NamedTuple):
    """A stretch of lines, as `difflib` gives it. `tag` is equal, replace, delete or insert."""

    tag: str
    old_start: int
    old_end: int
    new_start: int
    new_end: int


def text_in(content: bytes) -> str | None:
    """Gives the text with its line ends and byte-order mark, or None if the bytes are not UTF-8 text."""
    try:
        return None if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return None


def unified_diff(path: str, before: bytes | None, after: bytes | None) -> str:
    """None stands for no file. Gives an empty text if nothing changes."""
    if before == after:
        return ""
    old, new = text_in(before or b""), text_in(after or b"")
    if old is None and new is not None and after is not None:
        # What replaces a binary file can still be read.
        return unified_diff(path, before, None) + unified_diff(path, None, after)
    old_name, new_name = _quoted(f"a/{path}"), _quoted(f"b/{path}")
    header = f"diff --git {old_name} {new_name}\n"
    if before is None:
        header, old_name = f"{header}new file mode 100644\n", "/dev/null"
    if after is None:
        header, new_name = f"{header}deleted file mode 100644\n", "/dev/null"
    if old is None or new is None:
        return f"{header}Binary files {old_name} and {new_name} differ\n"
    hunks = "".join(_hunks(_LINE.findall(old), _LINE.findall(new)))
    return f"{header}--- {_ended(old_name)}+++ {_ended(new_name)}{hunks}" if hunks else header


def count_lines(diff: str) -> tuple[int, int]:
    """Counts the lines that one file's diff adds, and those that it removes."""
    hunks = diff.partition("\n@@ ")[2]
    return hunks.count("\n+"), hunks.count("\n-")


def line_opcodes(old: Sequence[str], new: Sequence[str]) -> list[Opcode]:
    """Says how to turn one list of lines into the other, in time that grows about as their length does."""
    opcodes: list[Opcode] = []
    at_old = at_new = 0
    for old_start, new_start, size in (*_matches(old, new, 0, 0, _MOST_SPLITS), (len(old), len(new), 0)):
        if at_old < old_start and at_new < new_start:
            opcodes.append(Opcode("replace", at_old, old_start, at_new, new_start))
        elif at_old < old_start or at_new < new_start:
            opcodes.append(Opcode("delete" if at_old < old_start else "insert", at_old, old_start, at_new, new_start))
        at_old, at_new = old_start + size, new_start + size
        if size and opcodes and opcodes[-1].tag == "equal":
            opcodes[-1] = opcodes[-1]._replace(old_end=at_old, new_end=at_new)
        elif size:
            opcodes.append(Opcode("equal", old_start, at_old, new_start, at_new))
    return opcodes


def _matches(
    old: Sequence[str], new: Sequence[str], old_at: int, new_at: int, splits: int
) -> Iterator[tuple[int, int, int]]:
    """Yields where each shared stretch starts in the two, and its length. They begin at `old_at` and `new_at`."""
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    if head:
        yield old_at, new_at, head
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    old_at, new_at = old_at + head, new_at + head
    if 0 < len(old) * len(new) <= _MOST_PAIRS_COMPARED:
        blocks = difflib.SequenceMatcher(None, old, new).get_matching_blocks()
        yield from ((old_at + block.a, new_at + block.b, block.size) for block in blocks if block.size)
    elif splits and old and new and (anchors := _anchors(old, new)):
        starts = [(0, 0), *anchors]
        for (i, j), (end_i, end_j) in zip(starts, [*anchors, (len(old), len(new))], strict=True):
            yield from _matches(old[i:end_i], new[j:end_j], old_at + i, new_at + j, splits - 1)
    if tail:
        yield old_at + len(old), new_at + len(new), tail


def _shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs up the rarest shared lines, and keeps the most pairs that are in order on both sides (patience diff)."""
    in_old, in_new = Counter(old), Counter(new)
    counts = {line: in_old[line] for line in in_old.keys() & in_new.keys()}
    rarest = min(counts.values(), default=0)
    places: dict[str, list[int]] = {line: [] for line, times in counts.items() if times == rarest}
    for index in reversed(range(len(new))):
        if new[index] in places:
            places[new[index]].append(index)
    pairs = [(index, places[line].pop()) for index, line in enumerate(old) if places.get(line)]
    # For each length, the pair that ends the best chain of that length.
    chain_ends: list[tuple[int, int]] = []
    previous: dict[tuple[int, int], tuple[int, int] | None] = {}
    for pair in pairs:
        length = bisect_left(chain_ends, pair[1], key=lambda end: end[1])
        previous[pair] = chain_ends[length - 1] if length else None
        chain_ends[length : length + 1] = [pair]
    chain = chain_ends[-1:]
    while chain and (before := previous[chain[-1]]):
        chain.append(before)
    return chain[::-1]


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    groups: list[list[Opcode]] = []
    for change in (opcode for opcode in line_opcodes(old, new) if opcode.tag != "equal"):
        if groups and change.old_start - groups[-1][-1].old_end <= 2 * _CONTEXT_LINES:
            groups[-1].append(change)
        else:
            groups.append([change])
    for group in groups:
        first, last = group[0], group[-1]
        above, below = min(_CONTEXT_LINES, first.old_start), min(_CONTEXT_LINES, len(old) - last.old_end)
        at = first.old_start - above
        yield f"@@ -{_range(at, last.old_end + below)} +{_range(first.new_start - above, last.new_end + below)} @@\n"
        for change in group:
            yield from _marked(" ", old[at : change.old_start])
            yield from _marked("-", old[change.old_start : change.old_end])
            yield from _marked("+", new[change.new_start : change.new_end])
            at = change.old_end
        yield from _marked(" ", old[at : at + below])


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    return (mark + line if line.endswith("\n") else mark + line + _NO_NEWLINE for line in lines)


def _range(start: int, end: int) -> str:
    if end == start:
        return f"{start},0"
    return str(end) if end == start + 1 else f"{start + 1},{end - start}"


def _quoted(name: str) -> str:
    escaped = _NEEDS_QUOTES.sub(lambda found: f"\\{ord(found[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'


def _ended(name: str) -> str:
    """A tab tells `patch` where a name with spaces ends."""
    return f"{name}\t\n" if " " in name else f"{name}\n"
