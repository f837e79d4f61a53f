"""Typed values from people: a flow's inputs, the fields of a form, and the arguments of a tool."""

import json
import math
from collections.abc import Mapping

import msgspec

from flowdeck.engine.base.data import Data, as_text, shorten, to_data
from flowdeck.engine.base.errors import UsageError

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_TYPES: dict[str, tuple[type, str]] = {
    "boolean": (bool, "true or false"),
    "integer": (int, "a whole number"),
    "number": (float, "a number, such as 2.5"),
    "list": (list, 'a JSON list, such as ["a", "b"]'),
    "object": (dict, 'a JSON object, such as {"a": 1}'),
    "string": (str, "text"),
}


class FormField(msgspec.Struct, kw_only=True, omit_defaults=True):
    type: str = "string"
    description: str = ""
    choices: list[Data] | None = None
    default: Data = None
    required: bool = False


def type_name(value: Data) -> str:
    """The field type that a value belongs to; "any" for null."""
    return next((name for name, (kind, _) in _TYPES.items() if isinstance(value, kind)), "any")


def read_value(name: str, field: FormField, given: Data) -> Data:
    """The typed value, from itself or from the text that a person typed for it."""
    try:
        value = _convert(field.type, to_data(given))
    except (ValueError, KeyError, RecursionError):
        wanted = _TYPES[field.type][1] if field.type in _TYPES else "JSON data"
        raise UsageError(f"{name} must be {wanted}, not {shorten(repr(given))}.") from None
    if field.choices is None:
        return value
    for choice in field.choices:
        if as_text(choice) == as_text(value):
            return choice
    raise UsageError(f"{name} must be one of {', '.join(map(as_text, field.choices))}, not {shorten(repr(given))}.")


def read_form(fields: Mapping[str, FormField], given: Mapping[str, Data]) -> dict[str, Data]:
    if unknown := [name for name in given if name not in fields]:
        raise UsageError(f"There is no field {unknown[0]!r}. The fields are: {', '.join(fields) or 'none'}.")
    if missing := [name for name, field in fields.items() if field.required and name not in given]:
        raise UsageError(f"A value is needed for {', '.join(missing)}: add --set {missing[0]}=VALUE.")
    return {
        name: read_value(name, field, given[name]) if name in given else field.default for name, field in fields.items()
    }


def _convert(kind: str, value: Data) -> Data:
    if kind not in _TYPES:
        return value
    if kind == "string":
        return as_text(value)
    if isinstance(value, str):
        text = value.strip()
        value = _BOOLEANS[text.lower()] if kind == "boolean" else int(text) if kind == "integer" else _parse(kind, text)
    found = type_name(value)
    if found != kind and (kind, found) != ("number", "integer"):
        raise ValueError(found)
    return value


def _parse(kind: str, text: str) -> Data:
    if kind != "number":
        return to_data(json.loads(text))
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return int(text) if text.lstrip("+-").isdigit() else number
