"""Schemas are fitted to providers with their meaning kept."""

import jsonschema
import pytest

from flowdeck.engine.models.schemas import closed_for_claude, fit_parameters
from tests.support.gateway import CLAUDE, complete, failure
from tests.support.model_server import call

NUMBER, TEXT = {"type": "number"}, {"type": "string"}


def holding(**properties):
    return {"type": "object", "properties": properties}


def tool(name, parameters):
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


@pytest.mark.parametrize("for_gemini", [False, True])
@pytest.mark.parametrize(
    ("schema", "values"),
    [
        ({}, ["a", 1, True, ["a"], {"a": 1}]),
        ({"type": "array"}, [[], ["a", 1]]),
        ({"type": "array", "prefixItems": [NUMBER, NUMBER], "minItems": 2}, [[1.5, 2]]),
        ({"type": "array", "items": [TEXT, NUMBER]}, [["a", 2]]),
        (holding(items=TEXT, anyOf=NUMBER), [{"items": "a", "anyOf": 1}]),
    ],
    ids=["untyped", "no items", "a tuple", "an old tuple", "keywords as names"],
)
def test_every_right_argument_still_fits(schema, values, for_gemini):
    fitted = fit_parameters(holding(x=schema), for_gemini=for_gemini)
    inner = fitted["properties"]["x"]
    assert inner.get("type") != "array" or (isinstance(inner["items"], dict) and "prefixItems" not in inner)
    assert inner or not for_gemini
    for value in values:
        jsonschema.validate({"x": value}, fitted)


def test_alternatives_at_the_top_become_one_object_and_are_described():
    by_id = holding(kind={"const": "id"}, id=NUMBER) | {"required": ["kind", "id"]}
    by_name = holding(kind={"const": "name"}, name=TEXT) | {"required": ["kind", "name"]}
    fitted = fit_parameters({"oneOf": [{"$ref": "#/$defs/a"}, by_name], "$defs": {"a": by_id}}, for_gemini=False)
    assert (fitted["type"], fitted["required"], "oneOf" in fitted) == ("object", ["kind"], False)
    assert "oneOf" in fitted["description"]
    jsonschema.validate({"kind": "id", "id": 1}, fitted)
    jsonschema.validate({"kind": "name", "name": "a"}, fitted)


@pytest.mark.parametrize(
    "inner",
    [{"type": "object"}, {"type": "object", "additionalProperties": NUMBER}, {}, {"type": "array"}, {"$ref": "#"}],
    ids=str,
)
async def test_claude_is_not_held_to_a_schema_that_it_would_narrow(model_server, transport, inner):
    await complete(model=CLAUDE, schema=holding(x=inner))
    assert not model_server.requests[0].body.keys() & {"output_config", "output_format", "tools"}


def test_what_claude_cannot_enforce_is_described():
    closed = closed_for_claude(holding(score={"type": "integer", "maximum": 9}))
    described = {"type": "integer", "description": '{"maximum": 9}'}
    assert closed == holding(score=described) | {"additionalProperties": False}


async def test_a_name_that_gemini_refuses_is_changed_there_and_back(model_server):
    model_server.script(call("_3d_view"))
    reply = await complete(model="openrouter/google/gemini-3.8-flash", tools=[tool("3d_view", {})])
    assert (list(model_server.requests[0].tools), reply.tool_calls[0].name) == (["_3d_view"], "3d_view")


async def test_too_many_tools_are_refused_before_any_request(model_server):
    error = await failure(model="groq/m", tools=[tool(f"t{number}", {}) for number in range(129)])
    assert "129 tools" in str(error) and not model_server.requests
