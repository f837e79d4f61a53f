"""Reads the items of a JSON list, or of a file with a JSON value on each line."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator

from flowdeck.engine.base.data import Data, shorten
from flowdeck.engine.base.errors import UsageError

_SPACE = re.compile(r"\s*")
_LINES_SUFFIXES = (".jsonl", ".ndjson")


def parse_json_items(text: str, name: str) -> tuple[list[Data], list[str]]:
    """Gives the items, and the warnings about them. Raises UsageError."""
    values = list(_values(text, name))
    if len(values) != 1:
        return values, []
    value, is_lines = values[0], name.lower().endswith(_LINES_SUFFIXES)
    if isinstance(value, list) and is_lines:
        return value, [f"{name} holds one list, whose values are taken as the items. Name the file .json."]
    if isinstance(value, list):
        return value, []
    if is_lines:
        return values, []
    fields = value if isinstance(value, dict) else {}
    lists = ", ".join(repr(shorten(key, 40)) for key, inner in fields.items() if isinstance(inner, list))
    remedy = f"Save the list under {lists} on its own" if lists else "Put [ and ] around it"
    raise UsageError(f"{name} holds one value, and no list of items. {remedy}, or name the file .jsonl for one item.")


def looks_like_json(text: str) -> bool:
    """Says whether the whole text is one JSON list or object."""
    try:
        return text.lstrip().startswith(("[", "{")) and json.loads(text) is not None
    except (ValueError, RecursionError):
        return False


def _values(text: str, name: str) -> Iterator[Data]:
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_constant=_number, parse_float=_number)
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise UsageError(f"{name}, {place}: this is not JSON ({error.msg}). Mend it there.") from None
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, space.end()) + 1
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise UsageError(f"{name}, in the value that starts on line {line}: {cause}.") from None
        yield value


def _object(pairs: list[tuple[str, Data]]) -> dict[str, Data]:
    if len(fields := dict(pairs)) < len(pairs):
        twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"an object has the key {shorten(twice)!r} twice. Rename one of them")
    return fields


def _number(written: str) -> float:
    if not math.isfinite(number := float(written)):
        raise ValueError(f"{shorten(written, 20)} is no number that JSON can hold. Write null, or put it in quotes")
    return number
