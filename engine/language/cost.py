"""Keeps one expression from taking all memory or time. What would be too large is refused before it is made.

Cost is counted in characters and items, never by the clock, so that a replay comes out the same.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from flowdeck.engine.base.limits import EXPRESSION_WORK_FACTOR, MAX_EXPRESSION_WORK, MAX_NUMBER_DIGITS, MAX_OUTPUT_BYTES

_MAX_BITS = (10**MAX_NUMBER_DIGITS).bit_length()
_PERCENT_FIELD = re.compile(r"%%|%(\([^)]*\))?([^a-zA-Z%]*)")
# Searching and copying run in C, at about this many characters for the price of one step in Python.
_BULK = 100


class TooCostlyError(Exception):
    """The expression is past a limit."""


class _Allowance:
    def __init__(self, data: list[Any]) -> None:
        self.left = MAX_EXPRESSION_WORK
        self._unweighed = data

    def spend(self, amount: int) -> None:
        self.left -= amount
        if self.left < 0 and self._unweighed:
            # Weighed only now, as most expressions never get this far.
            self.left += EXPRESSION_WORK_FACTOR * sum(_sizes(self._unweighed))
            self._unweighed = []
        if self.left < 0:
            raise TooCostlyError(
                f"it would handle more than {MAX_EXPRESSION_WORK:,} characters and items, the limit for an expression"
            )


_allowance: ContextVar[_Allowance] = ContextVar("allowance")


@contextmanager
def allowance_for(data: Iterable[Any]) -> Iterator[None]:
    """`data` is what the expression reads. More data earns it more work."""
    token = _allowance.set(_Allowance(list(data)))
    try:
        yield
    finally:
        _allowance.reset(token)


def spend(amount: int) -> None:
    if amount > MAX_OUTPUT_BYTES:
        raise TooCostlyError(f"its result would be larger than {MAX_OUTPUT_BYTES >> 20} MB, the limit for one output")
    _allowance.get().spend(max(amount, 0))


def weigh(value: Any) -> int:
    """Pays for one pass over the value, and gives its size."""
    total, allowance = 0, _allowance.get()
    for size in _sizes(value):
        allowance.spend(size)
        total += size
    return total


def require_small(number: Any, power: Any = 1) -> None:
    if isinstance(number, int) and isinstance(power, int) and (number.bit_length() - 1) * max(power, 0) >= _MAX_BITS:
        raise TooCostlyError(f"a number would have more than {MAX_NUMBER_DIGITS:,} digits, the limit for an expression")


def _sizes(value: Any) -> Iterator[int]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield len(value) + 1
        elif isinstance(value, list | tuple | dict):
            yield len(value) + 1
            pending += (*value, *value.values()) if isinstance(value, dict) else value
        else:
            yield value.bit_length() // 3 + 1 if isinstance(value, int) else 1


def widths_in(specification: str) -> int:
    return sum(int(digits.lstrip("0")[:20] or 0) for digits in re.findall(r"\d+", specification))


def _count(value: Any) -> int:
    """A width is a number, or the text to pad with."""
    return len(value) if isinstance(value, str) else abs(int(value or 0))


def _product(left: Any, right: Any) -> int:
    times, repeated = (left, right) if isinstance(left, int) else (right, left)
    return times * weigh(repeated) if isinstance(times, int) and isinstance(repeated, str | list | tuple) else 0


def _power(base: Any, exponent: Any) -> int:
    require_small(base, exponent)
    return 0


def _percent(form: Any, values: Any) -> int:
    if not isinstance(form, str):
        return 0
    size = 0
    for key, specification in _PERCENT_FIELD.findall(form):
        if "*" in specification or "(" in key[1:]:
            raise TooCostlyError("a width must be written out in the format")
        size += widths_in(specification) + (weigh(values) if isinstance(values, Mapping) else 0)
    return size


def _replaced(text: Any, old: Any, new: Any, count: Any = None) -> int:
    return str(text).count(str(old)) * len(str(new))


def _wrapped(text: Any, width: int = 79, break_long_words: Any = True, wrapstring: Any = None, **_: Any) -> int:
    longest = max(map(len, re.split(r"[\t-\r ]", text) + re.findall(r"[\t-\r ]+", text)))
    lines = 2 * len(text) // max(int(width), 1) + len(text.splitlines())
    return lines * (len(wrapstring or "") + longest // _BULK) + longest**2 // _BULK


def _summed(items: Any, attribute: Any = None, start: Any = 0) -> int:
    copying = len(items) * weigh([items, start]) // _BULK if isinstance(start, list | tuple) else 0
    return copying + _looked_up(items, attribute)


def _looked_up(items: Any, *arguments: Any, **keywords: Any) -> int:
    """Each dot or comma in an `attribute` is one more look-up for every item."""
    texts = [text for text in (*arguments, *keywords.values()) if isinstance(text, str)]
    return len(items or ()) * sum(text.count(".") + text.count(",") for text in texts)


def _scanned(text: Any, chars: Any = None, *_: Any, **named: Any) -> int:
    return len(str(text)) * len(chars or named.get("sep") or "") // _BULK


def _padded(text: Any, width: Any = 0, *_: Any) -> int:
    return _count(width)


# What an operator, filter, method or test costs beyond one pass over its arguments, from those arguments.
EXTRA_COST: dict[str, Callable[..., int]] = {
    "*": _product,
    "**": _power,
    "%": _percent,
    "divisibleby": lambda value, num: _percent(value, num),
    "even": lambda value: _percent(value, 2),
    "odd": lambda value: _percent(value, 2),
    "format": lambda form, *values, **named: _percent(str(form), named or values),
    "in": lambda value, seq: weigh(value) * len(seq) // _BULK,
    "batch": lambda items, linecount, fill_with=None: 0 if fill_with is None else _count(linecount) * weigh(fill_with),
    "slice": lambda items, slices, fill_with=None: _count(slices) * (1 + weigh(fill_with)),
    "indent": lambda text, width=4, first=False, blank=False: _count(width) * (len(str(text).splitlines()) + 1),
    "round": lambda value, precision=0, method="": _power(10, _count(precision)),
    "striptags": lambda text: str(text).count("<") * len(str(text)) // _BULK**2,
    "replace": _replaced,
    "sum": _summed,
    "wordwrap": _wrapped,
    **dict.fromkeys(("trim", "strip", "lstrip", "rstrip", "rsplit", "rpartition"), _scanned),
    **dict.fromkeys(("map", "sort", "unique", "groupby", "min", "max", "join", "selectattr", "rejectattr"), _looked_up),
    **dict.fromkeys(("center", "ljust", "rjust", "zfill"), _padded),
}
