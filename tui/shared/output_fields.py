"""The fields of a form that edits a structured output."""

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.fields import FormField, type_name
from flowdeck.engine.journal.events import PauseOpened

_MOST_FIELDS = 60
_TYPES = {"array": "list"}


def has_form(pause: PauseOpened) -> bool:
    return pause.kind == "review" and isinstance(pause.content, dict) and 0 < len(pause.content) <= _MOST_FIELDS


def fields_of(output: dict[str, Data], schema: dict[str, Data]) -> dict[str, FormField]:
    """Has a field for each value, and for each that the schema allows. An enum is a choice."""
    properties = _resolved(schema, schema).get("properties", {})
    fields = {}
    for name in {**output, **properties}:
        value, rule = output.get(name), _resolved(properties.get(name), schema)
        kinds = [kind for kind in _listed(rule.get("type")) if kind != "null"]
        kind = _TYPES.get(kinds[0], kinds[0]) if len(kinds) == 1 else type_name(value)
        about = rule.get("description", "")
        fields[name] = FormField(type=kind, description=about, choices=rule.get("enum"), default=value)
    return fields


def _listed(value: Data) -> list[Data]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def _resolved(rule: Data, schema: dict[str, Data]) -> dict[str, Data]:
    """Looks through an optional value and a reference, which is how pydantic writes an enum."""
    if not isinstance(rule, dict):
        return {}
    options = [option for option in rule.get("anyOf") or rule.get("allOf") or () if option != {"type": "null"}]
    if len(options) == 1 and isinstance(options[0], dict):
        rule = options[0] | rule
    definitions = schema.get("$defs") or schema.get("definitions") or {}
    target = definitions.get(rule.get("$ref", "").rpartition("/")[2])
    return {**target, **rule} if isinstance(target, dict) else dict(rule)
