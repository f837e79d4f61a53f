import datetime
import uuid
from typing import Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field

from flowdeck.engine.execution.samples import sample_of

NAMED = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "integer", "minimum": 50, "maximum": 100},
        {"type": "integer", "exclusiveMinimum": 1, "exclusiveMaximum": 3},
        {"type": "integer", "maximum": -2.5},
        {"type": "integer", "multipleOf": 5, "minimum": 11},
        {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        {"type": "string", "minLength": 40, "maxLength": 41},
        {"type": "string", "maxLength": 2},
        {"type": "string", "pattern": "^[A-Z]+$", "default": "AB"},
        {"type": ["null", "boolean"]},
        {"type": "array", "items": {"type": "integer"}, "minItems": 3, "uniqueItems": True},
        {"type": "array", "items": {"enum": ["a", "b"]}, "minItems": 2, "uniqueItems": True},
        {"type": "array", "maxItems": 0},
        {"type": "array", "prefixItems": [{"const": 1}, NAMED], "items": False},
        {"required": ["a"], "additionalProperties": {"type": "integer"}},
        {"allOf": [{"$ref": "#/$defs/a"}, {"$ref": "#/$defs/b"}], "$defs": {"a": NAMED, "b": {"required": ["n"]}}},
        {"oneOf": [NAMED, {"type": "null"}]},
        {"type": "object", "properties": {key: {"$ref": "#"} for key in "abcdefgh"}},
    ],
)
def test_a_stand_in_fits_its_schema(schema):
    jsonschema.validate(sample_of(schema), schema)


class Comment(BaseModel):
    id: uuid.UUID
    day: datetime.date
    mood: Literal["glad", "sad"]
    stars: float = Field(gt=0, le=0.5)
    parent: "Comment | None"
    replies: "list[Comment]"


def test_a_stand_in_fits_a_model_that_holds_itself():
    assert Comment.model_validate(sample_of(Comment.model_json_schema())).replies


def test_a_schema_that_nothing_fits_still_gives_an_answer():
    endless = {"properties": {key: {"$ref": "#"} for key in "abc"}, "required": list("abc")}
    assert sample_of(endless).keys() == set("abc")
    assert len(sample_of({"type": "array", "minItems": 10**9})) <= 10_000
