"""Checks that an `output_json` is a JSON Schema."""

from typing import Any

from flowdeck.engine.base.data import shorten

_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
# With none of these, a schema lets everything through.
_RULES = {"type", "properties", "items", "enum", "const", "$ref", "anyOf", "oneOf", "allOf", "required", "not", "if"}
_SIMPLE_VALUES = {
    **dict.fromkeys(("title", "description", "format"), (str,)),
    **dict.fromkeys(("minimum", "maximum"), (int, float)),
    "additionalProperties": (bool,),
    "enum": (list,),
}
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength")


def schema_fault(schema: dict[str, Any]) -> str | None:
    if schema and not schema.keys() & _RULES:
        return "it has no `type`. For a map, write {type: object, properties: {NAME: {type: string}}}."
    if _is_plainly_right(schema):
        return None
    import jsonschema

    try:
        default = jsonschema.Draft202012Validator
        named = isinstance(schema.get("$schema"), str)
        (jsonschema.validators.validator_for(schema, default) if named else default).check_schema(schema)
    except jsonschema.SchemaError as error:
        path = list(map(str, error.absolute_path))
        if path[-1:] == ["type"] and isinstance(error.instance, str):
            return f"{'.'.join(path)} is {shorten(error.instance)!r}. The types are: {', '.join(_TYPES)}."
        return f"{'.'.join(path)}: {shorten(error.message, 200)}."
    except (RecursionError, ValueError, OverflowError):
        return "it is too deep or too odd to be read."
    return None


def _is_plainly_right(schema: Any) -> bool:
    """Passes the usual schema without importing jsonschema, which would take `check` past its start-up target."""
    return isinstance(schema, dict) and all(_is_plain_rule(key, value) for key, value in schema.items())


def _is_plain_rule(key: str, value: Any) -> bool:
    match key:
        case "type":
            return value in _TYPES
        case "items":
            return _is_plainly_right(value)
        case "properties":
            return isinstance(value, dict) and all(map(_is_plainly_right, value.values()))
        case "required":
            return type(value) is list and all(type(name) is str for name in value) and len(set(value)) == len(value)
    return type(value) is int and value >= 0 if key in _COUNTS else type(value) in _SIMPLE_VALUES.get(key, ())
