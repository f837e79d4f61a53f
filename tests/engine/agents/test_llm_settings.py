"""Placeholders in `llm`, and whose conversation a `history` is."""

from pathlib import Path

import pytest

from flowdeck.engine import Agent, AgentFlow, Step, UsageError, list_runs, rerun
from flowdeck.engine.api.launching import model_names, require_models
from tests.support.yaml_flows import run_yaml


def test_every_setting_is_filled(model_server):
    flow = """
        llm:
          model: "openai/{{m}}"
          base_url: "{{url}}"
          temperature: "{{t}}"
          max_tokens: "{{n}}"
          prices: {input: "{{n}}", output: 1}
          options: {seed: "{{n | int}}", stop: ["{{"]}
          fallbacks: ["openai/{{m}}-small"]
        steps: [{action: Hi}]
    """
    result = run_yaml(flow, m="big", url=model_server.url, t="0.5", n="7")
    body = model_server.requests[0].body
    assert (result.status, result.warnings) == ("completed", [])
    assert [body[name] for name in ("model", "temperature", "max_tokens", "seed", "stop")] == ["big", 0.5, 7, 7, ["{{"]]


@pytest.mark.parametrize(
    ("llm", "given", "message"),
    [
        ("'{{m}}'", {}, "needs a value for m"),
        ("'{{m}}'", {"m": "anthropic/claude-sonnet-4-5"}, "ANTHROPIC_API_KEY"),
        ("'{{m}}'", {"m": " "}, "is empty"),
        ("{temperature: '{{t}}'}", {"t": "warm"}, "temperature"),
        ("{temperature: '{{t}}'}", {"t": "{{t}}"}, "temperature"),
    ],
)
def test_what_can_be_checked_is_checked_before_the_run(model_server, llm, given, message):
    with pytest.raises(UsageError, match=message):
        run_yaml(f"steps: [{{agent: {{llm: {llm}}}, action: Hi}}]", **given)
    assert not list_runs()


def test_the_launch_form_leaves_a_placeholder_to_the_launch():
    flow = AgentFlow(steps=[Agent(llm={"model": "{{m}}", "fallbacks": "{{others}}"})])
    require_models(flow, Path.cwd())
    assert model_names(flow, Path.cwd()) == ["{{m}}"]


def test_a_loop_gives_each_item_its_model(model_server):
    run_yaml("llm: 'openai/{{item}}'\nsteps: [{loop: {over: [a, b]}, action: Hi}]")
    assert [request.body["model"] for request in model_server.requests] == ["a", "b"]


def test_a_rerun_pays_only_for_another_value(model_server):
    first = run_yaml("llm: '{{m}}'\nsteps: [{action: Hi}]", m="openai/a")
    rerun(first.id)
    rerun(first.id, variables={"m": "openai/b"})
    assert [request.body["model"] for request in model_server.requests] == ["a", "b"]


def test_two_unnamed_agents_each_have_their_own_history(model_server):
    one, other = Agent(history=True), Agent(history=True)
    turns = [(one, "a"), (other, "b"), (one, "c"), (other, "d")]
    AgentFlow(steps=[Step(agent=agent, action=text, context=[]) for agent, text in turns]).run()
    asked = [[sent["content"][0] for sent in each.messages if sent["role"] == "user"] for each in model_server.requests]
    assert asked == [["a"], ["b"], ["a", "c"], ["b", "d"]]
