"""Says in a few words what a tool call does, the same in the transcript, the step tree and the command line."""

from collections.abc import Callable
from contextlib import suppress
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

import msgspec

from flowdeck.engine.base.data import Data, shorten
from flowdeck.engine.base.wording import count
from flowdeck.tui.shared.text import glimpse

Arguments = dict[str, Data]


class ToolRow(NamedTuple):
    """How the calls of one tool are shown."""

    verb: str
    # The argument that follows the verb. A call without it is shown like that of an unknown tool.
    subject: str
    # What follows the subject.
    figures: Callable[[Arguments], str] = lambda _: ""
    # What the opened row shows of the call, above its result, as a diff.
    diff: Callable[[Arguments], str] | None = None


class ToolLabel(NamedTuple):
    verb: str
    subject: str = ""
    figures: str = ""

    def text(self, longest_subject: int = 60) -> str:
        return " ".join(filter(None, (self.verb, shorten(self.subject, longest_subject), self.figures)))


@lru_cache(maxsize=1024)
def _marked_lines(old: str, new: str) -> list[str]:
    before, after, lines = old.splitlines(), new.splitlines(), []
    for change, old_start, old_end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if change == "equal":
            lines += [f" {line}" for line in before[old_start:old_end]]
        else:
            lines += [f"-{line}" for line in before[old_start:old_end]]
            lines += [f"+{line}" for line in after[new_start:new_end]]
    return lines


def _edit(arguments: Arguments) -> list[str]:
    return _marked_lines(str(arguments.get("old_text", "")), str(arguments.get("new_text", "")))


def _edit_figures(arguments: Arguments) -> str:
    marks = [line[0] for line in _edit(arguments)]
    return f"+{marks.count('+')} -{marks.count('-')}"


def _written(arguments: Arguments) -> list[str]:
    return str(arguments.get("content", "")).splitlines()


def _from_line(arguments: Arguments) -> str:
    line = arguments.get("start_line", 1)
    return "" if line == 1 else f"from line {shorten(str(line), 12)}"


def _where(arguments: Arguments) -> str:
    places = [shorten(str(arguments[name]), 40) for name in ("path", "pattern") if name in arguments]
    places = [place for place in places if place not in (".", "*")]
    return f"in {' '.join(places)}" if places else ""


TOOL_ROWS = {
    "read_file": ToolRow("Read", "path", _from_line),
    "write_file": ToolRow(
        "Write",
        "path",
        lambda arguments: f"({count(len(_written(arguments)), 'line')})",
        lambda arguments: "\n".join(f"+{line}" for line in _written(arguments)),
    ),
    "edit_file": ToolRow("Edit", "path", _edit_figures, lambda arguments: "\n".join(_edit(arguments))),
    "list_files": ToolRow("List files", "", _where),
    "search_files": ToolRow("Search", "query", _where),
    "search_documents": ToolRow("Search documents", "query"),
    "run_command": ToolRow("$", "command"),
    "fetch_url": ToolRow("Fetch", "url"),
    "ask_user": ToolRow("Ask", "question"),
    "recall_result": ToolRow("Recall result", "id"),
    "create_task": ToolRow("Add task", "title"),
    "update_task_status": ToolRow("Mark task", "task_id", lambda arguments: glimpse(arguments.get("status", ""))),
    "list_tasks": ToolRow("List tasks", ""),
    "add_task_note": ToolRow("Note on task", "task_id"),
    "mark_all_complete": ToolRow("Close the board", ""),
}


def row_for(tool: str, arguments: Arguments | str) -> ToolRow | None:
    """Gives None for an unknown tool, and for a call that lacks what its row shows."""
    row = TOOL_ROWS.get(tool)
    if row is None or not isinstance(arguments, dict) or (row.subject and row.subject not in arguments):
        return None
    return row


def tool_label(tool: str, arguments: Arguments | str) -> ToolLabel:
    """Labels a call. `arguments` is text as the model wrote it, for a call that was not carried out."""
    name = shorten(tool, 64)
    if isinstance(arguments, str):
        with suppress(msgspec.DecodeError, RecursionError):
            arguments = msgspec.json.decode(arguments, type=dict)
    if not isinstance(arguments, dict):
        return ToolLabel(name, glimpse(arguments))
    if row := row_for(tool, arguments):
        return ToolLabel(row.verb, glimpse(arguments[row.subject]) if row.subject else "", row.figures(arguments))
    if len(arguments) == 1:
        return ToolLabel(name, glimpse(*arguments.values()))
    return ToolLabel(name, glimpse(", ".join(f"{key}: {glimpse(value)}" for key, value in arguments.items())))
