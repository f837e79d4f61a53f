from pathlib import Path

import pytest

from flowdeck.engine.api.client import Client
from flowdeck.engine.api.runs import Runs
from flowdeck.engine.base.errors import UsageError
from flowdeck.tui.screens.queue.entries import Entry
from flowdeck.tui.screens.queue.query import filtered
from flowdeck.tui.shared.output_fields import fields_of
from tests.support.runs import Story, both_sizes, console, make_app, panel, plan, until

SCHEMA = {"type": "object", "properties": {"team": {"type": "string", "enum": ["billing", "technical"]}}}
TICKETS = [("Charged twice", "billing", 0.6), ("[/x] stuck", "technical", 0.4), ("Late refund", "billing", 0.25)]


@pytest.fixture(autouse=True)
def no_background_runner(monkeypatch):
    monkeypatch.setattr(Runs, "wake", lambda *_, **__: None)


def hold(story, number, subject, team, score):
    address = f"tickets/{number}/sort"
    story.start(f"tickets/{number}", kind="item", plan="tickets", detail={"ticket": {"subject": subject}})
    story.start(address)
    story.note(address, "review", f"{score} < 0.8 is true")
    story.pause(address, content={"team": team, "score": score}, schema=SCHEMA, on_reject="retry")


@pytest.fixture
def story(store, frozen):
    story = Story(store, "7f3a9c21d4", "Tickets", plan("tickets", "loop", "", plan("sort")), plan("send", "shell"))
    story.start("tickets")
    for number, ticket in enumerate(TICKETS, 1):
        hold(story, number, *ticket)
    yield story
    story.die()


def answers(store, story):
    pauses = Client(store).history.view(story.id).pauses.values()
    return {pause.opened.address: pause.answer for pause in pauses if pause.answer}


async def open_queue(pilot):
    await pilot.press("Q")
    await until(pilot, "Why it waits")


async def test_one_confirmation_answers_the_rows_that_were_shown(store, story):
    story.pause("send", "confirm")
    async with console(store, story.id) as pilot:
        await open_queue(pilot)
        await pilot.press("asterisk", "slash", *"team=billing", "enter", "a")
        await until(pilot, "Approve 2 reviews?")
        hold(story, 4, "Came later", "billing", 0.1)
        await pilot.press("y")
        await until(pilot, "Came later")
        assert list(answers(store, story)) == ["tickets/1/sort", "tickets/3/sort"]

        await pilot.press("escape", "asterisk", "x", "y")
        await until(pilot, "▲ 1 waiting")
        assert [answer.drop for answer in answers(store, story).values()] == [False, True, False, True]


async def test_rows_are_sorted_sent_back_and_edited_in_a_form(store, story):
    async with console(store, story.id) as pilot:
        await open_queue(pilot)
        await pilot.press("right", "right", "right", "s", "space", "r", *"no", "enter")
        await until(pilot, "▲ 2 waiting")
        assert answers(store, story)["tickets/3/sort"].note == "no"

        await pilot.press("g", "e", "1", "ctrl+s")
        await until(pilot, "▲ 1 waiting")
        assert answers(store, story)["tickets/2/sort"].edit == {"team": "billing", "score": 0.4}


async def test_the_dialog_drops_an_item(store, story):
    async with console(store, story.id) as pilot:
        await pilot.press("r")
        await until(pilot, "x Drop")
        await pilot.press("x")
        assert [answer.drop for answer in answers(store, story).values()] == [True]


async def test_the_tree_filters_to_what_waits_or_has_failed(store, story):
    story.start("tickets/4", kind="item", plan="tickets", detail={"ticket": "Broken one"})
    story.end("tickets/4/sort", "failed", error="no model")
    async with console(store, story.id) as pilot:
        await pilot.press("1", "F")
        await until(pilot, "only waiting: 3")
        assert "Broken" not in panel(pilot, "steps")
        await pilot.press("F")
        await until(pilot, "only failed: 1")
        assert "Charged" not in panel(pilot, "steps")


@pytest.mark.parametrize(
    ("query", "kept"), [("n<10", [0]), ("n>=9", [0, 1]), ("N!=9.0", [1, 2]), ("'a b:x y'", [0]), ("it's", [1])]
)
def test_filters(query, kept):
    cells = [{"n": "9", "a b": "X Yz"}, {"n": "10", "a b": "it's"}, {"n": "none"}]
    entries = [Entry(None, None, "", each) for each in cells]

    assert filtered(entries, query, cells[0]) == [entries[place] for place in kept]
    with pytest.raises(UsageError, match="no column 'm'"):
        filtered(entries, "m=1", cells[0])


def test_an_optional_enum_of_pydantics_is_a_choice():
    rule = {"anyOf": [{"$ref": "#/$defs/Team"}, {"type": "null"}]}
    schema = {"properties": {"team": rule}, "$defs": {"Team": {"type": "string", "enum": ["a", "b"]}}}

    assert fields_of({"team": None}, schema)["team"].choices == ["a", "b"]


@both_sizes
def test_snapshot(snap_compare, store, story, size):
    async def mark_one(pilot):
        await open_queue(pilot)
        await pilot.press("space")
        await until(pilot, "1 marked")

    assert snap_compare(make_app(store, story.id, folder=Path("/project")), terminal_size=size, run_before=mark_one)
