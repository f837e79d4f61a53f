"""Fits JSON Schemas to what providers take. Replies and arguments are still checked against the schema as written."""

from collections.abc import Callable

from flowdeck.engine.base.data import Data, as_text

Schema = dict[str, Data]

_HOLD_A_MAP = ("properties", "$defs", "definitions", "patternProperties")
_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
_SAY_WHAT_IT_IS = ("type", "$ref", "enum", "const", "properties", "items", *_ALTERNATIVES)
_SCALARS = [{"type": "string"}, {"type": "number"}, {"type": "boolean"}]
_ANY_VALUE = [*_SCALARS, {"type": "array", "items": {"anyOf": _SCALARS}}, {"type": "object"}]
_CLAUDE_ENFORCES = {"type", "properties", "required", "items", "enum", "const", "anyOf", "$ref", "$defs", "title"}


def fit_parameters(schema: Schema, *, for_gemini: bool) -> Schema:
    """Gives a tool's parameters as the one plain object that every provider wants at the top."""
    return fit_schema(_as_one_object(schema), for_gemini=for_gemini)


def fit_schema(schema: Schema, *, for_gemini: bool) -> Schema:
    fitted: Schema = _rewrite(schema, _with_items)
    return _rewrite(fitted, _with_a_type) if for_gemini else fitted


def closed_for_claude(schema: Schema) -> Schema | None:
    """Gives the schema in the subset that Claude enforces, or None if that would rule out a right answer."""
    try:
        closed: Schema = _rewrite(_rewrite(schema, _with_items), _closed)
    except _TooOpenError:
        return None
    return None if _refers_to_itself(schema, schema, ()) else closed


class _TooOpenError(Exception):
    pass


def _rewrite(schema: Data, change: Callable[[Schema], Schema]) -> Data:
    """Applies a change to a schema and to each one inside it, the innermost first."""
    if isinstance(schema, list):
        return [_rewrite(each, change) for each in schema]
    if schema is True:
        return change({})
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _HOLD_A_MAP and isinstance(value, dict):
            copy[key] = {name: _rewrite(inner, change) for name, inner in value.items()}
        elif key in ("items", "prefixItems", *_ALTERNATIVES):
            copy[key] = _rewrite(value, change)
    return change(copy)


def _is(schema: Schema, kind: str) -> bool:
    given = schema.get("type")
    return kind in given if isinstance(given, list) else given == kind


def _noted(schema: Schema, unsaid: Schema) -> Schema:
    """Moves what the schema can no longer say into its description, where the model still reads it."""
    if not unsaid:
        return schema
    return schema | {"description": f"{schema.get('description', '')} {as_text(unsaid)}".strip()}


def _with_items(schema: Schema) -> Schema:
    """OpenAI and Gemini refuse an array with no `items`, as a tuple has."""
    items = schema.get("items")
    places = items if isinstance(items, list) else schema.get("prefixItems")
    if not places:
        return schema | {"items": {}} if _is(schema, "array") and not isinstance(items, dict) else schema
    kinds = list({as_text(kind): kind for kind in [*places, items] if isinstance(kind, dict)}.values())
    rest = {key: value for key, value in schema.items() if key not in ("prefixItems", "additionalItems")}
    if len(kinds) == 1:
        return rest | {"items": kinds[0]}
    return _noted(rest | {"items": {"anyOf": kinds}}, {"prefixItems": places})


def _with_a_type(schema: Schema) -> Schema:
    """Gemini would be told that a value of any type is an object, and nothing of what a map holds."""
    if isinstance(schema.get("additionalProperties"), dict):
        schema = _noted(schema, {"additionalProperties": schema["additionalProperties"]})
    return schema if any(key in schema for key in _SAY_WHAT_IT_IS) else schema | {"anyOf": _ANY_VALUE}


def _as_one_object(schema: Schema) -> Schema:
    schema = _resolved(schema, schema)
    unsaid = {key: schema[key] for key in (*_ALTERNATIVES, "not", "enum") if key in schema}
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", []))
    for key in _ALTERNATIVES:
        branches = [_resolved(branch, schema) for branch in schema.get(key, ()) if isinstance(branch, dict)]
        for branch in branches:
            for name, inner in branch.get("properties", {}).items():
                known = properties.get(name, inner)
                properties[name] = inner if known == inner else {"anyOf": [known, inner]}
        for name in (name for branch in branches for name in branch.get("required", ())):
            if key == "allOf" or all(name in branch.get("required", ()) for branch in branches):
                required.append(name)
    plain = {key: value for key, value in schema.items() if key not in unsaid}
    plain |= {"type": "object", "properties": properties}
    return _noted(plain | {"required": list(dict.fromkeys(required))} if required else plain, unsaid)


def _resolved(schema: Schema, root: Schema) -> Schema:
    target = _target(schema.get("$ref"), root)
    return target | {key: value for key, value in schema.items() if key != "$ref"} if target else schema


def _target(reference: Data, root: Schema) -> Schema | None:
    if not isinstance(reference, str) or not reference.startswith("#"):
        return None
    found: Data = root
    for name in reference.split("/")[1:]:
        found = found.get(name) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else None


def _closed(schema: Schema) -> Schema:
    if "oneOf" in schema:
        schema = {("anyOf" if key == "oneOf" else key): value for key, value in schema.items()}
    is_typed = any(key in schema for key in ("type", "$ref", "enum", "const", "anyOf"))
    if not is_typed or schema.keys() & {"allOf", "patternProperties", "definitions"}:
        raise _TooOpenError
    kept = {key: value for key, value in schema.items() if key in _CLAUDE_ENFORCES or key == "description"}
    if _is(schema, "object"):
        properties = schema.get("properties", {})
        if not properties or schema.get("additionalProperties", False) is not False:
            raise _TooOpenError
        if not properties.keys() >= set(schema.get("required", ())):
            raise _TooOpenError
        kept["additionalProperties"] = False
    return _noted(kept, {key: value for key, value in schema.items() if key not in kept})


def _refers_to_itself(schema: Data, root: Schema, path: tuple[str, ...]) -> bool:
    if isinstance(schema, list):
        return any(_refers_to_itself(each, root, path) for each in schema)
    if not isinstance(schema, dict):
        return False
    if isinstance(reference := schema.get("$ref"), str):
        return reference in path or _refers_to_itself(_target(reference, root), root, (*path, reference))
    return any(_refers_to_itself(value, root, path) for key, value in schema.items() if key != "$defs")
