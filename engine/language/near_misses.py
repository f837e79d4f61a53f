"""Notices tests that come out as written, but likely not as meant, because a value is prose."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from flowdeck.engine.base.data import shorten
from flowdeck.engine.language.keywords import fold, mentions

ADVICE = "Give the step that wrote it an `output_json`, and test a field of that"

_DECORATION = " \t\r\n*_`\"'.!#>[]()。“”✅❌"
_SIGN_OF_PROSE = re.compile(r"[.!:*`](\s|$)|\n|[。，：]| [-–—] |\d/\d")
_NOES = ("no", "false", "none", "null", "0")
_noticed: ContextVar[list[str] | None] = ContextVar("near_misses", default=None)


@contextmanager
def noticing() -> Iterator[list[str]]:
    """Collects what `notice` is told meanwhile, however deep in an expression."""
    found: list[str] = []
    token = _noticed.set(found)
    try:
        yield found
    finally:
        _noticed.reset(token)


def notice(near_miss: str) -> None:
    if (found := _noticed.get()) is not None and near_miss not in found:
        found.append(near_miss)


def check_unequal(value: str, wanted: str) -> None:
    """For a value that is not the wanted text: notices if it says so all the same."""
    is_decorated = _bare(value) == _bare(wanted) != ""
    is_prose = _SIGN_OF_PROSE.search(value) or (wanted.isupper() and not value.isupper() and wanted in value.split())
    said = mentions(value, wanted) if is_prose else ()
    if is_decorated or any(mention.is_whole_word and mention.stance != "negated" for mention in said):
        notice(f"{shorten(value, 40)!r} is close to {wanted!r}, but does not equal it")


def check_contained(value: str, wanted: str) -> None:
    """For a value that holds the wanted text: notices if it does so only to deny it."""
    is_denied = (mention.stance == "negated" for mention in mentions(value, wanted))
    if next(is_denied, False) and all(is_denied):
        notice(f"{shorten(value, 40)!r} holds {wanted!r}, but negates it")


def check_true(value: str) -> None:
    """For a text that counts as true: notices if it reads as a no."""
    if _bare(re.split(r"[,.:!](?:\s|$)|\n", value.strip(), maxsplit=1)[0]) in _NOES:
        notice(f"{shorten(value, 40)!r} counts as true, as it is not empty")


def _bare(text: str) -> str:
    return fold(text).strip(_DECORATION)
