"""The screen that lists each file a run has changed, shows its diff so far, and undoes them."""

import asyncio
import time
from functools import partial
from typing import TYPE_CHECKING

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from flowdeck.engine.api.changes import NOT_SEEN
from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.events import FileWritten
from flowdeck.tui.dialogs.base import MUTED
from flowdeck.tui.dialogs.confirm import ConfirmDialog
from flowdeck.tui.shared.exact import exact
from flowdeck.tui.shared.text import printable
from flowdeck.tui.widgets.diff import DiffView
from flowdeck.tui.widgets.key_hints import KeyHints
from flowdeck.tui.widgets.keyed_rows import KeyedRows, Row
from flowdeck.tui.widgets.lines import Part

if TYPE_CHECKING:
    from flowdeck.engine.api.changes import ChangedFile
    from flowdeck.tui.app import FlowdeckApp

_POLL_SECONDS = 0.5
# With no new write, the files on disk are compared again only this often.
_DISK_SECONDS = 5
_MARKS = {"added": ("A", "success"), "modified": ("M", "warning"), "deleted": ("D", "error")}
_STATES = {"undone": ("undone", "muted"), "changed": ("changed since", "warning")}


class ChangesScreen(Screen[None]):
    CSS_PATH = "changes.tcss"
    AUTO_FOCUS = "DiffLines"
    BINDINGS = [
        Binding("escape", "app.pop_screen", "Back", key_display="esc", tooltip="Go back"),
        Binding("right,l", "turn(1)", "Next file", key_display="→", tooltip="Next file"),
        Binding("left,h", "turn(-1)", "Previous", key_display="←", tooltip="Previous file"),
        Binding("u", "undo", "Undo all", tooltip="Put every file back as it was before the run"),
        Binding("q", "app.quit", "Quit", show=False, tooltip="Leave the console; runs go on"),
    ]
    KEY_GROUPS = {"Files": BINDINGS, "Diff": DiffView.KEYS}
    app: "FlowdeckApp"

    def __init__(self, run_id: str) -> None:
        super().__init__()
        self._run_id = run_id
        self._list, self._diff = KeyedRows(id="files", classes="panel"), DiffView()
        self._list.keeps_cursor = True
        self._files: list[ChangedFile] = []
        self._shown: ChangedFile | None = None
        # None has the files read at the next look.
        self._writes: list[FileWritten] | None = None
        self._read_at = 0.0

    def compose(self) -> ComposeResult:
        yield Static(id="totals")
        yield self._list
        yield self._diff
        yield Static(NOT_SEEN, id="caveat", markup=False)
        yield KeyHints()

    @work
    async def on_mount(self) -> None:
        self._list.border_title = "Files"
        try:
            self._follower = await asyncio.to_thread(self.app.client.history.follow, self._run_id)
            while True:
                await asyncio.to_thread(self._follower.poll)
                writes = list(self._follower.view.file_writes.values())
                if writes != self._writes or time.monotonic() - self._read_at > _DISK_SECONDS:
                    self._writes, self._read_at = writes, time.monotonic()
                    await self._read()
                await asyncio.sleep(_POLL_SECONDS)
        except FlowdeckError as error:
            self.query_one("#totals", Static).update(Content.styled(f"✗ {printable(str(error))}", "$text-error"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "undo":
            return any(file.state != "undone" for file in self._files)
        return len(self._files) > 1 if action == "turn" else True

    def action_turn(self, by: int) -> None:
        self._list.select(str((self._list.cursor + by) % len(self._files)))

    def action_undo(self) -> None:
        paths = {file.path for file in self._files if file.state != "undone"}
        question = f"Put {count(len(paths), 'file')} back as before the run? {NOT_SEEN}"
        self.app.push_screen(ConfirmDialog(question, "Undo"), self._undo)

    async def _undo(self, yes: bool | None) -> None:
        if yes:
            with self.app.reporting_errors():
                paths = await asyncio.to_thread(partial(self.app.client.changes.undo, self._run_id, chain=True))
                self.notify(f"Put back {count(len(paths), 'file')}.", timeout=3)
            self._writes = None

    async def _read(self) -> None:
        changes = await asyncio.to_thread(self.app.client.changes.of, self._follower.view, chain=True)
        self._files = files = changes.files
        self._list.empty_text = "No file tool of this run has changed a file."
        if changes.unrecorded:
            self._list.empty_text = (
                f"An earlier version kept no record of its writes to {', '.join(changes.unrecorded)}."
            )
        self._list.show([_row(str(index), file) for index, file in enumerate(files)])
        self.query_one("#totals", Static).update(
            Content.assemble(
                ("Changes  ", "bold"),
                (f"{printable(self._follower.view.created.name)} · run {self._run_id} · ", MUTED),
                count(len({file.path for file in files}), "file"),
                (f" +{sum(file.added for file in files):,}", "$text-success"),
                (f" -{sum(file.removed for file in files):,}", "$text-error"),
            )
        )
        self.query_one(KeyHints).draw()
        self._show_selected()

    @on(KeyedRows.Moved)
    def _show_selected(self) -> None:
        file = self._files[self._list.cursor] if self._files else None
        if file and file != self._shown:
            remark = _STATES[file.state][0] if file.state in _STATES else ""
            self._diff.show(file.path, file.diff, partial(self.app.client.changes.texts, file), remark)
        self._shown, self._diff.display = file, file is not None

    @on(KeyedRows.Opened)
    def _go_to_diff(self) -> None:
        self.set_focus(self._diff.lines)


def _row(key: str, file: "ChangedFile") -> Row:
    left: list[Part] = [_MARKS[file.status], (f" {exact(file.path)}", ""), (f"  by {', '.join(file.by)}", "muted")]
    state: list[Part] = [_STATES[file.state], ("  ", "")] if file.state in _STATES else []
    return Row(key, left, [*state, (f"+{file.added}", "success"), (f" -{file.removed}", "error")])
