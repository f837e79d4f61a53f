"""Converts a tool's nearly right arguments, such as "3" for an integer, where only one reading fits the schema."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from typing import TYPE_CHECKING

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.schemas import parse_json, schema_errors

if TYPE_CHECKING:
    from jsonschema import ValidationError

Path = tuple[str | int, ...]

# Each conversion checks the whole again, so that the work is bounded.
_MOST_CONVERSIONS = 200
_ONE_ITEM = re.compile(r"[^\s,;|\[\]{}]+")
_LEFT_OUT = object()


def coerce(arguments: dict[str, Data], schema: dict[str, Data]) -> dict[str, Data]:
    """The arguments with each such value converted. What still does not fit is left for the caller to refuse."""
    tried: set[Path] = set()
    while len(tried) < _MOST_CONVERSIONS:
        misfits = _misfits(arguments, schema)
        path = next((path for path in misfits if path and path not in tried), None)
        if path is None:
            break
        tried.add(path)
        candidates = (_with(arguments, path, reading) for reading in _readings(path, misfits[path]))
        fitting = [candidate for candidate in candidates if path not in _misfits(candidate, schema)]
        if len(fitting) == 1:
            arguments = fitting[0]
    return arguments


def _misfits(arguments: dict[str, Data], schema: dict[str, Data]) -> dict[Path, list["ValidationError"]]:
    """The values that are of the wrong kind. One that is only out of range has no other reading."""
    found: dict[Path, list[ValidationError]] = {}
    for error in _causes(schema_errors(arguments, schema)):
        if error.validator in ("type", "enum", "const"):
            found.setdefault(tuple(error.absolute_path), []).append(error)
    return found


def _causes(errors: Iterable["ValidationError"]) -> Iterator["ValidationError"]:
    """Looks into `anyOf`. Where a branch takes the value's kind, the other branches' complaints are left out."""
    for error in errors:
        if not error.context:
            yield error
            continue
        other_kinds = {each.schema_path[0] for each in error.context if each.validator == "type" and not each.path}
        close = [each for each in error.context if each.schema_path[0] not in other_kinds]
        yield from _causes(close or error.context)


def _readings(path: Path, errors: list["ValidationError"]) -> list[Data]:
    value = errors[0].instance
    if value is None:
        # Models send null for an argument that they mean to leave out.
        return [_LEFT_OUT] if isinstance(path[-1], str) else []
    if type(value) is int:
        return [str(value), [value]]
    if not isinstance(value, str):
        return []
    text = value.strip()
    choices = [choice for error in errors if error.validator == "enum" for choice in error.validator_value]  # type: ignore[union-attr]
    readings: list[Data] = [
        choice for choice in choices if isinstance(choice, str) and choice.casefold() == text.casefold()
    ]
    with suppress(ValueError):
        parsed = parse_json(text.lower() if text.lower() in ("true", "false") else text)
        is_whole = isinstance(parsed, float) and re.fullmatch(r"-?\d{1,15}\.0+", text)
        readings.append(int(parsed) if is_whole else parsed)
    return [*readings, [value]] if _ONE_ITEM.fullmatch(value) else readings


def _with(arguments: dict[str, Data], path: Path, value: Data) -> dict[str, Data]:
    changed = deepcopy(arguments)
    holder: Data = changed
    for key in path[:-1]:
        holder = holder[key]
    if value is _LEFT_OUT:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return changed
