"""Gathers what an agent reports of one tool call, and puts it in the terms of the built-in tools."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from acp import schema

from flowdeck.engine.agents.outside.edits import ReportedEdit, content_of
from flowdeck.engine.base.data import Data, as_text, digest, to_data
from flowdeck.engine.journal.payloads import ToolDetail

_SHELLS = ("sh", "bash", "zsh", "dash")
_FOLDER_KEYS = ("cwd", "workdir", "directory", "dir_path")


@dataclass
class ReportedCall:
    folder: Path
    kind: str = "other"
    title: str = ""
    status: str = "pending"
    given: Data = None
    output: str = ""
    paths: list[Path] = field(default_factory=list)
    edits: list[ReportedEdit] = field(default_factory=list)
    # What each file that it may change held when the call first named it.
    before: dict[Path, bytes | None] = field(default_factory=dict)

    def take(self, update: schema.ToolCallUpdate) -> None:
        """An update holds only the fields that have changed."""
        self.kind, self.title = update.kind or self.kind, update.title or self.title
        self.status, self.given = update.status or self.status, update.raw_input or self.given
        self.paths = [self.folder / each.path for each in update.locations or ()] or self.paths
        parts = update.content or []
        diffs = [part for part in parts if isinstance(part, schema.FileEditToolCallContent)]
        self.edits = [
            ReportedEdit(self.folder / each.path, each.old_text, each.new_text) for each in diffs
        ] or self.edits
        blocks = [part.content for part in parts if isinstance(part, schema.ContentToolCallContent)]
        text = "\n".join(block.text for block in blocks if isinstance(block, schema.TextContentBlock))
        if self.status != "pending":
            self.output = text or (as_text(update.raw_output) if update.raw_output else self.output)
        for path in self.changed_paths:
            if path not in self.before:
                self.before[path] = content_of(path)

    @property
    def changed_paths(self) -> list[Path]:
        named = self.paths if self.kind in ("edit", "delete", "move") else []
        return list(dict.fromkeys([edit.path for edit in self.edits] + named))

    @property
    def command(self) -> str | None:
        """Gives the command line of a call that runs one."""
        given = self.given.get("command") if isinstance(self.given, dict) else None
        if self.kind != "execute":
            return None
        if isinstance(given, list):
            words = list(map(str, given))
            is_wrapped = len(words) == 3 and PurePath(words[0]).name in _SHELLS and words[1] in ("-c", "-lc")
            return words[2] if is_wrapped else shlex.join(words)
        if isinstance(given, str):
            return given
        # With an input of another shape, the title is only a label.
        return None if self.given else self.title or None

    @property
    def other_folder(self) -> str:
        """Gives the folder that its command runs in, unless that is the run's."""
        given = self.given if isinstance(self.given, dict) else {}
        named = next((str(given[key]) for key in _FOLDER_KEYS if given.get(key)), "")
        return named if (self.folder / named).resolve() != self.folder.resolve() else ""

    def name_of(self, path: Path) -> str:
        return str(path.resolve()).removeprefix(f"{self.folder.resolve()}/")

    def detail(self) -> ToolDetail:
        tool, arguments = self._as_tool()
        return ToolDetail(tool=tool, arguments=to_data(arguments))

    def key(self, diff: str | None) -> str:
        """Gives a digest that is the same only for the same command, change or input, whatever its id and title."""
        return digest(to_data(diff) if diff else self.detail())

    def _as_tool(self) -> tuple[str, dict[str, Data]]:
        if self.command is not None:
            return "run_command", {"command": self.command} | ({"in": self.other_folder} if self.other_folder else {})
        if self.edits:
            first, others = self.edits[0], self.changed_paths[1:]
            where = {"path": self.name_of(first.path)}
            more = {"also": list(map(self.name_of, others))} if others else {}
            if first.old is None:
                return "write_file", {**where, "content": first.new, **more}
            return "edit_file", {**where, "old_text": first.old, "new_text": first.new, **more}
        if self.kind == "read" and len(self.paths) == 1:
            return "read_file", {"path": self.name_of(self.paths[0])}
        paths = {"paths": list(map(self.name_of, self.paths))} if self.paths else {}
        given = {"input": self.given} if self.given else paths
        return ("tool" if self.kind == "other" else self.kind), {"title": self.title, **given}
