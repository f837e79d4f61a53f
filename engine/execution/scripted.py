"""The model of a rehearsal: replies, and the results of functions, commands and tools, read from a script."""

import asyncio
import json
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.journal.events import Options
from flowdeck.engine.journal.messages import ToolCall
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.models.base import ModelError, ModelRequest, OnText, Reply

_REPLY_KEYS = {"text", "reasoning", "json", "delegate", "call", "error"}
_RESULT_KEYS = {"output", "variables", "stop"}


class ScriptedError(Exception):
    """The script says that this function, command or tool fails."""


class Script:
    def __init__(self, options: Options, view: RunView) -> None:
        case = options.script or {}
        listed = case.get("replies", {}) | {f"tool {name}": entry for name, entry in case.get("tools", {}).items()}
        self._entries = {
            name: entry if isinstance(entry, list) else [entry] for name, entry in listed.items() if entry != []
        }
        self._words_per_second: float = 0 if options.testing else case.get("pace", 0)
        # A resumed rehearsal goes on after the entries that its journal shows as spent.
        ends = (attempt.ended for node in view.nodes.values() for attempt in node.attempts)
        self.spent = {ended.script_entry for ended in ends if ended}

    def has(self, script_keys: Iterable[str]) -> bool:
        return any(script_key in self._entries for script_key in script_keys)

    def take(self, script_keys: Iterable[str], stub: Data) -> tuple[Data, str]:
        """The next entry of the first key that has any, and the name of that entry. The last entry repeats."""
        script_key = next((script_key for script_key in script_keys if script_key in self._entries), None)
        if script_key is None:
            return stub, ""
        entries = self._entries[script_key]
        last = len(entries) - 1
        index = next((index for index in range(last) if f"{script_key}#{index}" not in self.spent), last)
        self.spent.add(script_entry := f"{script_key}#{index}")
        return entries[index], script_entry

    async def complete(self, request: ModelRequest, on_text: OnText) -> Reply:
        entry, script_entry = self.take(request.script_keys, request.stub)
        if not _is_spelled_out(entry):
            entry = {"text": as_text(entry)}
        if "error" in entry:
            raise ModelError("request", as_text(entry["error"]), script_entry=script_entry)
        text = json.dumps(entry["json"], ensure_ascii=False) if "json" in entry else as_text(entry.get("text"))
        reasoning = as_text(entry.get("reasoning"))
        if self._words_per_second:
            await self._speak(reasoning, text, on_text)
        calls = [*_delegations(entry.get("delegate"), request), *_calls(entry.get("call"))]
        turn = len(request.messages)
        tool_calls = [
            ToolCall(f"call_{turn}_{number}", name, as_text(arguments))
            for number, (name, arguments) in enumerate(calls, 1)
        ]
        return Reply(text, reasoning, tool_calls, script_entry=script_entry)

    async def _speak(self, reasoning: str, text: str, on_text: OnText) -> None:
        await asyncio.sleep(8 / self._words_per_second)
        pieces = [("", word) for word in re.findall(r"\s*\S+", reasoning)]
        for piece in pieces + [(word, "") for word in re.findall(r"\s*\S+", text)]:
            on_text(*piece)
            await asyncio.sleep(1 / self._words_per_second)


def read_result(entry: Data) -> dict[str, Data]:
    """A script's entry for a function, a command or a tool, as any of `output`, `variables` and `stop`."""
    if not isinstance(entry, dict) or not entry:
        return {"output": entry}
    if entry.keys() == {"error"}:
        raise ScriptedError(as_text(entry["error"]))
    if entry.keys() in ({"json"}, {"text"}):
        return {"output": next(iter(entry.values()))}
    return entry if entry.keys() <= _RESULT_KEYS else {"output": entry}


def reply_problem(entry: Data) -> str | None:
    """Why an entry cannot be played, if it cannot."""
    if not _is_spelled_out(entry):
        return None
    forms = {"call": "{TOOL: {ARGUMENT: VALUE}}", "delegate": "{MEMBER: TASK}"}
    for key, form in forms.items():
        written = entry.get(key, [])
        if not all(isinstance(each, str | dict) for each in (written if isinstance(written, list) else [written])):
            return f"`{key}` takes {form}, or a list of those"
    return None


def rehearsal_folder(run_id: str) -> Path:
    """Where a rehearsal's output files go."""
    return Path(tempfile.gettempdir(), f"flowdeck-rehearsal-{run_id}")


def _is_spelled_out(entry: Data) -> bool:
    """Any other map is itself the reply, as JSON."""
    return isinstance(entry, dict) and bool(entry) and entry.keys() <= _REPLY_KEYS


def _calls(written: Data) -> list[tuple[str, Data]]:
    maps = written if isinstance(written, list) else [written] if written else []
    pairs = (({call: {}} if isinstance(call, str) else call).items() for call in maps)
    return [(name, arguments or {}) for pair in pairs for name, arguments in pair]


def _delegations(written: Data, request: ModelRequest) -> list[tuple[str, Data]]:
    if isinstance(written, str):
        return [("delegate_task_to_members", {"task": written})]
    tasks = _calls(written)
    if tasks and any(tool["function"]["name"] == "delegate_task_to_members" for tool in request.tools):
        return [("delegate_task_to_members", {"task": tasks[0][1]})]
    return [("delegate_task_to_member", {"member_id": member, "task": task}) for member, task in tasks]
