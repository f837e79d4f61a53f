"""Filters and sorts the queue by its columns."""

import math
import operator
import re
import shlex
from collections.abc import Callable, Collection

from flowdeck.engine.base.errors import UsageError
from flowdeck.tui.screens.queue.entries import KIND, RUN, Entry

_TERM = re.compile(r"(.+?)(!=|<=|>=|[:=<>])(.*)", re.DOTALL)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def sort_key(text: str) -> tuple[bool, float, str]:
    """Puts numbers in their own order, before any text."""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    return (False, number, "") if math.isfinite(number) else (True, 0, text.casefold())


def term_for(column: str, value: str) -> str:
    return shlex.quote(f"{column}={value}")


def filtered(entries: list[Entry], query: str, columns: Collection[str]) -> list[Entry]:
    """Keeps those that fit every term: a word in any cell, `column:part`, or `column` with = != < <= > >=."""
    try:
        terms = shlex.split(query)
    except ValueError:
        # A quote is still open, or is an apostrophe.
        terms = query.split()
    tests = [_test_of(term, columns) for term in terms]
    return [entry for entry in entries if all(test(entry.cells) for test in tests)]


def _test_of(term: str, columns: Collection[str]) -> Callable[[dict[str, str]], bool]:
    found = _TERM.fullmatch(term)
    column = found and next((name for name in columns if name.casefold() == found[1].casefold()), None)
    if found and not column and found[2] != ":":
        raise UsageError(f"There is no column {found[1]!r}.")
    if not (found and column):
        word = term.casefold()
        return lambda cells: any(word in cell.casefold() for name, cell in cells.items() if name not in (RUN, KIND))
    sign, wanted = found[2], found[3]
    return lambda cells: _holds(cells.get(column, ""), sign, wanted)


def _holds(cell: str, sign: str, wanted: str) -> bool:
    if sign == ":":
        return wanted.casefold() in cell.casefold()
    left, right = sort_key(cell), sort_key(wanted)
    if sign in _ORDERS:
        # Text is neither more nor less than a number.
        return bool(cell) and left[0] == right[0] and _ORDERS[sign](left, right)
    return (left == right) == (sign == "=")
