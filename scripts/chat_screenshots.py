"""The pictures of a transcript and of a chat, from rehearsals of a small flow."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from flowdeck.engine import load_flow
from flowdeck.engine.base.data import Data
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.journal.events import Options
from flowdeck.engine.runner.launch import Launch
from flowdeck.engine.testing.cases import rehearsal_script
from flowdeck.tui.screens.chat import NewChat

if TYPE_CHECKING:
    from scripts.screenshots import Session

_SMALL = (80, 24)
_FLOW = """
name: Importer crew
agents:
  coder:
    instructions: You change code.
    tools: [read_file, search_files, {name: edit_file, confirm: false}, {name: run_command, confirm: false}]
  writer: {instructions: You write notes., tools: [ask_user]}
teams: {crew: {members: [writer]}}
steps:
  - {name: fix, agent: coder, action: Make the importer skip blank rows.}
  - {name: crew, team: crew, action: Announce it.}
"""
_EDIT = {"path": "importer.py", "old_text": "yield row", "new_text": "if any(row):\n    yield row"}
_FIX: dict[str, Data] = {
    "replies": {
        "fix": [
            {
                "reasoning": "The rows are read in one place, so the check belongs there.",
                "text": "I will find where the rows are read.",
                "call": {"search_files": {"query": "csv.reader"}},
            },
            {"call": {"read_file": {"path": "importer.py"}}},
            {"text": "A blank row is passed on like any other.", "call": {"edit_file": _EDIT}},
            {"call": {"run_command": {"command": "pytest -q"}}},
            "Blank rows are now **skipped**, and all 14 tests pass.",
        ]
    },
    "tools": {"edit_file": "Edited importer.py", "run_command": "14 passed in 0.31s"},
    "messages": {"fix": {"text": "Leave the tests as they are.", "turn": 3}},
}
_CHAT: dict[str, Data] = {
    "replies": {
        "crew": [{"text": "The writer will draft it.", "delegate": {"writer": "Draft a note on blank rows"}}],
        "writer": [{"call": {"ask_user": {"question": "Who is the note for?", "choices": ["Users", "Operators"]}}}],
    }
}


def _rehearsal(flow: AgentFlow, case: dict[str, Data], folder: Path) -> Launch:
    (folder / "crew.test.yaml").write_text(json.dumps([case]), encoding="utf-8")
    return Launch(options=Options(script=rehearsal_script(flow, paced=False)), folder=folder)


async def talk(session: "Session", folder: Path) -> None:
    app, path = session.app, folder / "crew.yaml"
    path.write_text(_FLOW, encoding="utf-8")
    flow = load_flow(path)
    run_id = app.client.runs.launch(flow, _rehearsal(flow, _FIX, folder))
    app.wake(run_id)
    app.open_run(run_id)
    await session.wait_for("Completed")
    await session.press("g", "j", "2", "up", "up", "enter", "m", *"Now do the same for comment rows")
    await session.shoot("transcript-small", _SMALL)
    await session.shoot("transcript")

    app.open_chat(NewChat(flow, _rehearsal(flow, _CHAT, folder), "", "crew"))
    await session.wait_for("new chat")
    await session.press(*"Write a note on the blank rows", "enter")
    await session.wait_for("Type your answer")
    await session.shoot("chat-small", _SMALL)
    await session.shoot("chat")
