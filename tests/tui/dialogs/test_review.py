import shlex
import sys
from contextlib import asynccontextmanager, nullcontext

import pytest
from msgspec import UNSET
from textual import events

from flowdeck.engine.base.fields import FormField
from flowdeck.engine.journal import events as ev
from flowdeck.tui.dialogs import review
from flowdeck.tui.dialogs.review import ReviewDialog
from tests.support.runs import NOW, SMALL, text_of, until
from tests.tui.dialogs.stage import RUN, answer_to, open_pause, staged, waiting_story

pytestmark = pytest.mark.usefixtures("frozen")


@pytest.fixture(autouse=True)
def no_settling(monkeypatch):
    monkeypatch.setattr(review, "SETTLE_SECONDS", 0)


@pytest.fixture
def story(store):
    return waiting_story(store)


@pytest.fixture
def reviewing(store, story):
    """The pilot of a dialog on a new pause, and a function that gives the pause's answer."""

    @asynccontextmanager
    async def opened(name, **changes):
        pause_id = open_pause(story, name, **changes)
        async with staged(store, ReviewDialog(RUN, pause_id), SMALL) as pilot:
            await until(pilot, "esc Later")
            yield pilot, lambda: answer_to(store, pause_id)

    return opened


def burst(pilot, *keys):
    """All at once, as a terminal delivers fast typing."""
    for key in keys:
        pilot.app.post_message(events.Key(key, key if len(key) == 1 else None))


async def test_only_the_approve_key_approves(reviewing):
    async with reviewing("review") as (pilot, answer):
        assert "Approve  goes on to where" in text_of(pilot.app)
        await pilot.press("enter", "space", "y", "tab", "enter")
        assert answer() is None
        await pilot.press("a")
        await until(pilot, answer)
        assert (answer().action, answer().edit, answer().by) == ("approve", UNSET, "reviewer")
        await until(pilot, lambda: pilot.app.results == [None])
        assert pilot.app.woken == [RUN]


async def test_letters_typed_right_behind_e_are_text_and_not_commands(reviewing):
    async with reviewing("review", content="b") as (pilot, answer):
        burst(pilot, *"earn", "ctrl+s")
        await until(pilot, answer)
        assert answer().edit == "arnb"


async def test_a_rejection_carries_its_note(reviewing):
    async with reviewing("review") as (pilot, answer):
        await pilot.press("r", "a", "escape")
        assert answer() is None
        burst(pilot, "r", "d", "d", "ctrl+j")
        await pilot.pause()
        burst(pilot, "x", "enter")
        await until(pilot, answer)
        assert (answer().action, answer().note) == ("reject", "add\nx")


async def test_escape_keeps_a_half_written_edit_until_it_is_discarded(reviewing, store):
    async with reviewing("review", content="draft") as (pilot, answer):
        await pilot.press("e", "X", "escape")
        await until(pilot, lambda: pilot.app.results)
        assert (answer(), pilot.app.results) == (None, [None])
        await pilot.app.push_screen(ReviewDialog(RUN, store.open_pauses()[0][1].id))
        await until(pilot, "Xdraft")
        await pilot.press("ctrl+g", "a")
        await until(pilot, answer)
        assert answer().edit is UNSET


async def test_an_editor_that_was_only_opened_changes_nothing(reviewing):
    async with reviewing("review", content="one\r\ntwo\x1b[31m\u2028three") as (pilot, answer):
        await pilot.press("e")
        assert "\x1b" not in text_of(pilot.app)
        await pilot.press("ctrl+s")
        await until(pilot, answer)
        assert answer().edit is UNSET


async def test_a_structured_edit_is_checked_in_place(reviewing):
    schema = {"type": "array", "minItems": 1}
    async with reviewing("review", content=[1], schema=schema) as (pilot, answer):
        for text, complaint in (("[", "must be JSON"), ("[]", "does not fit")):
            await pilot.press("e", "f7", *text, "ctrl+s")
            await until(pilot, complaint)
        assert answer() is None
        await pilot.press("left", "9", "ctrl+s")
        await until(pilot, answer)
        assert answer().edit == [9]


async def test_a_map_is_edited_as_a_form_and_checked_in_place(reviewing):
    schema = {"type": "object", "properties": {"score": {"type": "integer", "maximum": 10}}}
    async with reviewing("review", content={"score": 1}, schema=schema) as (pilot, answer):
        await pilot.press("e")
        for text, complaint in (("x", "a whole number"), ("11", "does not fit")):
            await pilot.press("f7", *text, "ctrl+s")
            await until(pilot, complaint)
        await pilot.press("f7", "9", "ctrl+s")
        await until(pilot, answer)
        assert answer().edit == {"score": 9}


async def test_an_outside_edit_comes_back_to_be_approved(reviewing, monkeypatch):
    for name in ("VISUAL", "EDITOR"):
        monkeypatch.delenv(name, raising=False)
    async with reviewing("review", content="draft") as (pilot, answer):
        await pilot.press("o")
        await until(pilot, "$EDITOR is not set")
        append = "import sys; print(' two', file=open(sys.argv[1], 'a'))"
        monkeypatch.setenv("EDITOR", shlex.join([sys.executable, "-c", append]))
        monkeypatch.setattr(pilot.app, "suspend", nullcontext)
        await pilot.press("o", "ctrl+o")
        assert answer() is None
        await pilot.press("ctrl+s")
        await until(pilot, answer)
        assert answer().edit == "draft two two"


async def test_d_shows_the_changes_since_the_previous_attempt(reviewing):
    async with reviewing("review") as (pilot, _):
        await pilot.press("d")
        await until(pilot, "- Imports are now **faster**")
        await pilot.press("d")
        await until(pilot, lambda: "**" not in text_of(pilot.app))


async def test_a_command_is_shown_exactly_and_its_refusal_is_explained(reviewing):
    async with reviewing("command") as (pilot, answer):
        assert "rm -- *.tmp *.bak # __all__" in text_of(pilot.app)
        assert "skips this step" in text_of(pilot.app)
        await pilot.double_click("#reject")
        await until(pilot, "enter Refuse")
        assert answer() is None
        await pilot.click("#reject")
        await until(pilot, answer)
        assert answer().action == "reject"


async def test_only_changed_arguments_are_sent_and_they_must_fit_the_tool(reviewing):
    async with reviewing("tool") as (pilot, answer):
        await pilot.press("e", "down", "x", "ctrl+s")
        await until(pilot, "copies must be a whole number")
        await pilot.press("backspace", "9", "enter")
        await until(pilot, "do not fit the tool")
        await pilot.press("backspace", "3", "enter")
        await until(pilot, answer)
        assert answer().values == {"copies": 3}


async def test_a_long_argument_can_be_read_to_its_end(reviewing):
    body = "\n".join(f"line {number}" for number in range(40))
    async with reviewing("tool", content={"body": body}, fields={"body": FormField(default=body)}) as (pilot, answer):
        assert "line 0" in text_of(pilot.app)
        await pilot.press("pagedown", "pagedown", "pagedown")
        await until(pilot, "line 39")
        await pilot.press("pageup", "a")
        await until(pilot, answer)
        assert answer().values == {}


async def test_a_form_names_what_is_missing_and_sends_typed_values(reviewing):
    async with reviewing("ask") as (pilot, answer):
        await pilot.press("ctrl+s")
        await until(pilot, "name needs a value")
        burst(pilot, *"ana", "enter", "enter", "right", "right", "enter")
        await until(pilot, answer)
        assert answer().values == {"name": "ana", "seats": 2, "urgent": False}


@pytest.mark.parametrize(
    ("name", "changes", "keys", "picked"),
    [
        ("choose", {}, ["down", "down"], ["repair"]),
        ("choose", {"many": True}, ["2", "up", "space"], ["refund", "repair"]),
        ("error", {}, ["1"], ["retry"]),
        ("in_flight", {}, ["2"], ["skip"]),
    ],
)
async def test_nothing_is_picked_until_the_person_picks(reviewing, name, changes, keys, picked):
    async with reviewing(name, **changes) as (pilot, answer):
        await pilot.press("enter")
        await until(pilot, "Nothing is picked yet")
        await pilot.press(*keys, "enter")
        await until(pilot, answer)
        assert answer().values == {"choice": picked}


async def test_a_failed_step_can_be_given_its_output(reviewing):
    async with reviewing("error") as (pilot, answer):
        await pilot.press("1", "e", "ctrl+s")
        await until(pilot, "Write the output first")
        await pilot.press("o", "k", "ctrl+s")
        await until(pilot, answer)
        assert (answer().edit, answer().values) == ("ok", {})


async def test_paging_keeps_each_draft_and_stays_within_the_run(reviewing, story, store):
    open_pause(story, "ask")
    open_pause(story, "command")
    open_pause(waiting_story(store, "0123456789"), "choose")
    async with reviewing("review", content="draft") as (pilot, _):
        await pilot.press("e", "X", "ctrl+n")
        await until(pilot, "1 of 3")
        await pilot.press("n", "p", "ctrl+b")
        await until(pilot, "3 of 3")
        assert "Xdraft" in text_of(pilot.app)


async def test_a_key_pressed_twice_answers_one_review(reviewing, story, store, monkeypatch):
    monkeypatch.setattr(review, "SETTLE_SECONDS", 600)
    following = open_pause(story, "command")
    async with reviewing("review") as (pilot, answer):
        await pilot.press("a", "a")
        await until(pilot, "This is the next review")
        assert answer().action == "approve"
        assert answer_to(store, following) is None


async def test_the_enter_that_opened_a_form_cannot_send_it_by_repeating(reviewing, monkeypatch):
    monkeypatch.setattr(review, "SETTLE_SECONDS", 600)
    async with reviewing("ask", fields={"seats": FormField(default="2")}) as (pilot, answer):
        await pilot.press("enter")
        assert answer() is None
        await pilot.press("3", "enter")
        await until(pilot, answer)
        assert answer().values == {"seats": "3"}


async def test_an_answer_from_elsewhere_is_noticed_and_takes_nothing_away(reviewing, story, store):
    async with reviewing("review", content="draft") as (pilot, answer):
        await pilot.press("e", "X")
        story.send(ev.Answered(id=store.open_pauses()[0][1].id, action="reject"))
        other = open_pause(story, "command")
        await until(pilot, "rejected by reviewer")
        await pilot.press("a", "ctrl+s")
        await until(pilot, "Xadraft")
        assert (answer().action, answer_to(store, other)) == ("reject", None)


async def test_an_answer_after_the_deadline_is_refused(reviewing):
    async with reviewing("review", deadline=NOW - 1) as (pilot, answer):
        await pilot.press("a")
        await until(pilot, "has timed out")
        assert answer() is None


async def test_a_review_that_closed_before_the_dialog_opened_says_so(store, story):
    story.send(ev.Answered(id=(pause_id := open_pause(story, "review")), action="approve"))
    async with staged(store, ReviewDialog(RUN, pause_id)) as pilot:
        await until(pilot, "already answered")
        assert pilot.app.results == [None]


async def test_every_text_is_literal(reviewing):
    text = "[/] [b \x1b]2;x\x07"
    fields = {text: FormField(description=text, choices=[text]), "other": FormField(default=text)}
    async with reviewing("ask", address=text.replace("/", ""), message=text, content=text, fields=fields) as (pilot, _):
        assert text_of(pilot.app).count("[/] [b �]2;x�") == 6
        assert "\x1b" not in text_of(pilot.app)
