"""The transcript, the message box and the room that panels take, on stored runs."""

import pytest
from textual import events

from flowdeck.engine.journal import events as ev
from flowdeck.engine.store.reading import load_view
from tests.support.runs import click_on, console, panel, release_notes, row, text_of, until
from tests.tui.run import stories

pytestmark = pytest.mark.usefixtures("frozen")


def letters(store, story):
    return [letter.sent for letter in load_view(store, story.id).mailbox]


async def test_an_agents_work_reads_in_order_and_its_rows_open(store):
    async with console(store, stories.coding(store).id) as pilot:
        shown = panel(pilot, "inspector")
        expected = ["Thought", "look at the code", "Read src/app.py", "$ pytest -q", "1 failed", "Leave the tests"]
        expected += ["Compacted 7.1k → 900", "Edit src/app.py +2 -1", "write_file · 5,200 characters", "queued"]
        assert sorted(expected, key=shown.index) == expected
        assert "window 11% of 8.0k, 1 compaction" in shown
        assert row(pilot, "steps", "Edit").startswith("✓ Edit src/app.py +2 -1")
        assert "return a - b" not in shown
        await click_on(pilot, "▸ ✓ Read")
        assert "def add(a, b):" in panel(pilot, "inspector")
        await pilot.press("enter", "down", "down", "down", "enter")
        assert "def add(a, b):" not in panel(pilot, "inspector")
        assert "+    return total" in panel(pilot, "inspector")


async def test_text_from_a_model_or_a_person_stays_text(store):
    story, odd = stories.coding(store), "[/x] list[int] \x1b]2;title\x07"
    stories.use_tool(story, "fix/odd", "run_command", {"command": odd}, odd)
    story.send(ev.MessageSent(id="m3", address="fix", text=odd))
    async with console(store, story.id) as pilot:
        await pilot.press("2", "enter", "m", "up")
        assert panel(pilot, "inspector").count("[/x] list[int] �]2;title�") == 4
        assert "[/x] list[int] �" in panel(pilot, "message")
        assert "\x1b" not in text_of(pilot.app)


async def test_empty_panels_take_no_room_and_stay_one_key_away(store):
    story = stories.coding(store)
    async with console(store, story.id) as pilot:
        deck = pilot.app.screen.deck
        assert deck.inspector.outer_size.height == deck.size.height
        await pilot.press("4")
        assert "This flow does not branch" in text_of(pilot.app)
        await pilot.press("1")
        story.end("fix", output="Done", stored_as=["fix_output"])
        await until(pilot, "fix_output")
        assert (deck.variables.outer_size.height, deck.branches.display) == (3, False)


async def test_the_box_writes_to_the_selected_member_and_tells_when_that_has_read_it(store):
    story = release_notes(store, "running")
    async with console(store, story.id) as pilot:
        await pilot.press("m", *"q x", "ctrl+j")
        pilot.app.post_message(events.Paste("one\rtwo"))
        await until(pilot, lambda: "two" in panel(pilot, "message"))
        assert "To draft › writer" in panel(pilot, "message")
        await pilot.press("enter")
        await until(pilot, "queued for writer")
        (sent,) = letters(store, story)
        assert (sent.text, sent.address, sent.now) == ("q x\none\ntwo", "draft/writer", False)
        story.add(ev.MessageDelivered(id=sent.id, address=sent.address, turn=2, text=sent.text, by="", after=""))
        await until(pilot, "delivered to writer")
        await pilot.press("up", "ctrl+t", "ctrl+n")
        await until(pilot, "queued for draft")
        again = letters(store, story)[-1]
        assert (again.text, again.address, again.now) == (sent.text, "draft", True)


async def test_a_question_does_not_take_a_half_written_message_for_its_answer(store):
    story = stories.coding(store)
    async with console(store, story.id) as pilot:
        await pilot.press("m", "ctrl+t", *"hi")
        story.start("fix/ask_user", kind="tool", detail={"tool": "ask_user", "arguments": {"question": "Go on?"}})
        story.pause("fix/ask_user", "ask", name="ask_user", message="Go on?", fields={"answer": stories.FormField()})
        await until(pilot, "fix asks")
        await pilot.press("enter")
        await until(pilot, "Answer fix: Go on?")
        assert letters(store, story)[-1].text == "hi"
        assert len(load_view(store, story.id).open_pauses) == 1


async def test_a_chain_is_one_chat_and_a_choice_is_answered_by_its_number(store, monkeypatch):
    monkeypatch.setattr("flowdeck.tui.app.FlowdeckApp.wake", lambda *_: None)
    story = stories.chat(store)
    async with console(store, story.id) as pilot:
        shown = panel(pilot, "transcript")
        expected = ["What changed in 2.1?", "→ checker", "twice as fast", "Write that up.", "→ writer", "2  Operators"]
        assert sorted(expected, key=shown.index) == expected
        await click_on(pilot, "✓ checker", times=2)
        assert "Imports are cached." in panel(pilot, "transcript")
        await pilot.press("m", "7", "enter")
        await until(pilot, "Type one of the choices")
        await pilot.press("backspace", "2", "enter")
        await until(pilot, lambda: not load_view(store, story.id).open_pauses)
        (pause,) = load_view(store, story.id).pauses.values()
        assert pause.answer.values == {"answer": "Operators"}
        await until(pilot, "writer  answers: Who is it for?")
        await pilot.press("escape", "escape")
        await until(pilot, "News desk")
        assert [line for line in panel(pilot, "runs").splitlines() if "c4a7000001" in line] == []
