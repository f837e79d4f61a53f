"""What is recorded stands on resume, whatever a later version would word or decide otherwise."""

import pytest

from flowdeck.engine import Agent, AgentFlow, FlowError, Step, approve, rerun, resume
from flowdeck.engine.language.conditions import Verdict
from flowdeck.engine.steps.prompts import _compose
from tests.support.model_server import Refusal
from tests.support.released import reword_every_prompt
from tests.support.scripted import view_of
from tests.support.yaml_flows import approved, run_yaml

DRAFT = """
steps:
  - {name: draft, action: Write., expected_output: A line, confirm: true, review: true}
  - {name: publish, action: "Publish {{draft_output}}", review: true}
"""


def test_an_upgrade_keeps_the_calls_the_confirmation_and_the_approved_text(model_server, monkeypatch):
    waiting = approved(approved(run_yaml(DRAFT)), edit="Edited.")
    reword_every_prompt(monkeypatch)

    assert resume(waiting.id).reviews == waiting.reviews
    result = approved(waiting)

    assert (result.status, result.output, len(model_server.requests)) == ("completed", "Publish Edited.", 2)


def test_a_confirmation_that_is_open_across_an_upgrade_is_not_asked_twice(model_server, monkeypatch):
    waiting = run_yaml(DRAFT)
    reword_every_prompt(monkeypatch)

    assert [review.kind for review in approved(waiting).reviews] == ["review"]


def test_a_python_flow_keeps_its_calls_across_an_upgrade(model_server, monkeypatch):
    flow = AgentFlow(steps=[Step(agent=Agent(role="Poet"), action="Write.", review=True)])
    waiting = flow.run()
    reword_every_prompt(monkeypatch)

    result = flow.resume(approve(waiting.reviews[0].id, edit="Edited."))

    assert (result.output, len(model_server.requests)) == ("Edited.", 1)


def test_a_call_is_made_again_when_what_led_to_it_was_redone(model_server, monkeypatch):
    model_server.script(Refusal(400), "second", "first", lambda asked: asked.prompt)
    failed = run_yaml("steps: [{loop: {over: [a, b], on_failure: fail_all}, action: 'Do {{item}}'}]")
    reword_every_prompt(monkeypatch)

    result = resume(failed.id)

    assert (failed.status, result.status) == ("failed", "completed")
    assert result.variables["loop_outputs"][1].endswith("previous step:\nfirst")


@pytest.mark.parametrize(
    ("step", "rule", "changed"),
    [
        (
            "{if: {condition: '{{input}} == go', then: [BODY]}}",
            "execution.decisions.judge",
            lambda *_: Verdict(False, {}, []),
        ),
        ("{by: '{{input}}', route: {go: [BODY]}}", "steps.branching._select", None),
        ("{loop: {over: input}, steps: [BODY]}", "steps.loop.items_in_text", lambda *_: ["other", "items"]),
    ],
)
def test_a_decision_stands_when_its_rule_changes(step, rule, changed, monkeypatch):
    body = "{set: {previous_output: taken}, review: true}"
    waiting = run_yaml(f"steps: [{step.replace('BODY', body)}]", "go")
    monkeypatch.setattr(f"flowdeck.engine.{rule}", changed)

    result = approved(waiting)

    assert (result.status, result.output) == ("completed", "taken")


def test_a_rerun_that_pays_again_because_of_an_upgrade_says_so(model_server, monkeypatch):
    first = run_yaml("steps: [{action: One.}, {action: Two.}]")
    reword_every_prompt(monkeypatch)

    second = rerun(first.id)
    third = rerun(second.id)

    [warning] = second.warnings
    assert (second.usage.calls, third.usage.calls, third.warnings) == (2, 0, [])
    assert "upgrade" in warning


def test_a_history_is_journaled_once_and_read_back_whole(model_server):
    model_server.script(lambda asked: f"Reply {len(asked.messages)}")
    flow = "steps: [{loop: {over: [a, b, c, d]}, agent: {history: true}, action: 'Do {{item}}', context: []}]"

    view = view_of(run_yaml(flow))

    calls = [(node, call) for node in view.root.walk() for call in node.attempts]
    sent = [[message.as_chat() for message in node.messages_of(call)] for node, call in calls]
    assert sent == [request.messages for request in model_server.requests]
    assert [len(call.model_request["messages"]) for _, call in calls] == [2, 3, 3, 3]


def test_every_rerun_reuses_the_prompts_that_held_a_loops_whole_list(model_server, monkeypatch):
    flow = """
steps:
  - set: {previous_output: [a, b]}
  - {loop: {over: '{{previous_output}}', parallel: true}, action: 'Do {{item}}'}
"""
    with monkeypatch.context() as released:
        released.setattr(
            "flowdeck.engine.steps.worker_steps.build_prompt", lambda step, frame: _compose(step, frame, ())
        )
        released.setattr("flowdeck.engine.language.prompts.version", lambda: "")
        first = run_yaml(flow)

    second = rerun(first.id)
    third = rerun(second.id)

    assert (third.output, len(model_server.requests)) == (first.output, 2)
    assert "whole list" in third.warnings[0]


def test_a_waiting_run_goes_on_with_a_key_that_its_release_took_for_text(monkeypatch):
    with monkeypatch.context() as released:
        released.setattr("flowdeck.engine.loading.yaml.commas.report_if_a_key", lambda *_, **__: False)
        waiting = run_yaml("steps: [{approve: Go on}, {shell: echo deploy, needs_approval:true}]")

    result = approved(waiting)

    assert (result.status, result.output) == ("completed", "deploy, needs_approval:true")
    with pytest.raises(FlowError, match="needs_approval"):
        rerun(result.id)
