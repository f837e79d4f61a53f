"""Finds the list that a loop goes over in a text, such as a model's reply."""

import ast
from collections.abc import Iterable

from flowdeck.engine.base.data import Data, as_text, shorten, to_data
from flowdeck.engine.base.schemas import json_by_likelihood, json_in
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.journal import notes

_ADVICE = "Give the step that wrote it an `output_json`, and loop over a field of that"
_LARGEST_FOOTNOTE = 999


def items_in_text(frame: Frame, text: str) -> list[Data]:
    """Gives the one list that is meant, else the text as one item. Several that could be meant fail the step."""
    text = text.strip()
    if frame.recorded(notes.SIZE) and not frame.node.note(notes.LIST) and (found := _lists_among(json_in(text))):
        # An earlier version began this loop, and the list that it took stands.
        return next(filter(None, found), [])
    frame.record(notes.LIST, notes.Nothing())
    whole, fenced, in_prose = json_by_likelihood(text)
    lists = _lists_among(whole) or _lists_among(fenced) or _lists_among(_python_value(text))
    lists = lists or _lists_in_prose(frame, list(in_prose))
    if not lists:
        if "," in text or "\n" in text:
            frame.warn('`over` is text with no JSON list in it, so it is one item. Give a list such as ["a", "b"]')
        return [text] if text else []
    meant = {as_text(items): items for items in lists if items}
    if len(meant) > 1:
        first, second, *_ = (shorten(written, 40) for written in meant)
        raise frame.fail(f"`over` is text with several lists that could be meant: {first} and {second}. {_ADVICE}")
    if meant and not all(lists):
        taken = shorten(next(iter(meant)), 40)
        frame.warn(f"`over` is text with an empty list and {taken}, and the loop takes the one with items. {_ADVICE}")
    return next(iter(meant.values()), [])


def _lists_in_prose(frame: Frame, values: list[Data]) -> list[list[Data]]:
    """A lone number in brackets is a footnote's mark wherever the text has any other list."""
    if lists := _lists_among(value for value in values if not _is_footnote(value)):
        return lists
    if lists := _lists_among(values):
        frame.warn(f"`over` is text whose only list, {lists[0]}, may be a footnote's mark. {_ADVICE}")
    return lists


def _is_footnote(value: Data) -> bool:
    return isinstance(value, list) and len(value) == 1 and type(value[0]) is int and 0 <= value[0] <= _LARGEST_FOOTNOTE


def _lists_among(values: Iterable[Data]) -> list[list[Data]]:
    lists = []
    for value in values:
        if isinstance(value, dict):
            lists += _lists_among(value.values())
        elif isinstance(value, list):
            lists.append(value)
    return lists


def _python_value(text: str) -> list[Data]:
    """Reads a list or a map as Python prints one."""
    if not text.startswith(("[", "{")):
        return []
    try:
        return [to_data(ast.literal_eval(text))]
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return []
