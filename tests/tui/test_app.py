import asyncio
import sqlite3
import subprocess
import sys
import threading

import pytest
from textual.screen import Screen
from textual.widgets import Static

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.journal import events as ev
from flowdeck.engine.store.base import home
from tests.support.runs import SMALL, Story, console, panel, plan, release_notes, text_of, until
from tests.tui.run import stories

pytestmark = pytest.mark.usefixtures("frozen")


async def test_a_closing_screens_worker_ends_before_its_widgets_go(store):
    class Busy(Screen):
        def compose(self):
            yield Static("busy")

        async def draw_for_ever(self):
            while True:
                self.query_one(Static)
                await asyncio.sleep(0)

    async with console(store, release_notes(store, "running").id) as pilot:
        await pilot.app.push_screen(screen := Busy())
        worker = screen.run_worker(screen.draw_for_ever())
        await asyncio.sleep(0)
        await pilot.app.pop_screen()
        assert worker.is_cancelled and not isinstance(worker.error, Exception)


async def test_a_new_review_rings_and_marks_the_title_but_takes_no_key(store, monkeypatch):
    story = release_notes(store, "running")
    async with console(store, story.id) as pilot:
        rings = []
        monkeypatch.setattr(pilot.app, "bell", lambda: rings.append(1))
        await pilot.press("/", "g")
        story.pause("draft/writer", message="Good enough?")
        await until(pilot, lambda: rings)
        await pilot.press("a", "r")
        assert (pilot.app.title, pilot.app.focused.value) == ("▲ 1 waiting · Flowdeck", "gar")
        release_notes(store, "waiting", "aa11")
        await until(pilot, "Run aa11 waits for you")
        assert (rings, pilot.app.title) == ([1, 1], "▲ 2 waiting · Flowdeck")


async def test_the_palette_runs_commands_and_the_theme_is_remembered(store):
    run_id = release_notes(store, "completed").id
    async with console(store, run_id) as pilot:
        for typed, about in [("timeline", "Timeline of the run"), ("light or", "Switch between")]:
            await pilot.press("ctrl+p", *typed)
            await until(pilot, lambda about=about: about in text_of(pilot.app) and "Go to" not in text_of(pilot.app))
            await pilot.press("enter")
            await until(pilot, lambda: not pilot.app.screen.is_modal and "waiting for a person" in text_of(pilot.app))
        await until(pilot, (home() / "theme").exists)
    async with console(store, run_id) as pilot:
        assert pilot.app.theme == "flowdeck-light"


async def test_every_theme_draws(store):
    async with console(store, release_notes(store, "completed").id, size=SMALL) as pilot:
        for theme in ("ansi-dark", "ansi-light", "nord"):
            pilot.app.theme = theme
            await pilot.pause()
            assert "twice as fast" in text_of(pilot.app)


async def test_no_color_leaves_only_greys(store, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with console(store, release_notes(store, "failed").id) as pilot:
        styles = {segment.style for strip in pilot.app.screen._compositor.render_strips() for segment in strip}
        colors = {color.triplet for style in styles if style for color in (style.color, style.bgcolor) if color}
        assert all(len(set(color)) == 1 for color in colors - {None})
        assert "✗ failed" in panel(pilot, "status")


async def test_help_escape_to_home_and_quit(store):
    async with console(store, release_notes(store, "waiting").id) as pilot:
        await pilot.press("?")
        await until(pilot, "Set or clear a breakpoint")
        await pilot.press("escape", "escape")
        await until(pilot, lambda: type(pilot.app.screen).__name__ == "HomeScreen")
        pilot.app.open_run("7f3a9c21d4")
        await until(pilot, "1 review waits")
        await pilot.press("ctrl+c")
        await until(pilot, "Runs go on")
        assert pilot.app.return_code is None
        await pilot.press("q")
        assert (pilot.app.return_code, pilot.app.last_run_id) == (0, "7f3a9c21d4")


async def test_a_rehearsal_says_so_at_any_size(store):
    story = release_notes(store, "waiting", options=ev.Options(script={}))
    async with console(store, story.id, size=SMALL) as pilot:
        assert "REHEARSAL" in panel(pilot, "status")
        assert "$" not in panel(pilot, "status")


async def test_a_store_error_is_a_message_that_goes_when_it_is_mended(store):
    story = Story(store, "aa11", "One", plan("one"))
    async with console(store, story.id) as pilot:
        other = sqlite3.connect(home() / "flowdeck.db", isolation_level=None)
        other.execute("ALTER TABLE events RENAME TO aside")
        await until(pilot, lambda: "The store" in panel(pilot, "notice"))
        await pilot.press("j", "b")
        await until(pilot, lambda: text_of(pilot.app).count("The store") > 1)
        other.execute("ALTER TABLE aside RENAME TO events")
        other.close()
        await until(pilot, lambda: "The store" not in panel(pilot, "notice"))


async def test_a_run_that_is_gone_opens_the_home_screen_with_a_message(store):
    async with console(store, "aa11") as pilot:
        await until(pilot, "no longer in the store")
        assert type(pilot.app.screen).__name__ == "HomeScreen"


def test_the_run_screen_needs_none_of_the_slow_imports():
    code = "import sys, flowdeck.tui.app, flowdeck.tui.screens.run; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic", "litellm", "jinja2", "jsonschema", "markdown_it", "yaml"} & set(loaded)


async def test_a_slow_wake_holds_no_key_and_its_failure_is_shown(store, monkeypatch):
    answered = threading.Event()

    def wake(*_, **__):
        answered.wait(60)
        raise UsageError("The cluster does not answer.")

    monkeypatch.setattr("flowdeck.engine.runner.background.wake", wake)
    async with console(store, release_notes(store, "failed").id) as pilot:
        await pilot.press("u", "2")
        assert pilot.app.focused.id == "inspector"
        assert "does not answer" not in text_of(pilot.app)
        answered.set()
        await until(pilot, "The cluster does not answer.")


async def test_no_message_covers_a_review_or_follows_the_user_home(store):
    async with console(store, release_notes(store, "waiting").id, size=SMALL) as pilot:
        await pilot.press("u")
        await until(pilot, "nothing to resume")
        await pilot.press("r")
        await until(pilot, "Approve")
        release_notes(store, "waiting", "aa11")
        await until(pilot, lambda: "2 waiting" in pilot.app.title)
        await pilot.pause()
        assert not pilot.app._notifications
        await pilot.press("escape", "u")
        await until(pilot, "nothing to resume")
        await pilot.press("escape")
        assert not pilot.app._notifications


async def test_a_review_in_a_loop_says_which_item_it_is_about(store):
    story = stories.batch(store)
    story.pause("tickets/7/answer", message="Send this?", content="No.")
    async with console(store, story.id, size=SMALL) as pilot:
        await pilot.press("g", "r")
        await until(pilot, "Send this?  #5 さくら")
        await pilot.press("n")
        await until(pilot, "Send this?  #7 Kim")


async def test_no_cost_is_claimed_before_the_first_reply(store):
    story = Story(store, "aa11", "One", plan("one"))
    async with console(store, story.id) as pilot:
        assert "$" not in panel(pilot, "status")
        await pilot.press("escape")
        await until(pilot, "0 tokens")
        assert "$" not in panel(pilot, "runs")
        story.agent("one", "Go", "Gone")
        await until(pilot, lambda: "$0.003" in panel(pilot, "runs"))
