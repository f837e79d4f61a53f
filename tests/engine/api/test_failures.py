"""A failure has an address, a code and a reason, also in a run that was stored with only its text."""

import json
from contextlib import closing

import msgspec
import pytest

from flowdeck.engine import Agent, AgentFlow, Failure, Step, Steps, Stop, UsageError, parallel, parse_flow, reject
from flowdeck.engine.journal.result import RunResult
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.base import open_store
from tests.support.scripted import play, view_of

WRITER = Agent(instructions="Write.")


def broken(context):
    raise ValueError("no luck")


def inside(*steps):
    return [Steps(name="outer", steps=list(steps))]


def rejected():
    flow = AgentFlow(steps=inside(Step(name="draft", executor=lambda _: "x", confirm={"on_reject": "cancel"})))
    return flow.resume(reject(flow.run().reviews[0].id, note="not now"))


RUNS = {
    ("outer/broken", "function", "no luck"): lambda: play(inside(broken)),
    ("outer/draft", "model", "down"): lambda: play(
        inside(Step(name="draft", agent=WRITER)), {"draft": [{"error": "down"}] * 9}
    ),
    ("outer/both", "branches", "2 of 2 failed"): lambda: play(
        inside(parallel([broken, broken], name="both", on_failure="fail_all"))
    ),
    ("outer/end", "stopped", "Too late"): lambda: play(inside(Stop(name="end", status="failed", message="Too late"))),
    ("outer/two", "budget", "The budget of 1 calls is used up."): lambda: play(
        AgentFlow(steps=inside(*(Step(name=name, agent=WRITER) for name in ("one", "two"))), budget={"calls": 1}),
        {"one": ["a"], "two": ["b"]},
    ),
    ("outer/draft", "rejected", "not now"): rejected,
}


def as_format_1(run_id):
    """Folds the run's events again, with nothing but the text of each error."""
    with closing(open_store()) as store:
        created, *rest = (event for _, event in store.read(run_id))
    view = RunView(run_id, created)
    for event in rest:
        view.apply(msgspec.structs.replace(event, failure=None) if hasattr(event, "failure") else event)
    return view


@pytest.mark.parametrize(("address", "code", "words"), RUNS)
def test_a_failure_names_where_it_began_and_is_the_same_from_its_text_alone(address, code, words):
    result = RUNS[address, code, words]()

    failure = result.failure
    assert (failure.address, failure.code) == (address, code) and words in failure.reason
    assert failure.reason in result.error and "flowdeck resume" not in failure.reason
    assert result["failure"] == json.loads(json.dumps(result.to_dict()))["failure"] == msgspec.to_builtins(failure)
    view, old = view_of(result), as_format_1(result.id)
    assert view.nodes["outer"].failure == failure and view.nodes["outer"].failed_below
    assert RunResult.of(old).failure == failure
    assert [node.failure for node in old.root.walk()] == [node.failure for node in view.root.walk()]


def test_a_run_that_completes_has_no_failure():
    assert play([lambda _: "fine"]).to_dict()["failure"] is None


def test_a_refusal_keeps_its_remedy_apart_from_its_reason():
    flow = parse_flow("agents: {a: {instructions: Hi, tools: [no_such_tool]}}\nsteps: [{agent: a, action: Go}]")
    with pytest.raises(UsageError) as refused:
        flow.run()
    error = refused.value
    assert Failure.of(error).code == "missing_tools" and "no_such_tool" in error.reason
    assert "--skip" not in error.reason
    assert str(error) == f"{error.reason}\nTo run without what is missing, add --skip-missing-tools."
