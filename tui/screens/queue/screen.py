"""The screen in which many reviews are read, marked and answered together."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Input

from flowdeck.engine.base.data import as_text
from flowdeck.engine.base.errors import FlowdeckError, UsageError
from flowdeck.engine.journal.items import as_columns
from flowdeck.tui.dialogs.output_form import OutputForm
from flowdeck.tui.dialogs.review import ReviewDialog
from flowdeck.tui.screens.queue import keys
from flowdeck.tui.screens.queue.answering import Answering
from flowdeck.tui.screens.queue.entries import Entry, EntryReader
from flowdeck.tui.screens.queue.query import filtered, sort_key, term_for
from flowdeck.tui.screens.queue.table import QueueTable
from flowdeck.tui.shared import pause_wording as wording
from flowdeck.tui.shared.exact import exact
from flowdeck.tui.shared.output_fields import has_form
from flowdeck.tui.shared.text import printable
from flowdeck.tui.widgets.document import Block, Document, heading
from flowdeck.tui.widgets.key_hints import KeyHints
from flowdeck.tui.widgets.lines import Bar, Line, Part, joined

if TYPE_CHECKING:
    from flowdeck.tui.app import FlowdeckApp

_POLL_SECONDS = 1


class QueueScreen(Screen[None]):
    """Shows the open reviews of one run or, with None, of all."""

    CSS_PATH = "queue.tcss"
    AUTO_FOCUS = "#table"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    KEY_GROUPS = keys.KEY_GROUPS
    BINDINGS = [*keys.BINDINGS]
    app: "FlowdeckApp"

    def __init__(self, run_id: str | None = None) -> None:
        super().__init__()
        self._opened_for = self._run_id = run_id
        self._entries: list[Entry] | None = None
        self._described: Entry | None = None
        self._anchor: Entry | None = None
        self._problem = ""
        self._look_now = asyncio.Event()
        self._table, self._detail = QueueTable(), Document(id="detail", classes="panel")
        self._status = Bar(id="status")
        self._filter = Input(placeholder="word, column:part, column=value, column<5", compact=True, id="filter")
        self._filter.cursor_blink = self._filter.display = self._filter.select_on_focus = False

    def compose(self) -> ComposeResult:
        yield self._status
        with Horizontal(id="body"):
            yield Vertical(self._table.heading, self._table, id="queue", classes="panel")
            yield self._detail
        yield self._filter
        yield KeyHints()

    @work
    async def on_mount(self) -> None:
        reader = EntryReader(self.app.client)
        while True:
            self._look_now.clear()
            try:
                entries = await asyncio.to_thread(reader.read, self._run_id)
            except FlowdeckError as error:
                self._problem = str(error)
                self._draw()
            else:
                self._take(entries)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._look_now.wait(), _POLL_SECONDS)

    def on_screen_resume(self) -> None:
        self._look_now.set()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.focused is self._filter:
            return action in ("keep_filter", "back", "app.focus_next")
        if action == "scope":
            return self._opened_for is not None
        if action in ("mark", "mark_all", "mark_range", "approve", "drop", "send_back", "edit", "sort", "same"):
            return self._table.current is not None
        return action != "keep_filter"

    def action_mark(self) -> None:
        if (entry := self._table.current) and self._can_be_marked(entry):
            self._table.marked ^= {entry}
            self._anchor = entry
            self._table.action_move(1)

    def action_mark_all(self) -> None:
        shown = {entry for entry in self._table.rows if entry.can_be_marked}
        self._table.marked = set() if shown <= self._table.marked else shown
        self._draw()

    def action_mark_range(self) -> None:
        table = self._table
        start = table.rows.index(self._anchor) if self._anchor and self._anchor in table.rows else table.cursor
        first, last = sorted((start, table.cursor))
        table.marked |= {entry for entry in table.rows[first : last + 1] if entry.can_be_marked}
        self._anchor = table.current
        self._draw()

    def action_approve(self) -> None:
        if answering := self._answering():
            answering.approve()

    def action_drop(self) -> None:
        if answering := self._answering():
            answering.drop()

    def action_send_back(self) -> None:
        if answering := self._answering():
            answering.send_back()

    def action_edit(self) -> None:
        if (entry := self._table.current) and entry.refusal:
            self.app.notify(entry.refusal, severity="warning")
        elif entry and has_form(entry.pause):
            self.app.push_screen(OutputForm(entry.review))
        elif entry:
            self.app.push_screen(ReviewDialog(entry.review.run_id, entry.pause.id, alone=True, editing=True))

    @on(QueueTable.Opened)
    def _open(self) -> None:
        if entry := self._table.current:
            self.app.push_screen(ReviewDialog(entry.review.run_id, entry.pause.id, alone=True))

    def action_column(self, step: int) -> None:
        self._table.move_column(step)
        self._draw()

    def action_sort(self) -> None:
        table = self._table
        up, down = (table.column, False), (table.column, True)
        table.order = {up: down, down: None}.get(table.order or ("", False), up)
        self._list()
        table.action_move(-len(table.rows))

    def action_same(self) -> None:
        if entry := self._table.current:
            term = term_for(self._table.column, entry.cells.get(self._table.column, ""))
            self._filter.value, self._filter.display = printable(f"{self._filter.value} {term}".strip()), True
            self._list()

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)
        self._draw()

    def action_keep_filter(self) -> None:
        self._filter.display = bool(self._filter.value)
        self.set_focus(self._table)
        self._list()

    def action_scope(self) -> None:
        self._run_id = None if self._run_id else self._opened_for
        self._look_now.set()
        self._draw()

    def action_back(self) -> None:
        if self._filter.display:
            self._filter.value = ""
            self.action_keep_filter()
        elif self._table.marked:
            self._table.marked.clear()
            self._draw()
        else:
            self.app.pop_screen()

    def _can_be_marked(self, entry: Entry) -> bool:
        if entry.refusal:
            self.app.notify(entry.refusal, severity="warning")
        elif not entry.is_output:
            self.app.notify("Only outputs are answered together. Press enter to read and answer this one.")
        return entry.can_be_marked

    def _answering(self) -> Answering | None:
        """Takes the marked rows that the filter shows or, with no marks at all, the current row."""
        table = self._table
        chosen = [entry for entry in table.rows if entry in table.marked]
        if table.marked and not chosen:
            self.app.notify("The filter hides every marked row.", severity="warning")
        elif not chosen and table.current and self._can_be_marked(table.current):
            chosen = [table.current]
        return Answering(self.app, [entry.review for entry in chosen], self._look_now.set) if chosen else None

    def _take(self, entries: list[Entry]) -> None:
        if entries != self._entries:
            self._entries = entries
            self._table.marked.intersection_update(entries)
            self._table.set_columns(entries)
        self._list()

    @on(Input.Changed)
    def _list(self) -> None:
        table, entries, self._problem = self._table, self._entries or [], ""
        try:
            rows = filtered(entries, self._filter.value, {name for entry in entries for name in entry.cells})
        except UsageError as error:
            rows, self._problem = [], str(error) if entries else ""
        if table.order:
            column, is_down = table.order
            rows.sort(key=lambda entry: sort_key(entry.cells.get(column, "")), reverse=is_down)
        table.empty_text = "No row fits the filter." if entries else "Nothing waits for you."
        if rows != table.rows:
            table.set_rows(rows)
            table.put_cursor(table.cursor)
        self._draw()

    @on(QueueTable.Changed)
    def _draw(self) -> None:
        table, total = self._table, len(self._entries or ())
        table.repaint()
        marked = len(table.marked.intersection(table.rows))
        hidden = len(table.marked) - marked
        shown = f"{len(table.rows):,} of " if len(table.rows) != total else ""
        groups: list[list[Part]] = [
            [("Queue", "heading")],
            [(f"run {self._run_id}" if self._run_id else "all runs", "muted")],
            [("reading…" if self._entries is None else f"▲ {shown}{total:,} waiting", "warning" if total else "muted")],
            [(f"● {marked:,} marked", "accent")] if marked else [],
            [(f"{hidden:,} hidden marks are left out", "muted")] if hidden else [],
            [(self._problem, "error")] if self._problem else [],
        ]
        self._status.show(Line(joined(groups)))
        self.query_one(KeyHints).draw()
        if (entry := table.current) is not self._described:
            self._described = entry
            self._detail.border_title = Content(printable(wording.place_of(entry.pause)) if entry else "")
            self._detail.show(*(_blocks(entry) if entry else ()))


def _blocks(entry: Entry) -> list[Block]:
    """Shows all of it as written, since Markdown would hide some of what is approved."""
    blocks = [heading("Why it waits"), Block(wording.question_of(entry.pause), tight=bool(entry.reason))]
    blocks += [Block(entry.reason, tone="warning")] if entry.reason else []
    if who := entry.refusal or wording.who_may_answer(entry.pause):
        blocks += [heading("Who may answer"), Block(who, tone="warning")]
    parts = [(entry.item[0].capitalize(), entry.item[1])] if entry.item else []
    for title, value in (*parts, ("Output" if entry.is_output else "About", entry.pause.content)):
        lines = (f"{name}: {as_text(cell)}" for name, cell in as_columns(value, "").items())
        text = "\n".join(lines) if isinstance(value, dict) else as_text(value)
        blocks += [heading(title), Block(exact(text) or "(empty)")]
    return blocks
