"""Structured output: the shapes that a reply can be held to, and reading a value of that shape from it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from flowdeck.engine.base.data import Data, as_text, shorten, to_data
from flowdeck.engine.base.schemas import json_by_likelihood, schema_problem, validation_problem


class InvalidOutputError(Exception):
    """The value does not have the shape that was asked for."""


@dataclass(frozen=True)
class Decision:
    """`{response, decision}`, with the decision among the labels. The label alone will do, in any case."""

    labels: list[str]

    @property
    def properties(self) -> dict[str, Data]:
        return {"response": {"type": "string"}, "decision": {"type": "string", "enum": self.labels}}

    def read(self, candidate: Data) -> Data:
        fields = candidate if isinstance(candidate, dict) else {"decision": candidate}
        given = as_text(fields.get("decision"))
        fitting = [label for label in self.labels if _bare(label) == _bare(given)]
        if given in self.labels:
            fitting = [given]
        if len(fitting) != 1:
            raise InvalidOutputError(f"the decision must be one of {', '.join(self.labels)}")
        return {"response": fields.get("response", ""), "decision": fitting[0]}


class Labels(Decision):
    """Only the label."""

    @property
    def properties(self) -> dict[str, Data]:
        return {"decision": super().properties["decision"]}

    def read(self, candidate: Data) -> Data:
        return super().read(candidate)["decision"]


def _bare(label: str) -> str:
    return label.strip(" \n\t.!*`\"'。").casefold()


def json_schema(output_type: Any) -> dict[str, Data]:
    """`output_type` is a JSON Schema, a pydantic class or a Decision."""
    if isinstance(output_type, Decision):
        return {"type": "object", "properties": output_type.properties, "required": list(output_type.properties)}
    if isinstance(output_type, type) and issubclass(output_type, BaseModel):
        return output_type.model_json_schema()
    schema: dict[str, Data] = to_data(output_type)
    return schema


def outline_of(schema: dict[str, Data] | None) -> str:
    """Writes an object's fields as `{"sum": <integer>}`. It is empty for any other schema."""
    fields = []
    for name, about in (schema or {}).get("properties", {}).items():
        kind = about.get("type") if isinstance(about, dict) else None
        fields.append(f'"{name}": <{kind if isinstance(kind, str) else "value"}>')
    return f"{{{', '.join(fields)}}}" if fields else ""


def conform(value: Data, output_type: Any, *, from_model: bool = True) -> Data:
    """The value itself or, from text, the one JSON value in it that fits. A model must not misplace its fields."""
    groups: list[Iterable[Data]] = [*json_by_likelihood(value)] if isinstance(value, str) else [[value]]
    if isinstance(output_type, Decision) or (isinstance(output_type, dict) and output_type.get("type") == "string"):
        groups.append([value])
    problems = []
    for candidates in groups:
        fits = []
        for candidate in candidates:
            try:
                fit = _read(candidate, output_type)
                if from_model and not isinstance(output_type, Decision):
                    schema = json_schema(output_type)
                    _require_fields_in_place(candidate, schema, schema)
                fits.append(fit)
            except InvalidOutputError as misfit:
                problems.append(misfit)
        if any(fit != fits[0] for fit in fits):
            raise InvalidOutputError("it holds several different JSON values that fit, and only one is wanted")
        if fits:
            return fits[0]
    raise problems[0] if problems else InvalidOutputError(f"there is no JSON in {shorten(value, 60)!r}")


def _require_fields_in_place(value: Data, schema: Data, root: dict[str, Data]) -> None:
    """Where no field is `required`, the schema's own echo fits it, as do fields that are wrapped or misspelt."""
    if isinstance(schema, dict) and "$ref" in schema:
        schema = root.get("$defs", {}).get(schema["$ref"].removeprefix("#/$defs/"))
    if not isinstance(schema, dict):
        return
    if isinstance(value, list):
        for item in value:
            _require_fields_in_place(item, schema.get("items"), root)
    if not isinstance(value, dict) or not (wanted := schema.get("properties")):
        return
    if "properties" not in wanted and isinstance(value.get("properties"), dict):
        is_answered = any(name in value and value[name] != schema.get(name) for name in wanted)
        if not is_answered:
            raise InvalidOutputError(f"it repeats the schema. Give only the values of {', '.join(wanted)}")
    if not wanted.keys() & value.keys() and {name.casefold() for name in wanted} & set(_names_in(value)):
        raise InvalidOutputError(f"its own fields must be {', '.join(wanted)}, not {shorten(', '.join(value))}")
    for name in wanted:
        _require_fields_in_place(value.get(name), wanted[name], root)


def _names_in(value: Data) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield name.casefold()
            yield from _names_in(inner)


def _read(candidate: Data, output_type: Any) -> Data:
    if isinstance(output_type, Decision):
        return output_type.read(candidate)
    if isinstance(output_type, type) and issubclass(output_type, BaseModel):
        try:
            return to_data(output_type.model_validate(candidate))
        except ValidationError as error:
            raise InvalidOutputError(validation_problem(error)) from error
    if problem := schema_problem(candidate, output_type):
        raise InvalidOutputError(problem)
    return candidate
