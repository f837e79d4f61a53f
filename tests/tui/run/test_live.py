"""The run screen over real runner processes, and a model server on loopback."""

import os
import signal
from pathlib import Path

import pytest

from flowdeck.engine import load_flow
from flowdeck.engine.runner.background import spawn
from flowdeck.engine.runner.launch import Launch, create_run
from flowdeck.engine.store.reading import load_view
from tests.support.model_server import Answer, call, delegate
from tests.support.runs import console, panel, row, text_of, until

HEAD = """
model: {model: openai/test, retries: 0}
agents: {writer: {instructions: You write., tools: [read_file]}}
teams: {desk: {leader: {instructions: Be in charge.}, members: [writer]}}
"""


@pytest.fixture
def start(store, model_server):
    def start(text):
        Path("flow.yaml").write_text(HEAD + text)
        run_id = create_run(store, load_flow("flow.yaml"), Launch())
        spawn(store, run_id, stay_with=os.getpid())
        return run_id

    yield start
    # A runner that waits would otherwise stay for as long as pytest does.
    for run_id, _ in store.runs():
        if store.is_leased(run_id) and (view := load_view(store, run_id)).runner and view.status != "completed":
            os.kill(view.runner.pid, signal.SIGTERM)


async def test_a_member_whose_stream_dies_shows_as_failed_and_nothing_still_spins(store, start, model_server):
    model_server.script(delegate(writer="Check it"), "could not check", to="Be in charge")
    model_server.script(Answer("two words", breaks="close"), to="You write")
    async with console(store, start("steps: [{name: check, team: desk, action: Go}]")) as pilot:
        await until(pilot, "Completed")
        assert row(pilot, "delegation", "→ writer").startswith("✗ leader → writer Check it")
        assert "openai/test:" in panel(pilot, "delegation")
        assert "could not check" in panel(pilot, "inspector")
        assert not set("◐◓◑◒▌") & set(text_of(pilot.app))
        await pilot.press("!")
        assert "Failed" in panel(pilot, "inspector")
        assert "two words" not in panel(pilot, "inspector")


async def test_brackets_and_escapes_stay_text_everywhere(store, start, model_server):
    odd = "[/] Row[id=7,open=no] [b"
    Path("odd.txt").write_text(f"{odd}\x1b]0;title\x07")
    model_server.script(delegate(writer=odd), odd, to="Be in charge")
    model_server.script(call("read_file", path="odd.txt"), odd, to="You write")
    run_id = start(f"name: '{odd}'\nsteps: [{{name: '[b] x', team: desk, action: Go, review: '{odd}'}}]")
    async with console(store, run_id, size=(200, 36)) as pilot:
        await until(pilot, "waiting for you (1)")
        for name in ("status", "steps", "inspector", "delegation", "notice"):
            await until(pilot, lambda name=name: odd in panel(pilot, name))
        await pilot.press("G")
        assert f"{odd}�]0;title�" in panel(pilot, "inspector")
        for _ in range(4):
            await pilot.press("]", "k")
        await pilot.press("r")
        await until(pilot, lambda: pilot.app.screen.is_modal and odd in text_of(pilot.app))
        await until(pilot, "Approve")
        await pilot.press("a")
        await until(pilot, "Completed")
        assert odd in row(pilot, "variables", "x_output")


async def test_the_debugger_pauses_steps_breaks_and_edits(store, start, model_server):
    steps = "".join(f"\n- {{name: {name}, set: {{{name}: '{{{{size}}}}'}}}}" for name in ("one", "two", "three"))
    run_id = start(f"variables: {{size: 1}}\nsteps:\n- approve: Ready?{steps}")
    async with console(store, run_id) as pilot:
        await until(pilot, "waiting for you")
        await pilot.press("e")
        await until(pilot, "Pause the run first")
        await pilot.press("G", "b", "space", "f", "r")
        await until(pilot, "Allow")
        await pilot.press("a")
        await until(pilot, "Paused before one")
        await pilot.press("s")
        await until(pilot, "Paused before two")
        await pilot.press("5", "g", "e", *"many", "enter")
        await until(pilot, "size must be a number")
        await pilot.press("ctrl+u", "7", "enter")
        await until(pilot, "edited by")
        await pilot.press("space")
        await until(pilot, "Paused before three")
        await pilot.press("space")
        await until(pilot, "Completed")
    assert load_view(store, run_id).stopped.variables.items() >= {"one": 1, "two": 7, "three": 7}.items()


async def test_a_limit_is_raised_and_a_rerun_from_a_step_is_compared(store, start, model_server):
    model_server.script("first", "second", "second again")
    steps = "steps: [{name: one, agent: writer, action: A}, {name: two, agent: writer, action: B}]"
    async with console(store, run_id := start(f"budget: {{calls: 1}}\n{steps}")) as pilot:
        await until(pilot, "u Resume")
        assert "used up" in panel(pilot, "notice")
        assert "To raise" not in text_of(pilot.app)
        await pilot.press("u")
        await until(pilot, "calls=2")
        await pilot.press("enter")
        await until(pilot, "Completed")
        await pilot.press("G", "R")
        await until(pilot, "`--from` has it run afresh")
        await pilot.press("enter")
        await until(pilot, lambda: pilot.app.last_run_id != run_id and "Completed" in text_of(pilot.app))
        assert "↺ reused" in row(pilot, "steps", "one")
        assert len(model_server.requests) == 3
        await pilot.press("c")
        await until(pilot, lambda: type(pilot.app.screen).__name__ == "CompareScreen")


async def test_a_killed_runner_shows_as_such_and_is_resumed_then_cancelled(store, start, model_server):
    model_server.script(Answer("half a reply", breaks="stall"), Answer("another go", breaks="stall"))
    async with console(store, run_id := start("steps: [{agent: writer, action: Go}]")) as pilot:
        await until(pilot, "reply▌")
        os.kill(load_view(store, run_id).runner.pid, signal.SIGKILL)
        await until(pilot, "press u to resume")
        assert "This was cut off" in panel(pilot, "inspector")
        await pilot.press("u")
        await until(pilot, "another go▌")
        await pilot.press("x", "n")
        assert not load_view(store, run_id).cancel_asked
        await pilot.press("x", "y")
        await until(pilot, "■ cancelled by")
        await pilot.press("space")
        await until(pilot, "The run is cancelled")


async def test_a_follow_up_goes_on_as_a_chat(store, start, model_server):
    model_server.script("First answer", call("read_file", path="flow.yaml"), "Second answer", to="You write")
    async with console(store, start("steps: [{name: note, agent: writer, action: Go}]")) as pilot:
        await until(pilot, "m Follow up")
        await pilot.press("m", *"More", "enter")
        await until(pilot, lambda: all(text in text_of(pilot.app) for text in ("Second answer", "Follow up with")))
        shown = panel(pilot, "transcript")
        assert (
            shown.index("First answer")
            < shown.index("More")
            < shown.index("Read flow.yaml")
            < shown.index("Second answer")
        )
        assert [each["content"] for each in model_server.requests[1].messages[1:]] == ["Go", "First answer", "More"]


async def test_a_call_that_is_still_being_written_shows_its_progress(store, start, model_server):
    function = {"name": "read_file", "arguments": '{"path": "' + "a" * 1990}
    begun = Answer(deltas=[{"tool_calls": [{"index": 0, "id": "c1", "function": function}]}], breaks="stall")
    model_server.script(begun, to="You write")
    async with console(store, start("steps: [{name: note, agent: writer, action: Go}]")) as pilot:
        await until(pilot, "Writing a call of read_file · 2,000 characters")
