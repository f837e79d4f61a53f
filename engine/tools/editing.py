"""The tools that change a file. Each only says what is to change: the run shows it, journals it and writes it.

Their docstrings are what a model reads. They are async to stay off a thread, so that a turn's diffs open in order.
"""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from flowdeck.engine.base.diffs import text_in
from flowdeck.engine.base.line_ends import plain, saved_like
from flowdeck.engine.base.wording import count
from flowdeck.engine.tools.base import ToolContext
from flowdeck.engine.tools.paths import inside, reporting

_MOST_LINES_NAMED = 10
_MOST_LINES_COMPARED = 20_000
_MOST_QUOTED_CHARS = 3_000
_LINE_CHARS_COMPARED = 200


@dataclass(frozen=True)
class Rewrite:
    target: Path
    # Gives the new content from the present one, which is None if there is no file. Raises ValueError if it cannot.
    change: Callable[[bytes | None], bytes]
    # What the model is told once it is written.
    done: str
    # Nothing of the present content is kept.
    is_whole: bool


async def write_file(context: ToolContext, path: str, content: str) -> Rewrite:
    """Write a text file in the working folder, replacing it if it exists. Missing folders are made."""
    with reporting(path):
        target, encoded = inside(context.folder, path), content.encode()
    return Rewrite(target, lambda _: encoded, f"Wrote {len(content):,} characters to {path}.", is_whole=True)


async def edit_file(context: ToolContext, path: str, old_text: str, new_text: str) -> Rewrite:
    """Replace `old_text` with `new_text` in a text file. `old_text` must match exactly once, indentation included:
    copy it from the file, with enough of the lines around it to make it unique."""
    with reporting(path):
        target = inside(context.folder, path)
    return Rewrite(target, partial(_edited, plain(old_text), plain(new_text)), f"Edited {path}.", is_whole=False)


def _edited(old: str, new: str, content: bytes | None) -> bytes:
    if content is None:
        raise ValueError("there is no such file. Check the path, or make the file with write_file")
    original = text_in(content)
    if original is None:
        raise ValueError("it is not UTF-8 text")
    text = plain(original)
    if old == new:
        raise ValueError("old_text and new_text are the same, so nothing would change")
    if text and not old:
        raise ValueError("old_text is empty. To add text, give a line beside it in both old_text and new_text")
    starts = _starts_of(old, text)
    if not starts:
        raise ValueError(f"old_text was not found, so nothing was changed. {_hint(old, new, text)}")
    if len(starts) > 1:
        raise ValueError(_repeated(starts, text))
    return saved_like(original, text.replace(old, new, 1)).encode()


def _starts_of(old: str, text: str) -> list[int]:
    """Finds the first few matches, overlapping ones too."""
    starts: list[int] = []
    start = text.find(old)
    while start >= 0 and len(starts) <= _MOST_LINES_NAMED:
        starts.append(start)
        start = text.find(old, start + 1)
    return starts


def _repeated(starts: list[int], text: str) -> str:
    lines = dict.fromkeys(str(_line_at(start, text)) for start in starts[:_MOST_LINES_NAMED])
    times = f"more than {_MOST_LINES_NAMED} times" if len(starts) > _MOST_LINES_NAMED else count(len(starts), "time")
    return (
        f"old_text matches {times} (at {'lines' if len(lines) > 1 else 'line'} {', '.join(lines)}), so nothing was "
        "changed. Add the lines around the place that you mean, so that it matches exactly once"
    )


def _hint(old: str, new: str, text: str) -> str:
    wanted, lines = old.strip("\n").split("\n"), text.split("\n")
    first = _nearest_start(wanted, lines)
    advice = "Read the file again, and copy old_text from it exactly"
    if len(new.strip()) > len(old) // 2 and text.count(new) == 1:
        advice = f"new_text is already there, at line {_line_at(text.find(new), text)}. If more is needed: {advice}"
    nearest = "" if first is None else "\n".join(lines[first : first + len(wanted)])
    if first is None or len(nearest) > _MOST_QUOTED_CHARS:
        return advice
    if re.sub(r"\s", "", nearest) == re.sub(r"\s", "", old):
        return f"It differs only in whitespace from the text at line {first + 1}. Copy that exactly:\n{nearest}"
    return f"{advice}. The nearest text is at line {first + 1}:\n{nearest}"


def _nearest_start(wanted: list[str], lines: list[str]) -> int | None:
    """Finds the index of the line from which the file is most like the wanted lines."""
    places: dict[str, list[int]] = {}
    for index, line in enumerate(lines[:_MOST_LINES_COMPARED]):
        places.setdefault(_squeezed(line), []).append(index)
    places.pop("", None)
    votes: dict[int, float] = {}
    for offset, line in enumerate(wanted[:_MOST_LINES_NAMED]):
        for index in places.get(_squeezed(line), ()):
            votes[index - offset] = votes.get(index - offset, 0) + 1 / len(places[_squeezed(line)])
    if votes:
        return max(0, max(votes, key=votes.__getitem__))
    close = difflib.get_close_matches(_squeezed(wanted[0]), places, n=1, cutoff=0.75)
    return places[close[0]][0] if close else None


def _squeezed(line: str) -> str:
    return "".join(line.split())[:_LINE_CHARS_COMPARED]


def _line_at(position: int, text: str) -> int:
    return text.count("\n", 0, position) + 1
