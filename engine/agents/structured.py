"""Structured output: the shapes that a reply can be held to, and reading a value of that shape from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError

from flowdeck.engine.base.data import Data, shorten, to_data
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
        given = str(fields.get("decision")).strip(" \n\t.!*`\"'").casefold()
        if (label := next((label for label in self.labels if label.casefold() == given), None)) is None:
            raise InvalidOutputError(f"the decision must be one of {', '.join(self.labels)}")
        return {"response": fields.get("response", ""), "decision": label}


class Labels(Decision):
    """Only the label."""

    @property
    def properties(self) -> dict[str, Data]:
        return {"decision": super().properties["decision"]}

    def read(self, candidate: Data) -> Data:
        return super().read(candidate)["decision"]


def json_schema(output_type: Any) -> dict[str, Data]:
    """`output_type` is a JSON Schema, a pydantic class or a Decision."""
    if isinstance(output_type, Decision):
        return {"type": "object", "properties": output_type.properties, "required": list(output_type.properties)}
    if isinstance(output_type, type) and issubclass(output_type, BaseModel):
        return output_type.model_json_schema()
    schema: dict[str, Data] = to_data(output_type)
    return schema


def conform(value: Data, output_type: Any) -> Data:
    """The value itself or, from text, the one JSON value in it that fits."""
    groups: list[Iterable[Data]] = [*json_by_likelihood(value)] if isinstance(value, str) else [[value]]
    if isinstance(output_type, Decision) or (isinstance(output_type, dict) and output_type.get("type") == "string"):
        groups.append([value])
    problems = []
    for candidates in groups:
        fits = []
        for candidate in candidates:
            try:
                fits.append(_read(candidate, output_type))
            except InvalidOutputError as misfit:
                problems.append(misfit)
        if any(fit != fits[0] for fit in fits):
            raise InvalidOutputError("it holds several different JSON values that fit, and only one is wanted")
        if fits:
            return fits[0]
    raise problems[0] if problems else InvalidOutputError(f"there is no JSON in {shorten(value, 60)!r}")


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
