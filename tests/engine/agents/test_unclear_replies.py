import json

import pytest
from pydantic import BaseModel

from flowdeck.engine import Agent, AgentFlow, Step, Team, approve, reject
from flowdeck.engine.agents.structured import InvalidOutputError, Labels, conform
from tests.support.model_server import Answer, call, delegate
from tests.support.yaml_flows import run_yaml, write

SCORE = {"type": "object", "properties": {"score": {"type": "integer"}}}
ITEM = "'{{item}}'"


class Score(BaseModel):
    score: int = 0


class Scores(BaseModel):
    rows: list[Score] = []


def after(reply, step):
    """Runs a step on what an earlier one said."""
    return run_yaml(f"steps: [{{name: said, set: {{previous_output: '{{{{input}}}}'}}}}, {step}]", reply)


def gives(value):
    return f"[{{set: {{previous_output: {value}}}}}]"


@pytest.mark.parametrize(
    ("reply", "taken", "warnings"),
    [("Not approved.", "b", 0), ("这是退款问题。", "c", 0), ("退款 is approved", "a", 1), ("不是退款", "d", 1)],
)
def test_a_route_takes_the_key_that_is_meant_or_warns(reply, taken, warnings):
    routes = f"approved: {gives('a')}, not approved: {gives('b')}, 退款: {gives('c')}, default: {gives('d')}"
    result = after(reply, f"{{route: {{{routes}}}}}")
    assert (result.output, ["`decide: AGENT`" in each for each in result.warnings]) == (taken, [True] * warnings)


@pytest.mark.parametrize(
    ("reply", "items", "warnings"),
    [
        ('From the survey [1]: ["tides", "reefs"]', ["tides", "reefs"], 0),
        ('["tides"], as [2] and [3] say. Again: ["tides"]', ["tides"], 0),
        ("See [1]. The ids: [4, 5]", [4, 5], 0),
        ("The survey [1] found nothing: []", [], 0),
        ("{'topics': ['tides']}", ["tides"], 0),
        ("[7]", [7], 0),
        ("Tides matter [1].", [1], 1),
    ],
)
def test_a_loop_goes_over_the_list_that_is_meant(reply, items, warnings):
    result = after(reply, f"{{loop: {{over: input}}, steps: {gives(ITEM)}}}")
    assert (result.variables["loop_outputs"], len(result.warnings)) == (items, warnings)


@pytest.mark.parametrize("reply", ['Drop ["a"], keep ["b"]', '{"drop": ["a"], "keep": ["b"]}', "See [1] and [2]."])
def test_several_lists_that_could_be_meant_fail_the_loop(reply):
    assert "several lists" in after(reply, f"{{loop: {{over: input}}, steps: {gives(ITEM)}}}").error


def test_an_empty_list_beside_the_one_with_items_is_flagged():
    result = after('{"none": [], "topics": ["a"]}', f"{{loop: {{over: input}}, steps: {gives(ITEM)}}}")
    assert result.variables["loop_outputs"] == ["a"] and "an empty list" in result.warnings[0]


def test_a_made_up_zero_is_flagged_outside_a_condition_too():
    [warning] = after("Score: 8/10", "{set: {score: '{{input | int}}'}}").warnings
    assert "`int` made 0 of 'Score: 8/10'" in warning


def test_a_label_that_nearly_fits_is_flagged_when_the_default_is_taken():
    write("steps.py", "def judge(context):\n    return '**Approved**'\n")
    judge = "{function: 'steps.py:judge', task_type: decision, condition: {approved: [exit], default: [exit]}}"
    [warning] = run_yaml(f"process: workflow\ntasks: {{judge: {judge}}}").warnings
    assert "so `default` is taken" in warning


def test_a_repeat_goes_on_past_a_negated_keyword(model_server):
    model_server.script("NOT APPROVED: too long", "APPROVED")
    result = run_yaml("steps: [{repeat: {until: approved}, action: Judge}]")
    assert (result.variables["repeat_iterations"], result.warnings) == (2, [])


@pytest.mark.parametrize(
    ("reply", "test"), [("**APPROVED**", "{{input}} == APPROVED"), ("Score: 8/10", "{{input | int}} >= 7")]
)
def test_a_verdict_in_prose_is_flagged_and_opens_a_gate(reply, test):
    result = after(reply, f"{{if: {{condition: '{test}', then: {gives('a')}, else: {gives('b')}}}}}")
    assert (result.output, ["`output_json`" in each for each in result.warnings]) == ("b", [True])
    assert after(reply, f"{{shell: [echo], confirm: {{when: '{test}'}}}}").status == "waiting"


@pytest.mark.parametrize(
    "wrong",
    [SCORE, {"type": "object", "properties": {"score": 9}}, {"result": {"score": 9}}, {"Score": 9}],
)
@pytest.mark.parametrize("shape", [SCORE, Score])
def test_an_echoed_schema_or_a_misplaced_field_is_sent_back(model_server, wrong, shape):
    model_server.script(json.dumps(wrong), '{"score": 9}')
    assert AgentFlow(steps=[Step(action="Score it", output_json=shape)]).run().output == {"score": 9}


def test_an_echo_is_found_at_any_depth_and_never_taken_for_a_second_answer():
    with pytest.raises(InvalidOutputError, match="repeats the schema"):
        conform('{"rows": [{"properties": {"score": 9}}]}', Scores)
    assert conform(f'For {json.dumps(SCORE)} I give {{"score": 9}}', SCORE) == {"score": 9}


@pytest.mark.parametrize("value", [{}, {"note": "none found"}, {"score": 1, "properties": {"colour": "red"}}])
def test_optional_fields_stay_optional(value):
    assert conform(json.dumps(value), SCORE) == value


def test_a_decision_is_only_a_label_that_was_said():
    labels = Labels(["none", "done!", "a", "A"])
    assert [conform(said, labels) for said in ("None.", "Done!", "A")] == ["none", "done!", "A"]
    with pytest.raises(InvalidOutputError):
        conform('{"choice": "done!"}', labels)


@pytest.mark.parametrize(("nudged", "output", "warnings"), [("Checked.", "Checked.", 0), ("", "All is well.", 1)])
def test_silence_after_a_call_gets_one_nudge(model_server, nudged, output, warnings):
    model_server.script(Answer("All is well.", calls=[("list_files", {})]), Answer(""), Answer(nudged))
    result = AgentFlow(steps=[Agent(tools=["list_files"])]).run("go")
    assert (result.output, len(result.warnings), len(model_server.requests)) == (output, warnings, 3)
    assert "final answer" in model_server.requests[-1].prompt


def test_a_refused_call_shows_its_refusal_when_it_comes_again_even_from_a_new_delegation(model_server):
    first = call("write_file", path="a", content="1")
    again = Answer(calls=[("write_file", {"content": "1", "path": "a"}), ("write_file", {"path": "b", "content": "1"})])
    model_server.script(delegate(clerk="Write"), first, "Refused", delegate(clerk="Write"), again, "done")
    flow = AgentFlow(steps=[Team(members=[Agent(name="clerk", tools=["write_file"])])])
    waiting = flow.run("go")
    reject(waiting.reviews[0].id, note="wrong file")

    same, other = flow.resume(waiting.id).reviews
    assert "refused before" in same.message and same.message.endswith(": wrong file")
    assert other.message == "Allow write_file?"
    assert [review.id for review in flow.resume(waiting.id).reviews] == [same.id, other.id]
    approve(same.id)
    approve(other.id)
    assert flow.resume(waiting.id).status == "completed"
