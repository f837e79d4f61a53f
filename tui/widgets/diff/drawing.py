"""Draws one line of a diff so that every character shows: a long line wraps, and an unseen one gets a sign."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from rich.cells import chop_cells
from rich.style import Style
from rich.text import Text

from flowdeck.tui.shared.exact import exact
from flowdeck.tui.widgets.diff.model import Line

_MAY_NEED_SIGN = re.compile(r"[^ -~]")
_TAB = "→   "


class Shown(NamedTuple):
    text: str
    # Where each sign stands in the line as it is written, and how long the sign is.
    signs: list[tuple[int, int]]


def shown(line: Line) -> Shown:
    text, signs = line.text, []
    body = text.removesuffix("\r")
    # Spaces at the end matter only where they are what changes.
    end = len(body.rstrip(" ")) if line.is_change else len(body)
    text = body[:end] + "·" * (len(body) - end) + text[len(body) :]

    def sign_for(found: re.Match[str]) -> str:
        sign = _TAB if found[0] == "\t" else exact(found[0])
        if sign != found[0] or end <= found.start() < len(body):
            signs.append((found.start(), len(sign)))
        return sign

    return Shown(_MAY_NEED_SIGN.sub(sign_for, text), signs)


def height_of(line: Line, width: int) -> int:
    if line.text.isascii() and line.text.isprintable():
        return max(1, -(-len(line.text) // width))
    return len(_pieces(shown(line).text, width))


def wrapped(line: Line, width: int, styles: Iterable[tuple[int, int, Style]], quiet: Style, loud: Style) -> list[Text]:
    """Lays the line out. `styles` count characters as written. Signs for white space are `quiet`, and others `loud`."""
    text, signs = shown(line)
    places = [place for place, _ in signs]
    growth = [0, *accumulate(length - 1 for _, length in signs)]

    def moved(place: int) -> int:
        return place + growth[bisect_left(places, place)]

    drawn = Text(text, end="")
    for start, end, style in styles:
        drawn.stylize(style, moved(start), moved(end))
    for place in places:
        is_blank = line.text[place] in " \t" or line.text[place:] == "\r"
        drawn.stylize(quiet if is_blank else loud, moved(place), moved(place + 1))
    return list(drawn.divide(list(accumulate(map(len, _pieces(text, width))))[:-1]))


def _pieces(text: str, width: int) -> list[str]:
    return chop_cells(text, width) or [""]
