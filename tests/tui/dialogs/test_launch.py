from contextlib import asynccontextmanager

import pytest
from textual import events

from flowdeck.engine import load_flow
from flowdeck.engine.runner.launch import Launch
from flowdeck.tui.dialogs.confirm import ConfirmDialog
from flowdeck.tui.dialogs.launch import LaunchDialog
from tests.support.runs import SMALL, text_of, until
from tests.support.yaml_flows import write
from tests.tui.dialogs.stage import GREETING, staged


@pytest.fixture
def launching(store):
    """The pilot of a launch dialog, and a function that waits for the run and gives its first event."""

    @asynccontextmanager
    async def opened(text=GREETING, launch=None):
        dialog = LaunchDialog(load_flow(write("flow.yaml", text)), launch or Launch())
        async with staged(store, dialog, SMALL) as pilot:

            async def created():
                await until(pilot, lambda: pilot.app.results)
                assert pilot.app.woken == pilot.app.results
                return store.created(pilot.app.results[0])

            await until(pilot, "Run with")
            yield pilot, created

    return opened


async def test_the_form_gives_typed_values_and_leaves_defaults_to_the_flow(launching, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-12345")
    async with launching() as (pilot, created):
        await pilot.press("ctrl+s")
        await until(pilot, "who needs a value")
        await pilot.press("B", "o", "enter", "right", "enter", "x", "ctrl+s")
        await until(pilot, "times must be a whole number")
        await pilot.press("backspace", "3", "enter", "enter")
        run = await created()
        assert run.given_variables == {"who": "Bo", "tone": "formal", "times": 3}
        assert (run.given_input, run.input, run.options.script) == (None, "the launch", None)


async def test_a_missing_key_is_named_at_once_and_starts_nothing(launching, store):
    async with launching(launch=Launch(variables={"who": "Bo"})) as (pilot, _):
        await until(pilot, "needs OPENAI_API_KEY")
        await pilot.press("ctrl+s")
        await until(pilot, "✗ There is no model to use yet")
        await pilot.click("#mode", offset=(4, 0))
        await until(pilot, "▲ openai/gpt-6-luna")
        await pilot.press("ctrl+s")
        await until(pilot, "✗ openai/gpt-6-luna")
        assert "OPENAI_API_KEY" in text_of(pilot.app)
        assert "--rehearse" not in text_of(pilot.app)
        await pilot.press("escape")
        await until(pilot, lambda: pilot.app.results)
        assert (pilot.app.results, store.runs()) == ([None], [])


async def test_a_rehearsal_brings_its_own_values_but_keeps_what_was_typed(launching):
    write("flow.test.yaml", "- {name: one, input: scripted, variables: {who: Cy}, replies: {greeter: [Hi]}}")
    async with launching() as (pilot, created):
        await pilot.press("up")
        pilot.app.post_message(events.Paste("two\nlines"))
        await until(pilot, "lines")
        await pilot.press("ctrl+r")
        run = await created()
        assert (run.input, run.variables["who"]) == ("two\nlines", "Cy")
        assert run.options.script["replies"] == {"greeter": ["Hi"]}


async def test_another_model_must_be_named(launching, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-12345")
    async with launching(launch=Launch("given", {"who": "Bo", "extra": 1})) as (pilot, created):
        await pilot.click("#mode", offset=(26, 0))
        await until(pilot, "●\xa0openai/gpt-6-luna")
        await pilot.press("down", "left")
        await pilot.click("#start")
        await until(pilot, "Name the model")
        await pilot.press(*"gpt-4o", "enter")
        run = await created()
        assert (run.options.model, run.input, run.given_variables) == ("gpt-4o", "given", {"who": "Bo", "extra": 1})


async def test_missing_tools_stop_the_run_unless_the_person_says_otherwise(launching, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-12345")
    flow = "agents: {a: {instructions: Go., tools: [teleport]}}\nsteps: [{agent: a, action: Go.}]"
    async with launching(flow) as (pilot, created):
        await pilot.press("enter")
        await until(pilot, "teleport")
        await pilot.press("up", "right", "ctrl+s")
        assert (await created()).options.skip_missing_tools


async def test_the_last_field_of_a_long_form_can_be_reached_in_a_small_terminal(launching):
    inputs = ", ".join(f"field{number}: {{default: value{number}}}" for number in range(12))
    async with launching(f"inputs: {{{inputs}}}\nsteps: [{{set: {{a: 1}}}}]") as (pilot, _):
        await pilot.press(*["tab"] * 11)
        await until(pilot, "value11")
        assert "^s Start" in text_of(pilot.app)


@pytest.mark.parametrize(("key", "result"), [("y", True), ("n", False), ("escape", False)])
async def test_a_confirmation_takes_only_its_own_keys(store, key, result):
    async with staged(store, ConfirmDialog("Cancel [/] it?", "Cancel it")) as pilot:
        assert "Cancel [/] it?" in text_of(pilot.app)
        await pilot.press("enter", key)
        await until(pilot, lambda: pilot.app.results)
        assert pilot.app.results == [result]
