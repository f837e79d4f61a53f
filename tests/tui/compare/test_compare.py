from itertools import product

import pytest

from flowdeck.engine.journal import events as ev
from flowdeck.engine.store.reading import load_view
from flowdeck.tui.screens.compare import CompareScreen
from flowdeck.tui.shared.pairs import pairs_of
from tests.support.runs import SMALL, Story, both_sizes, console, panel, plan, text_of, until
from tests.tui.dialogs.stage import Stage, staged

pytestmark = pytest.mark.usefixtures("frozen")
EARLIER, LATER = "aaaaaaaaaa", "bbbbbbbbbb"
FIRST = {"gather": ("List", "31 commits"), "old": ("Sort", "Sorted"), "draft": ("Write", "Title\nIt is faster [/].")}
SECOND = {
    "gather": FIRST["gather"],
    "draft": ("Write briefly", "Title\nIt is 2× as fast [/]."),
    "new": ("Post", "Sent"),
}


def run_of(store, run_id, steps, *, finished=True):
    """`steps` gives each step's prompt and reply. The later run reuses its first."""
    story = Story(store, run_id, "Release notes", *map(plan, steps))
    for name, (prompt, text) in steps.items():
        reused = {"reused_from": EARLIER, "after": 0} if (run_id, name) == (LATER, "gather") else {}
        story.agent(name, prompt, text, **reused)
    if finished:
        story.stop("completed", output=text)
    return story


def changes(store):
    return [(pair.address, pair.change) for pair in pairs_of(load_view(store, EARLIER), load_view(store, LATER))]


def test_steps_are_matched_by_address_in_the_order_of_both_runs(store):
    run_of(store, EARLIER, FIRST)
    run_of(store, LATER, SECOND)
    expected = [("", "changed"), ("gather", "reused"), ("old", "removed"), ("draft", "changed"), ("new", "added")]
    assert changes(store) == expected


def test_a_new_prompt_is_a_change_even_with_the_same_reply(store):
    run_of(store, EARLIER, {"one": ("Ask", "Yes"), "two": ("Ask", "Yes")})
    run_of(store, LATER, {"one": ("Ask", "Yes"), "two": ("Ask nicely", "Yes")})
    assert changes(store) == [("", "same"), ("one", "same"), ("two", "changed")]


async def test_keys_step_through_the_changes_and_hide_the_rest(store):
    run_of(store, EARLIER, FIRST)
    run_of(store, LATER, SECOND)
    async with staged(store, CompareScreen(EARLIER, LATER)) as pilot:
        await until(pilot, "after   did not run")
        assert "1 call reused, saving $0.0030" in text_of(pilot.app)
        await pilot.press("n")
        for line in ("- It is faster [/].", "+ It is 2× as fast [/].", "+ Write briefly"):
            await until(pilot, line)
        await pilot.press("p", "p")
        await until(pilot, "before  did not run")
        await pilot.press("f")
        await until(pilot, lambda: "gather" not in text_of(pilot.app))
        await pilot.press("escape")
        await until(pilot, lambda: not isinstance(pilot.app.screen, CompareScreen))


async def test_a_rerun_that_is_under_way_is_followed_to_its_end(store):
    run_of(store, EARLIER, FIRST)
    later = run_of(store, LATER, {"gather": FIRST["gather"]}, finished=False)
    async with staged(store, CompareScreen(EARLIER, LATER)) as pilot:
        await until(pilot, "to come")
        assert "removed" not in text_of(pilot.app)
        later.add(ev.NodeStarted(address="draft"), ev.NodeEnded(address="draft", state="failed", error="HTTP 503"))
        later.stop("failed", error="HTTP 503")
        await until(pilot, "+ HTTP 503")


async def test_a_run_that_is_gone_is_named(store):
    run_of(store, LATER, SECOND)
    async with staged(store, CompareScreen(EARLIER, LATER)) as pilot:
        await until(pilot, f"{EARLIER} is no longer in the store")
        await pilot.press("n", "f", "q")
        assert pilot.app.return_code == 0


@both_sizes
def test_snapshot(snap_compare, store, size):
    run_of(store, EARLIER, FIRST)
    run_of(store, LATER, SECOND)
    app = Stage(store, CompareScreen(EARLIER, LATER))
    assert snap_compare(app, press=["n"], terminal_size=size, run_before=lambda pilot: until(pilot, "did not run"))


async def test_any_two_runs_are_picked_on_the_home_screen(store):
    for number, (model, tone) in enumerate(product(("openai/gpt-4o-mini", "ollama/llama3.2"), ("formal", "casual"))):
        given = {"given_variables": {"tone": tone}, "variables": {"tone": tone}, "models": [model]}
        story = Story(store, str(number) * 10, "Release notes", plan("draft"), ago=50 - number, **given)
        story.agent("draft", f"Be {tone}", tone)
        story.stop("completed", output=tone)
    async with console(store, size=SMALL) as pilot:
        for label in ("gpt-4o-mini tone=formal", "gpt-4o-mini tone=casual", "llama3.2 tone=formal"):
            await until(pilot, label)
        await pilot.press("3", "space", "G")
        await until(pilot, "go to another run and press c")
        await pilot.press("c")
        for line in ("- before  0000000000", "openai/gpt-4o-mini → ollama/llama3.2", "formal → casual"):
            await until(pilot, line)
        await pilot.press("s")
        await until(pilot, "casual → formal")
        await pilot.press("escape", "slash", *"llama")
        await until(pilot, lambda: "3 Runs" in text_of(pilot.app) and "gpt-4o" not in panel(pilot, "runs"))
