"""What an expression can do. A dot reaches only data, and each filter, method and operator pays for its work."""

import json
from collections.abc import Callable, ItemsView, Iterator, KeysView, ValuesView
from functools import partial, wraps
from typing import Any

import jinja2
from jinja2.filters import do_float, do_int, make_attrgetter
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment, SandboxedFormatter

from flowdeck.engine.base.data import as_text, shorten
from flowdeck.engine.language.cost import EXTRA_COST, require_small, spend, weigh, widths_in
from flowdeck.engine.language.near_misses import notice

_TEXT_METHODS = """capitalize casefold center count endswith find format index isalnum isalpha isdigit islower isspace
    isupper join ljust lower lstrip partition removeprefix removesuffix replace rjust rpartition rsplit rstrip split
    splitlines startswith strip title upper zfill"""
_METHODS_OF = {str: set(_TEXT_METHODS.split()), dict: {"get", "items", "keys", "values"}, list: {"count", "index"}}
METHODS = set().union(*_METHODS_OF.values())
# `random` would differ on a replay, `attr` reaches past the data, and the rest are for writing HTML or debugging.
_LEFT_OUT = ("random", "attr", "pprint", "urlize", "xmlattr")
# These never go through their value, so they stay quick on a long list that each item of a loop looks at.
_FREE = {"length", "count", "first", "last", "default", "d"}
_COSTLY_TESTS = ("divisibleby", "even", "odd", "in")
_CALL_COST = 5
_NOT_GIVEN: Any = object()


class Unset(jinja2.ChainableUndefined, jinja2.StrictUndefined):
    """False when tested, as in a condition, and an error in any other use."""

    __slots__ = ()

    def __bool__(self) -> bool:  # type: ignore[override]
        return False


class _Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(["+", "*", "**", "%"])

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, tuple) and hasattr(obj, "_asdict") and isinstance(argument, str):
            obj = obj._asdict()  # What `groupby` gives.
        try:
            return obj[argument]
        except (TypeError, LookupError):
            return self.undefined(f"there is no field or item {shorten(repr(argument))}")

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return _paid(operator, self.binop_table[operator], (left, right), {})


class _Formatter(SandboxedFormatter):
    def convert_field(self, value: Any, conversion: str | None) -> Any:
        weigh(value)
        return super().convert_field(value, conversion)

    def format_field(self, value: Any, format_spec: str) -> Any:
        spend(widths_in(format_spec))
        return super().format_field(value, format_spec)


def _paid(name: str, work: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    spend(_CALL_COST)
    if name != "in":
        weigh([arguments, keywords] if keywords else arguments)
    if name in EXTRA_COST:
        spend(EXTRA_COST[name](*arguments, **keywords))
    result = work(*arguments, **keywords)
    require_small(result)
    return list(result) if isinstance(result, Iterator | KeysView | ValuesView | ItemsView) else result


def _metered(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    # Jinja gives a function with this mark its context or environment first.
    skipped = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def metered(*arguments: Any, **keywords: Any) -> Any:
        return _paid(name, partial(function, *arguments[:skipped]), arguments[skipped:], keywords)

    return metered


def _call_method(value: Any, name: str, /, *arguments: Any, **keywords: Any) -> Any:
    if isinstance(value, Unset):
        value._fail_with_undefined_error()
    if not any(isinstance(value, kind) and name in names for kind, names in _METHODS_OF.items()):
        raise TypeError(f"{shorten(repr(type(value).__name__))} values have no method {name}()")
    if name == "get":
        return value.get(*arguments)
    if name == "format":
        return _Formatter(sandbox).vformat(value, arguments, keywords)
    if name == "join":
        return sandbox.filters["join"](*arguments, value)
    return _paid(name, getattr(type(value), name), (value, *arguments), keywords)


def _join(items: Any, d: Any = "", attribute: str | None = None) -> str:
    """Unlike Jinja's, it prints each item as a placeholder would: a map as JSON, and nothing as empty."""
    texts = [_text(item) for item in map(make_attrgetter(sandbox, attribute), items)]
    spend(sum(map(len, texts)) + len(texts) * len(between := _text(d)))
    return between.join(texts)


def _text(value: Any) -> str:
    return str(value) if isinstance(value, Unset) else as_text(value)


def _to_json(value: Any, indent: int | None = None) -> str:
    """Unlike Jinja's, it keeps the keys' order and escapes nothing for HTML."""
    spend(int(indent or 0))
    pieces = []
    for piece in json.JSONEncoder(ensure_ascii=False, indent=indent, default=str).iterencode(value):
        spend(len(piece))
        pieces.append(piece)
    return "".join(pieces)


def _combine(first: Any, second: Any) -> dict[Any, Any]:
    """Gives one map with the entries of both. The second wins, as in Ansible."""
    return {**first, **second}


def _int(value: Any, default: Any = _NOT_GIVEN, base: int = 10) -> Any:
    return _or_zero(do_int(value, default, base), value, "int", 0)


def _float(value: Any, default: Any = _NOT_GIVEN) -> Any:
    return _or_zero(do_float(value, default), value, "float", 0.0)


def _or_zero(number: Any, value: Any, name: str, zero: float) -> Any:
    """Jinja makes 0 of what is no number. That is noticed, unless the author gave the fallback."""
    if number is not _NOT_GIVEN:
        return number
    notice(f"`{name}` made 0 of {shorten(as_text(value), 40)!r}, which is not a number (`{name}(0)` allows that)")
    return zero


def _range(bounds: list[int]) -> list[int]:
    numbers = range(*bounds)
    spend((numbers.stop - numbers.start) // numbers.step * weigh(max(map(abs, bounds))) // 2)
    return list(numbers)


def _build() -> _Sandbox:
    built = _Sandbox(undefined=Unset, optimized=False)
    built.globals.clear()
    # Names with a space cannot be written in an expression. `expressions` puts them in place of syntax.
    own = {
        "combine": _combine,
        "join": _join,
        "string": _text,
        "tojson": _to_json,
        "make range": _range,
        "pay for": lambda value: value,
    }
    filters: dict[str, Any] = {**built.filters, **own, "int": _int, "float": _float}
    tests: dict[str, Any] = built.tests
    built.filters = {
        name: function if name in _FREE else _metered(name, function)
        for name, function in filters.items()
        if name not in _LEFT_OUT
    } | {"call method": _call_method}
    tests |= {name: _metered(name, tests[name]) for name in _COSTLY_TESTS}
    return built


sandbox = _build()
