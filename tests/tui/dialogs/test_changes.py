"""A file's confirmation and the Changes view, on real runs that change real files."""

import asyncio
from pathlib import Path

import pytest

from flowdeck.engine import resume
from flowdeck.tui.dialogs.review import ReviewDialog
from flowdeck.tui.screens.changes import ChangesScreen
from tests.support.model_server import Answer, call
from tests.support.runs import console, text_of, until
from tests.support.yaml_flows import approved, run_yaml
from tests.tui.dialogs.stage import staged

FLOW = """
agents:
  coder: {instructions: Code, tools: [edit_file, write_file, run_command]}
steps: [{agent: coder, action: Go}]
"""
LONG = "".join(f"line_{number} = {number}\n" for number in range(1, 1063))
EDIT = call("edit_file", path="a.py", old_text="line_500 = 500", new_text="line_500 = 'changed'")


def waiting_for(server, *replies, text=LONG):
    Path("a.py").write_bytes(text.encode())
    server.script(*replies, "done")
    return run_yaml(FLOW)


def dialog_of(store, run):
    return staged(store, ReviewDialog(run.id, run.reviews[0].id))


@pytest.fixture
def edit_waits(model_server):
    return waiting_for(model_server, EDIT)


@pytest.fixture
def crlf_edit_waits(model_server):
    return waiting_for(model_server, EDIT, text=f"\ufeff\x0c\u00a0\n{LONG}".replace("\n", "\r\n"))


@pytest.fixture
def command_waits(model_server):
    command = call("run_command", command="echo ran >> log")
    return waiting_for(model_server, command, command)


@pytest.fixture
def two_files_changed(model_server):
    new = Answer(calls=[("write_file", {"path": "docs/new.md", "content": "# New\n"})])
    return approved(approved(waiting_for(model_server, EDIT, new)))


async def resumed(run):
    return await asyncio.to_thread(resume, run.id)


async def test_a_small_change_to_a_long_file_shows_as_its_diff_and_can_be_refused(store, edit_waits, model_server):
    async with dialog_of(store, edit_waits) as pilot:
        await until(pilot, "+ line_500 = 'changed'")
        assert "496 unchanged lines" in text_of(pilot.app) and "line_1 " not in text_of(pilot.app)
        # No letter of a search answers or edits.
        await pilot.press("/", *"Aare", "enter", "escape")
        await pilot.press("r", *"not that line", "enter")

    assert (await resumed(edit_waits)).status == "completed"
    assert "not that line" in model_server.requests[-1].tool_results[-1]
    assert Path("a.py").read_text() == LONG


async def test_an_edit_of_the_result_changes_only_what_was_typed(store, crlf_edit_waits):
    before = Path("a.py").read_bytes()
    async with dialog_of(store, crlf_edit_waits) as pilot:
        await until(pilot, "'changed'")
        await pilot.press("e")
        await pilot.pause()
        await pilot.press(*"my_", "ctrl+t")
        await until(pilot, "+ my_line_500 = 'changed'")
        await pilot.press("a")

    await resumed(crlf_edit_waits)
    assert Path("a.py").read_bytes() == before.replace(b"line_500 = 500", b"my_line_500 = 'changed'")


async def test_always_asks_no_more_about_that_command(store, command_waits):
    async with dialog_of(store, command_waits) as pilot:
        await until(pilot, "this exact command for the rest of this run")
        await pilot.press("A")

    assert (await resumed(command_waits)).status == "completed"
    assert Path("log").read_text() == "ran\nran\n"


async def test_the_changes_view_lists_each_file_and_undoes_them(store, two_files_changed):
    async with console(store, two_files_changed.id) as pilot:
        await pilot.press("d")
        await until(pilot, "+ line_500 = 'changed'")
        assert "M a.py  by coder" in text_of(pilot.app) and "A docs/new.md" in text_of(pilot.app)
        await pilot.press("right")
        await until(pilot, "+ # New")
        await pilot.press("u", "y")
        await until(pilot, "Put back 2 files")

    assert Path("a.py").read_text() == LONG and not Path("docs").exists()


async def test_undo_says_why_it_touches_nothing(store, two_files_changed):
    Path("docs/new.md").write_text("mine")
    async with staged(store, ChangesScreen(two_files_changed.id)) as pilot:
        await until(pilot, "changed since")
        await pilot.press("u", "y")
        await until(pilot, lambda: any("docs/new.md" in notice.message for notice in pilot.app._notifications))

    assert "'changed'" in Path("a.py").read_text()
