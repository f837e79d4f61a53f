"""JSON Schema: checking a value against one, and finding the JSON in an untidy reply."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from flowdeck.engine.base.data import Data, shorten, to_data

if TYPE_CHECKING:
    import jsonschema
    from pydantic import ValidationError

_FENCE = re.compile(r"```[\w-]*[ \t]*\n?(.*?)```", re.DOTALL)
# `[ ]` in prose is a checkbox.
_OPENING = re.compile(r"\{|\[(?! \])")
# What was meant as JSON, although its keys may lack their quotes.
_MEANT_AS_JSON = re.compile(r"""\{\s*["']?[\w -]+["']?\s*:|\[\s*[{\["']""")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]|\\.)*+"|[][{}]')
_MOST_STARTS = 200
# What jsonschema raises when a keyword holds the wrong kind of value.
_MALFORMED = (RecursionError, TypeError, AttributeError, re.error)


def schema_problem(value: Data, schema: dict[str, Data]) -> str | None:
    """What is wrong with the value, in a line; None if it fits."""
    from jsonschema.exceptions import best_match

    error = best_match(schema_errors(value, schema))
    if error is None:
        return None
    where = ".".join(map(str, error.absolute_path))
    return (f"{where}: " if where else "") + shorten(error.message, 300)


def schema_errors(value: Data, schema: dict[str, Data]) -> list["jsonschema.ValidationError"]:
    """All that is wrong with the value. A broken schema fits nothing."""
    import jsonschema
    import referencing
    from referencing.exceptions import Unresolvable

    validator = _tolerant(jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator))
    try:
        # An empty registry, so that a `$ref` is never fetched from the network.
        return list(validator(schema, registry=referencing.Registry()).iter_errors(value))
    except (Unresolvable, jsonschema.exceptions.UnknownType, *_MALFORMED) as broken:
        return [jsonschema.ValidationError(f"the schema itself is broken ({shorten(str(broken), 200)})", schema={})]


def validation_problem(error: "ValidationError") -> str:
    """The same for a value that a pydantic class has refused."""
    return "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())


@cache
def _tolerant(draft: Any) -> Any:
    """MCP servers send patterns that only JavaScript reads. Those are left to the server, and all else is checked."""
    import jsonschema

    def pattern(*arguments: Any) -> Iterator[Any]:
        with suppress(re.error):
            yield from draft.VALIDATORS["pattern"](*arguments)

    return jsonschema.validators.extend(draft, {"pattern": pattern})  # type: ignore[no-untyped-call]


def parse_json(text: str) -> Data:
    """Raises ValueError also for what `json` would change in silence: a key with two values, NaN or infinity."""
    try:
        return to_data(json.loads(text, object_pairs_hook=_one_each, parse_constant=_finite, parse_float=_finite))
    except RecursionError as error:
        raise ValueError("it nests too deeply") from error


def _one_each(pairs: list[tuple[str, Data]]) -> dict[str, Data]:
    fields = dict(pairs)
    for key, value in pairs:
        if fields[key] is not value and fields[key] != value:
            raise ValueError(f"the key {key!r} has two values")
    return fields


def _finite(written: str) -> float:
    if not math.isfinite(number := float(written)):
        raise ValueError(f"{written} is not a number that JSON can hold")
    return number


def json_in(text: str) -> Iterator[Data]:
    """Each JSON value that the text may mean, likeliest first."""
    return chain.from_iterable(json_by_likelihood(text))


def json_by_likelihood(text: str) -> list[Iterator[Data]]:
    """All of the text, its fenced blocks, and parts of its sentences. Values in one group are equally likely."""
    return [_whole([text]), _whole(_FENCE.findall(text)), _in_prose(text)]


def _whole(blocks: list[str]) -> Iterator[Data]:
    for block in blocks:
        with suppress(ValueError, RecursionError):
            yield to_data(json.loads(block))


def _end_of_broken(text: str, start: int) -> int:
    """Where the brackets close that open at `start`. If they never do, or hold only prose, `start` itself."""
    if not _MEANT_AS_JSON.match(text, start):
        return start
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        if depth == 0:
            return token.end()
    return start


def _in_prose(text: str) -> Iterator[Data]:
    decoder, end = json.JSONDecoder(), 0
    for opening in islice((match for match in _OPENING.finditer(text) if match.start() >= end), _MOST_STARTS):
        try:
            value, end = decoder.raw_decode(text, opening.start())
            yield to_data(value)
        except json.JSONDecodeError as error:
            # What lies inside a broken value is a fragment of it, not an answer.
            end = max(error.pos, _end_of_broken(text, opening.start()))
        except (ValueError, RecursionError):
            return
