"""The console says who may answer before anything is typed."""

import pytest

from flowdeck.engine.base.accounts import account_name
from flowdeck.tui.dialogs.review import ReviewDialog
from tests.support.runs import SMALL, console, text_of, until
from tests.tui.dialogs.stage import RUN, answer_to, open_pause, staged, waiting_story

pytestmark = pytest.mark.usefixtures("frozen")


@pytest.mark.parametrize("kind", ["review", "ask", "choose"])
async def test_the_dialog_of_someone_elses_pause_can_only_be_read(store, kind):
    pause_id = open_pause(waiting_story(store), kind, approvers=["ana", "[/ben]"])
    async with staged(store, ReviewDialog(RUN, pause_id, editing=True), SMALL) as pilot:
        await until(pilot, "Only ana or [/ben] may answer, and you are")
        shown = text_of(pilot.app)
        await pilot.press("e", "r", "a", "enter", "x")
        assert (text_of(pilot.app), answer_to(store, pause_id)) == (shown, None)


async def test_the_queue_marks_only_what_this_person_may_answer(store):
    story = waiting_story(store)
    theirs = open_pause(story, "review", approvers=["ana"])
    mine = open_pause(story, "review", address="publish", approvers=[account_name()])
    async with console(store, RUN) as pilot:
        await pilot.press("Q")
        await until(pilot, "Only ana may answer")
        await pilot.press("asterisk", "a")
        await until(pilot, "Approve 1 review?")
        await pilot.press("y")
        await until(pilot, lambda: answer_to(store, mine))
    assert (answer_to(store, mine).by, answer_to(store, theirs)) == (account_name(), None)
