"""Pieces of JSON Schema that say how a value is written in a flow file."""

from typing import Any

Schema = dict[str, Any]


def ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def either(*options: Schema) -> Schema:
    return options[0] if len(options) == 1 else {"anyOf": list(options)}


def some(item: Schema) -> Schema:
    """Allows a list, or one item in its place."""
    return either({"type": "array", "items": item}, item)


def map_of(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


TEXT: Schema = {"type": "string"}
NULL: Schema = {"type": "null"}
# The loader reads any scalar as text where text is meant.
SCALAR: Schema = {"type": ["string", "number", "boolean"]}
PROMPT = either(TEXT, ref("PromptFile"))
AGENT = either(TEXT, ref("Agent"))
STEPS = some(ref("step"))
TASKS = either(map_of(ref("task")), {"type": "array", "items": ref("task")})
