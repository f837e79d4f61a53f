"""Structured and untidy replies, from the server to the next step."""

import json
from pathlib import Path

import pytest
from pydantic import BaseModel, Field

from flowdeck.engine import Agent, AgentFlow, Step
from flowdeck.engine.agents.structured import conform
from tests.support.gateway import SCORE
from tests.support.model_server import Answer, Refusal, call
from tests.support.yaml_flows import run_yaml, write

pytestmark = pytest.mark.usefixtures("transport")

READER = Agent(name="reader", tools=["read_file"])


def run(*steps):
    return AgentFlow(steps=list(steps)).run("go")


def test_fenced_json_is_taken_out_with_no_further_call(model_server):
    model_server.script('Here you are:\n```json\n{"score": 91}\n```')
    result = run_yaml(f"""
        steps:
          - {{action: Score it, output_json: {json.dumps(SCORE)}, output_variable: verdict, output_file: out.json}}
          - if: {{condition: "{{{{verdict.score}}}} > 80", then: [{{set: {{passed: true}}}}]}}
    """)
    assert (result.variables["passed"], result.usage.calls) == (True, 1)
    assert json.loads(Path("out.json").read_text()) == {"score": 91}
    assert model_server.requests[0].body["response_format"]["json_schema"]["schema"] == SCORE


def test_a_reply_that_does_not_fit_is_repaired_and_billed(model_server):
    class Verdict(BaseModel):
        score: int = Field(le=100)

    model_server.script('{"score": 900}', '{"score": 90}')
    result = run(Step(action="Score it", output_json=Verdict))
    assert (result.output, result.usage.calls) == ({"score": 90}, 2)
    *_, said, repair = model_server.requests[1].messages
    assert said["content"] == '{"score": 900}' and "less than or equal to 100" in repair["content"]


def test_repairs_are_bounded_and_a_resume_asks_afresh(model_server):
    model_server.script("pretty good")
    flow = AgentFlow(steps=[Step(name="judge", action="Score it", output_json=SCORE)])
    result = flow.run()
    assert (result.status, result.usage.calls) == ("failed", 3)
    assert result.error.startswith("judge: openai/gpt-6-luna: the reply does not fit its schema")
    model_server.script('{"score": 1}')
    assert flow.resume(result.id).output == {"score": 1}
    assert model_server.requests[3].messages == model_server.requests[0].messages


def test_an_agent_with_tools_is_held_to_the_schema_only_once_it_has_missed(model_server):
    write("a.txt", "nine")
    model_server.script(call("read_file", path="a.txt"), "It is nine.", '{"score": 9}')
    assert run(Step(agent=READER, output_json=SCORE)).output == {"score": 9}
    assert ["response_format" in request.body for request in model_server.requests] == [False, False, True]


def test_text_fits_a_schema_for_text_even_with_json_in_it():
    assert conform("See [1] and [2].", {"type": "string"}) == "See [1] and [2]."


def test_of_two_values_that_fit_neither_is_taken_for_the_answer(model_server):
    model_server.script('The form is {"score": 0}, so I say {"score": 85}.', '{"score": 85}')
    assert run(Step(action="Score it", output_json=SCORE)).output == {"score": 85}
    assert "several different JSON values" in model_server.requests[1].prompt


@pytest.mark.parametrize(
    "reply",
    ['Like {"score": 0}:\n```json\n{"score": 85}\n```', '{"score": 85}. Again: {"score": 85}', '[1] {"score": 85}'],
)
def test_a_value_that_stands_out_is_the_answer(reply):
    assert conform(reply, SCORE) == {"score": 85}


def test_thinking_steers_no_route_and_reaches_no_later_prompt(model_server):
    model_server.script(Answer(["<thi", "nk>maybe refund?</th", "ink>ship"]), '<think>{"score": 1}</think>{"score": 2}')
    result = run_yaml(f"""
        steps:
          - action: Decide
          - route:
              refund: [{{stop: {{status: failed}}}}]
              ship: [{{action: Score it, output_json: {json.dumps(SCORE)}}}]
    """)
    assert result.output == {"score": 2}
    assert "refund" not in json.dumps(model_server.requests[1].body)


def test_braces_in_a_prompt_and_in_a_reply_reach_the_model_as_written(model_server):
    model_server.script("{{threshold}}", "ok")
    sample = '{"a": {"b": 1}} and a lone {'
    AgentFlow(steps=[Step(action="{{input}} " + sample), Step(action="Next")], variables={"threshold": 1}).run("go")
    first, second = model_server.requests
    assert first.prompt == f"go {sample}" and "{{threshold}}" in second.prompt


def test_two_calls_at_one_index_both_run(model_server):
    def fragment(name):
        function = {"name": "read_file", "arguments": json.dumps({"path": str(write(f"{name}.txt", name))})}
        return {"tool_calls": [{"index": 0, "id": f"id-{name}", "type": "function", "function": function}]}

    model_server.script(Answer(deltas=[fragment("one"), fragment("two")], finish="tool_calls"), "read both")
    assert run(READER).output == "read both"
    *_, asked, one, two = model_server.requests[1].messages
    assert [json.loads(each["function"]["arguments"])["path"] for each in asked["tool_calls"]] == ["one.txt", "two.txt"]
    assert [(each["tool_call_id"], each["content"]) for each in (one, two)] == [("id-one", "one"), ("id-two", "two")]


def test_a_huge_tool_result_is_cut_with_a_note_for_model_and_user(model_server):
    def dump() -> str:
        return "line of text\n" * 160_000

    too_long = Refusal(400, "too long", code="context_length_exceeded")
    model_server.script(call("dump"), lambda sent: too_long if sent.size > 50_000 else "summary")
    result = run(Agent(tools=[dump]))
    assert result.output == "summary" and "was cut" in result.warnings[0]
    assert "[Cut short" in model_server.requests[1].prompt


def test_estimated_tokens_are_said_to_be_so(model_server):
    model_server.script(Answer("hello", usage=None))
    assert "tokens are estimated" in run(Agent()).warnings[0]


def test_a_repair_outlines_the_fields_and_the_outline_is_no_answer(model_server):
    schema = {"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]}
    model_server.script(json.dumps(schema), '{"sum": <integer>}', '{"sum": 5}')

    result = AgentFlow(steps=[Step(action="Add 2 and 3.", output_json=schema)]).run()

    assert result.output == {"sum": 5}
    assert model_server.requests[1].prompt.endswith('{"sum": <integer>}')
