import asyncio
from contextlib import closing

import pytest

from flowdeck.engine import load_flow
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.result import RunResult
from flowdeck.engine.runner.foreground import run_in_foreground
from flowdeck.engine.runner.launch import Launch, create_run
from flowdeck.engine.store.base import open_store
from tests.support.yaml_flows import approved, lines, write

FLOW = """
    variables: {word: old}
    steps:
      - {name: a, shell: "echo a {{word}} >> log"}
      - {name: each, loop: {over: [1, 2]}, steps: [{name: b, shell: "echo b {{word}} >> log"}]}
      - {name: c, shell: [echo, "{{word}}"], review: true}
"""


@pytest.fixture
def steer():
    """Sends commands, then lets a new runner act on them: each stretch is a replay of those before it."""
    with closing(open_store()) as store:
        run_id = create_run(store, load_flow(write("flow.yaml", FLOW)), Launch())

        def send(*commands):
            for command in commands:
                store.send(run_id, command)
            return asyncio.run(run_in_foreground(store, run_id))

        yield send


def test_a_paused_run_advances_one_step_at_a_time(steer):
    view = steer(ev.DebuggerCommand(action="pause"))
    assert (view.status, view.held, lines()) == ("paused", {"a"}, [])

    assert (steer(ev.DebuggerCommand(action="step")).held, lines()) == ({"each"}, ["a old"])
    assert steer(ev.DebuggerCommand(action="step")).held == {"each/1/b"}
    assert (steer(ev.DebuggerCommand(action="step")).held, lines()) == ({"each/2/b"}, ["a old", "b old"])
    assert steer(ev.DebuggerCommand(action="continue")).status == "waiting"


def test_a_breakpoint_holds_its_step_each_time_until_it_is_cleared(steer):
    assert steer(ev.BreakpointSet(plan="each/b")).held == {"each/1/b"}
    assert steer(ev.DebuggerCommand(action="continue")).held == {"each/2/b"}
    assert (
        steer(ev.BreakpointSet(plan="each/b", enabled=False), ev.DebuggerCommand(action="continue")).status == "waiting"
    )


def test_an_edited_variable_applies_from_there_on_in_every_replay(steer):
    steer(ev.BreakpointSet(plan="each/b"))
    steer(ev.DebuggerCommand(action="continue"))
    view = steer(ev.VariableEdited(name="word", value="new"), ev.DebuggerCommand(action="continue"))

    result = approved(RunResult.of(view))

    assert (result.output, result.variables["word"], lines()) == ("new", "new", ["a old", "b old", "b new"])
