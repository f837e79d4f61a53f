"""What is approved is what is shown."""

import pytest

from flowdeck.engine.base.fields import FormField
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.tui.cli.pauses import describe_pause
from flowdeck.tui.dialogs.review import ReviewDialog
from flowdeck.tui.shared.exact import as_meant, exact
from flowdeck.tui.widgets.markdown import hides_text
from tests.support.runs import NOTES, SMALL, both_sizes
from tests.tui.dialogs.stage import RUN, answer_to, open_pause, staged, waiting_story

TWO_COMMANDS = "echo safe \\\r\nrm -r __init__.py"
TABLE = "| a | b |\n|---|---|\n| 1 | 2 | wire the money |"


def on_screen(pilot):
    return "\n".join(strip.text for strip in pilot.app.screen._compositor.render_strips())


def dialog(store, name, **changes):
    story = waiting_story(store)
    pause_id = open_pause(story, name, **changes)
    story.stop("waiting")
    return pause_id, ReviewDialog(RUN, pause_id)


def arguments(**given):
    return {"content": given, "fields": {name: FormField(default=given[name]) for name in given}, "schema": None}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a \\\r\nb", "a \\␍\nb"),
        ("a \\ \nb \\\nc", "a \\␠\nb \\\nc"),
        ("ls\u202etxt\u200b\xa0\x1b\x85", "ls<U+202E>txt<U+200B><U+00A0>␛<U+0085>"),
        ("naïve\t退款 ✓", "naïve\t退款 ✓"),
    ],
)
def test_every_character_shows_and_survives_an_edit(text, shown):
    assert exact(text) == shown
    assert as_meant(shown + "!", text) == text + "!"


@pytest.mark.parametrize(
    "text",
    [TABLE, "Edit __init__.py", '[a](http://b "pay now")', "![](http://b/c.png)", "2*3*4", r"\\host", "```a b\n```"],
)
def test_markdown_that_loses_text_is_noticed(text):
    assert hides_text(text)


@pytest.mark.parametrize(
    "text", [NOTES, "1. _one_\n2. snake_case\n\n```py\nx = '\\n'\n```", "[a](http://b.c/d) <b>", "| a |\n|--|\n| 1 |"]
)
def test_ordinary_markdown_is_not(text):
    assert not hides_text(text)


@pytest.mark.parametrize("changes", [{"content": TWO_COMMANDS}, arguments(command=TWO_COMMANDS)])
async def test_a_confirmation_shows_every_character_and_approves_them_unchanged(store, changes):
    pause_id, screen = dialog(store, "command", **changes)
    async with staged(store, screen) as pilot:
        assert "echo safe \\␍" in on_screen(pilot) and "rm -r __init__.py" in on_screen(pilot)
        await pilot.press("a")
    assert answer_to(store, pause_id).values == {}


async def test_a_review_says_when_rendering_hides_text_and_has_a_raw_view(store):
    async with staged(store, dialog(store, "review", content=TABLE)[1], SMALL) as pilot:
        assert "Rendering hides some text" in on_screen(pilot) and "wire the money" not in on_screen(pilot)
        await pilot.press("v")
        assert "| 1 | 2 | wire the money |" in on_screen(pilot)


@both_sizes
async def test_the_note_of_a_long_confirmation_is_in_sight_and_so_can_its_end_be(store, size):
    content = "\n".join(f"line {number}" for number in range(1, 61))
    async with staged(store, dialog(store, "tool", **arguments(path="a", content=content))[1], size) as pilot:
        await pilot.press(*["pagedown"] * 8)
        assert "line 60" in on_screen(pilot)
        await pilot.press("r", *"toolong")
        assert "toolong" in on_screen(pilot)


def test_the_command_line_shows_every_character_and_line_of_a_command():
    content = "true\n" * 20 + TWO_COMMANDS
    pause = PauseOpened(id="a", address="s", name="confirm", step="s", kind="confirm", fingerprint="", content=content)
    assert "│ echo safe \\␍\n  │ rm -r __init__.py" in describe_pause(pause)
