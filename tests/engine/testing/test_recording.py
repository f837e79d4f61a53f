from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings, strategies as st

from flowdeck.engine import UsageError, cancel, rerun, resume
from flowdeck.engine.flow.problems import Findings
from flowdeck.engine.loading.yaml.parser import parse_yaml
from flowdeck.engine.testing.recording import as_test, as_yaml
from flowdeck.engine.testing.running import run_test_file
from tests.support.model_server import Answer, Refusal, call, delegate
from tests.support.outside import FakeAgent, run_agent
from tests.support.scripted import view_of
from tests.support.yaml_flows import approved, lines, rejected, run_yaml, write


def replayed(result):
    """The exported case, once it has passed."""
    text = as_test(view_of(result))
    [outcome] = run_test_file(write("flow.test.yaml", text))
    assert outcome.misses == [], text
    return yaml.safe_load(text)[0]


def test_a_team_with_a_tool_and_reviews_replays_with_nothing_called(model_server):
    write("tools.py", "def note(text: str) -> list:\n    print(text, file=open('log', 'a'))\n    return [text]")
    model_server.script(delegate(writer="Write"), "Long", "Short", to="You lead")
    model_server.script(Answer(calls=[("note", '{"cut')]), call("note", text="a"), "Written", to="Scribe")
    flow = """
        agents: {writer: {instructions: Scribe, tools: [{name: note, confirm: true}]}}
        teams: {desk: {members: [writer]}}
        steps:
          - {name: draft, team: desk, action: "{{input}} for {{who}}", review: true}
          - {shell: "echo {{draft_output}} {{uuid}} | tee -a log"}
          - {set: {stamp: "{{uuid}}"}, output_file: out.txt}
    """
    first = run_yaml(flow, "Notes", who="users")
    assert replayed(first)["expect"]["status"] == "waiting"
    second = rejected(approved(first, values={"text": "b"}), "Cut it")
    assert replayed(second)["answers"]["draft"] == [{"reject": "Cut it"}, "wait"]
    result = approved(second, edit="Mine")
    calls, written = len(model_server.requests), lines()
    case = replayed(result)
    assert case["expect"]["output"] == result.output and case["variables"]["uuid"] == result.variables["stamp"]
    assert (len(model_server.requests), lines()) == (calls, written)
    assert replayed(rerun(result.id))["replies"] == case["replies"]


def test_parallel_items_keep_their_own_replies_and_failures(model_server):
    model_server.script(lambda request: Refusal(400) if "b" in request.prompt else request.prompt)
    result = run_yaml("steps: [{loop: {over: [a, b, c], parallel: true}, action: '{{item}}', context: []}]")
    assert result.variables["loop_outputs"] == ["a", None, "c"]
    assert replayed(result)["expect"]["output"] == result.output


def test_a_repaired_reply_a_decision_and_a_function_replay(model_server):
    code = """
        from flowdeck.engine import StepResult
        def keep(context): return StepResult({"error": "only data"}, {"n": 1})
        def holds(context): return context.variables["n"] == 1
    """
    write("steps.py", code)
    model_server.script("not JSON", '{"score": 9}', "left")
    flow = """
        agents: {judge: {instructions: Judge.}}
        steps:
          - {agent: judge, action: Score, output_json: {type: object, required: [score]}}
          - {decide: judge, route: {left: [{function: "steps.py:keep"}], right: [{shell: "false"}]}}
          - {condition: "steps.py:holds", set: {done: true}}
    """
    assert replayed(run_yaml(flow))["expect"]["output"] == {"error": "only data"}


def test_a_failed_run_replays_as_failed_and_once_resumed_as_completed():
    failed = run_yaml("steps: [{shell: cat ready}]")
    assert replayed(failed)["expect"]["status"] == "failed"
    write("ready", "now")
    assert replayed(resume(failed.id))["expect"]["output"] == "now"


def test_answers_to_failures_and_timeouts_replay():
    write("steps.py", "import asyncio\nasync def slow(context): await asyncio.sleep(60)")
    flow = """
        steps:
          - {function: "steps.py:slow", timeout: 0.01, on_error: skip}
          - {name: nap, shell: sleep 60, timeout: 0.01, on_error: skip}
          - {name: read, shell: cat missing, on_error: pause}
    """
    result = approved(approved(run_yaml(flow), values={"choice": "retry"}), edit="supplied")
    assert replayed(result)["answers"] == {"read": [{"edit": "supplied"}]}


@pytest.mark.parametrize(("kind", "limit"), [("calls", 1), ("tokens", 10)])
def test_a_run_that_met_its_budget_replays_before_and_after_that_is_raised(model_server, kind, limit):
    stopped = run_yaml(f"{{budget: {{{kind}: {limit}}}, steps: [{{action: One}}, {{action: Two}}]}}")
    assert replayed(stopped)["expect"]["status"] == "limit"
    assert replayed(resume(stopped.id, budget={kind: 100}))["expect"]["status"] == "completed"


def test_the_export_misses_once_the_flow_takes_another_path():
    flow = "steps: [{name: a, shell: echo 1}, {name: b, condition: '{{a_output}} > 0', shell: echo 2}]"
    replayed(run_yaml(flow))
    write("flow.yaml", flow.replace("> 0", "> 5"))
    [outcome] = run_test_file(Path("flow.test.yaml"))
    assert [miss.split()[0] for miss in outcome.misses] == ["path", "output:"]


def test_a_run_that_was_cancelled_from_outside_is_refused():
    with pytest.raises(UsageError, match="cannot repeat"):
        as_test(view_of(cancel(run_yaml("steps: [{approve: Go}]").id)))


TEXTS = st.text(max_size=12) | st.text(" \n\t\r#:-'\"a1.\x85\u2028", max_size=8)


@settings(max_examples=200)
@example({"null": ["true", "tRuE", "yes", "Null", "1", "1.5", "~", "", 1e-7, -0.5, 10**17]})
@given(st.dictionaries(TEXTS, st.lists(TEXTS | st.integers(-(10**9), 10**9) | st.booleans() | st.none(), max_size=3)))
def test_any_value_is_read_back_as_it_was_written(value):
    assert parse_yaml(as_yaml([value]), "", Findings()).data() == [value]


@pytest.mark.parametrize("steps", ["{shell: [echo], confirm: true, review: true}", "{approve: Go?}, {shell: [echo]}"])
def test_a_confirmation_that_a_rerun_carried_over_is_among_the_answers(steps):
    result = run_yaml(f"steps: [{steps}]")
    while result.reviews:
        result = approved(result)

    assert replayed(rerun(result.id))["answers"] == replayed(result)["answers"]


@pytest.mark.parametrize("number", [1e16, -1.5e300, 1e-30, 0.00001, 2.5, 10**18, -(10**40)])
def test_a_number_of_any_size_reads_back_as_it_was(number):
    [found] = parse_yaml(as_yaml([number]), "test", Findings()).data()
    assert (found, type(found)) == (number, type(number))


def test_a_check_that_failed_fails_again(model_server):
    model_server.script("bad", "good")
    result = run_yaml("steps: [{name: work, action: Go, verify: [{shell: [test, '{{output}}', '=', good]}]}]")
    assert replayed(result)["expect"]["output"] == "good"


def test_an_outside_agent_is_played_by_its_answers_alone():
    work = ["First.", {"plan": ["Look"]}, {"edit": "a.txt", "new": "a"}, "Done."]
    waiting = run_agent(FakeAgent(work), step="review: true")
    with pytest.raises(UsageError, match="request of an outside agent"):
        replayed(waiting)
    result = approved(approved(waiting))
    case = replayed(result)
    assert (case["replies"], case["answers"], "tools" in case) == ({"work": ["Done."]}, {"work": ["approve"]}, False)
