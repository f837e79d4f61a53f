"""The list of flows. It looks at the folder and checks each file in the background."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from textual import work

from flowdeck.engine.base.errors import UsageError
from flowdeck.tui.screens.home.catalog import MOST_LOOKED_AT, Catalog, Entry, scan
from flowdeck.tui.screens.home.preview import Paragraph, Preview
from flowdeck.tui.screens.home.rows import flow_rows
from flowdeck.tui.widgets.keyed_rows import KeyedRows

if TYPE_CHECKING:
    from flowdeck.engine.api.flows import Report
    from flowdeck.engine.flow.flow import AgentFlow

_PYTHON_NOTE = "A flow in Python. Its file is imported only when you run it, so there is no plan to show yet."


class FlowsPanel(KeyedRows):
    empty_text = "Looking…"

    def __init__(self, folder: Path) -> None:
        super().__init__(id="flows", classes="panel")
        self._folder = folder
        self._catalog = Catalog()
        self._checked: dict[Entry, tuple[Report, list[Paragraph]]] = {}
        self._wanted = ""
        self._awaited = ""
        self._looking = False

    @property
    def entry(self) -> Entry | None:
        return next((entry for entry in self._catalog.entries if str(entry.path) == self.selected), None)

    async def load(self, entry: Entry) -> "AgentFlow":
        """The flow as it is now. Raises UsageError if it cannot run."""
        if entry.kind == "python":
            return await asyncio.to_thread(_import, entry.path)
        report = await self._check(entry)
        if report.flow is None or report.errors:
            raise UsageError(f"{entry.name} has errors, listed beside it. Press e to edit it.")
        return report.flow

    def create(self, name: str, source: Entry | None = None) -> None:
        """Writes a small flow and its test into the folder, or a copy of `source`."""
        from flowdeck.tui.shared.copying import copy_flow
        from flowdeck.tui.shared.starter import write_starter

        name = f"{self._folder}/{name.strip()}"
        try:
            flow, *_ = copy_flow(source.path, name) if source else write_starter(name)
        except OSError as error:
            raise UsageError(f"The flow cannot be written: {error}") from error
        self.turn_to(flow)

    def turn_to(self, flow: Path | None) -> None:
        """Puts the cursor on a new file, once it is listed."""
        if flow:
            self._awaited = str(flow)
            # It may have been listed while its dialog was still open.
            self._draw()
            self.look()

    def filter(self, wanted: str) -> None:
        self._wanted, self.empty_text = wanted, "No flow matches."
        self._draw()

    def describe(self, preview: Preview) -> None:
        if (entry := self.entry) is None:
            preview.show_lines("", "", [])
        elif entry in self._checked:
            report, lines = self._checked[entry]
            title = report.flow.title if report.flow else entry.name
            preview.show_lines(self.selected, title, lines, f"bundled: {entry.name}" if entry.bundled else entry.name)
        else:
            note = _PYTHON_NOTE if entry.kind == "python" else "Checking…"
            preview.show_lines(self.selected, entry.name, [Paragraph([(note, "muted")], wraps=True)])

    @work(group="flows")
    async def look(self) -> None:
        """Any change has every file checked again, since one may use another."""
        if self._looking:
            return
        self._looking = True
        try:
            catalog = await asyncio.to_thread(scan, self._folder)
            if catalog != self._catalog:
                self._catalog = catalog
                self._checked = {entry: self._checked[entry] for entry in catalog.entries if entry in self._checked}
                self._draw()
                await self._check_all()
            elif (entry := self.entry) and entry in self._checked and self._checked[entry][0].problems:
                # What mends it may lie in a file that is no flow, such as tools.py.
                await self._check(entry)
        finally:
            self._looking = False

    async def _check_all(self) -> None:
        pending = [entry for entry in self._catalog.entries if entry.kind != "python"]
        while pending:
            entry = selected if (selected := self.entry) is not None and selected in pending else pending[0]
            pending.remove(entry)
            await self._check(entry)

    async def _check(self, entry: Entry) -> "Report":
        report, _ = self._checked[entry] = await asyncio.to_thread(_read, entry.path)
        self._draw()
        if entry == self.entry:
            self.post_message(self.Moved())
        return report

    def _draw(self) -> None:
        entries = [entry for entry in self._catalog.entries if self._wanted in entry.name.casefold()]
        reports = {entry: report for entry, (report, _) in self._checked.items()}
        self.show(flow_rows(entries, reports, filtered=bool(self._wanted)))
        if any(str(entry.path) == self._awaited for entry in entries):
            self.select(self._awaited)
            self._awaited = ""
        self.border_subtitle = f"first {MOST_LOOKED_AT:,} files only" if self._catalog.cut_short else ""


def _import(path: Path) -> "AgentFlow":
    from flowdeck.engine.api.flows import import_flow

    return import_flow(path)


def _read(path: Path) -> "tuple[Report, list[Paragraph]]":
    # The flow models take longer to import than the first frame may.
    from flowdeck.engine.api.flows import Report, check_file
    from flowdeck.engine.base.user_code import describe_error
    from flowdeck.engine.flow.problems import Problem
    from flowdeck.tui.screens.home.flow_preview import flow_lines

    try:
        report = check_file(path)
        return report, flow_lines(report, path)
    except Exception as error:
        # One odd file that nobody asked to run must not close the console.
        report = Report([Problem("error", f"A fault in Flowdeck itself: {describe_error(error)}")])
        return report, flow_lines(report, path)
