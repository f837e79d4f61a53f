"""The screen of an eval, which fills while the eval goes."""

import asyncio
import time
from typing import TYPE_CHECKING

from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import Screen

from flowdeck.engine.api.eval_types import EvalCell, Evaluation
from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.events import FINAL_STATUSES
from flowdeck.tui.dialogs.confirm import ConfirmDialog
from flowdeck.tui.screens.evals import keys
from flowdeck.tui.screens.evals.grid import Grid
from flowdeck.tui.screens.evals.plot import Plot
from flowdeck.tui.screens.evals.scores import Scores
from flowdeck.tui.screens.evals.wording import about_blocks, cell_blocks, header_line, labels_of, letter_of
from flowdeck.tui.shared.eval_wording import against_the_best
from flowdeck.tui.shared.text import printable
from flowdeck.tui.widgets.document import Document
from flowdeck.tui.widgets.key_hints import KeyHints
from flowdeck.tui.widgets.lines import Bar, Line

if TYPE_CHECKING:
    from flowdeck.tui.app import FlowdeckApp

_POLL_SECONDS = 0.4
# A very large eval is slow to read, so after each look the store rests this many times as long.
_REST = 4
_RESUMABLE = ("interrupted", "failed", "limit")
_LEGEND = "✓ passed  ✗ wrong  ! error"


class EvalScreen(Screen[None]):
    CSS_PATH = "evals.tcss"
    AUTO_FOCUS = "#grid"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-low"), (30, "-high")]
    KEY_GROUPS = keys.KEY_GROUPS
    BINDINGS = [*keys.BINDINGS]
    app: "FlowdeckApp"

    def __init__(self, eval_id: str) -> None:
        super().__init__()
        self._id_of_eval = eval_id
        self._evaluation: Evaluation | None = None
        self._header, self._notice, self._hints = Bar(), Bar(id="notice"), KeyHints()
        self._scores, self._grid, self._plot = Scores(), Grid(self._describe), Plot()
        self._rows = Vertical(self._grid.heading, self._grid, id="rows", classes="panel")
        self._detail = Document(id="detail", classes="panel")
        # "", "disagree" or "missed", and for the last the column that it is about.
        self._filter, self._filtered_column = "", 0
        self._described: tuple[int | None, int] | None = None
        self._shows_about = self._notice.display = False

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._notice
        yield Vertical(self._scores.heading, self._scores, id="summary", classes="panel")
        yield self._rows
        yield Horizontal(self._detail, self._plot, id="lower")
        yield self._hints

    @work
    async def on_mount(self) -> None:
        self._header.show(Line([("Eval", "heading"), ("  reading…", "muted")]))
        self._rows.border_subtitle = _LEGEND
        self.query_one("#summary").border_title = "Scores"
        try:
            follower = await asyncio.to_thread(self.app.client.evals.follow, self._id_of_eval)
            while True:
                began = time.monotonic()
                has_news = await asyncio.to_thread(follower.poll)
                # A runner's death is no event.
                if has_news or self._evaluation is None or self._evaluation.status != follower.view.status:
                    self._evaluation = await asyncio.to_thread(follower.evaluation)
                    self._draw()
                await asyncio.sleep(max(_POLL_SECONDS, _REST * (time.monotonic() - began)))
        except FlowdeckError as error:
            self._say(f"✗ {error}", "error")

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self._evaluation is None:
            return action in ("back", "app.quit")
        if self._shows_about:
            return action in ("about", "back", "app.quit")
        cell, status = self._cell(), self._evaluation.status
        return {
            "open": bool(cell and cell.run),
            "open_judge": bool(cell and cell.judge_run),
            "compare": bool(self._other_run()),
            "resume": status in _RESUMABLE,
            "again": status != "running",
            "cancel": status not in FINAL_STATUSES,
            "filter": parameters != ("disagree",) or len(self._evaluation.results) > 1,
        }.get(action, True)

    def action_column(self, step: int) -> None:
        self._grid.column = max(0, min(self._grid.column + step, len(self._scores.rows) - 1))
        self._describe()

    def action_filter(self, name: str) -> None:
        self._filter, self._filtered_column = "" if name == self._filter else name, self._grid.column
        self._draw()

    def action_maximise(self) -> None:
        if self.has_class("on-rows") or self.has_class("on-detail"):
            self.remove_class("on-rows", "on-detail")
        else:
            self.add_class("on-detail" if self.focused is self._detail else "on-rows")

    def action_about(self) -> None:
        self._shows_about = not self._shows_about
        self.remove_class("on-rows").set_class(self._shows_about, "on-detail")
        self.set_focus(self._detail if self._shows_about else self._grid)
        self._described = None
        self._describe()

    def action_back(self) -> None:
        if self._shows_about:
            self.action_about()
        elif self.has_class("on-rows") or self.has_class("on-detail"):
            self.action_maximise()
        elif self._filter:
            self.action_filter("")
        else:
            self.app.open_home()

    @on(Grid.Opened)
    def action_open(self) -> None:
        if (cell := self._cell()) and cell.run:
            self.app.open_steps(cell.run)

    def action_open_judge(self) -> None:
        if cell := self._cell():
            self.app.open_steps(cell.judge_run)

    def action_compare(self) -> None:
        from flowdeck.tui.screens.compare import CompareScreen

        if cell := self._cell():
            self.app.push_screen(CompareScreen(self._other_run(), cell.run))

    @work(group="starting", exclusive=True)
    async def action_resume(self) -> None:
        from flowdeck.tui.dialogs.resume import resume_run

        with self.app.reporting_errors():
            resume_run(self.app, await asyncio.to_thread(self.app.client.history.view, self._id_of_eval), self._draw)

    @work(group="starting", exclusive=True)
    async def action_again(self) -> None:
        await run_again(self.app, self._id_of_eval)

    @work(group="starting", exclusive=True)
    async def action_cancel(self) -> None:
        question = "Cancel this eval? It cannot be resumed, but the same eval again reuses what has finished."
        if await self.app.push_screen_wait(ConfirmDialog(question, "Cancel it")):
            with self.app.reporting_errors():
                await self.app.client.runs.cancel(self._id_of_eval)

    @on(Scores.Picked)
    def _take_column(self) -> None:
        self._grid.column = self._scores.cursor
        self._describe()

    def _cell(self) -> EvalCell | None:
        row = self._grid.current
        return self._evaluation.cells[row][self._grid.column] if self._evaluation and row is not None else None

    def _other_run(self) -> str:
        """Finds the run of this row to compare the cell with: one with another verdict, and the best one's first."""
        if not (self._evaluation and (cell := self._cell()) and cell.run):
            return ""
        beside = zip(self._evaluation.cells[self._grid.current or 0], self._evaluation.results, strict=True)
        others = [(other, result) for other, result in beside if other.run not in ("", cell.run)]
        others.sort(key=lambda pair: (pair[0].verdict == cell.verdict, -(pair[1].score or 0)))
        return others[0][0].run if others else ""

    def _shown_rows(self, evaluation: Evaluation) -> tuple[list[int], str]:
        """Also gives what they have in common."""
        rows, column = range(len(evaluation.rows)), self._filtered_column
        if self._filter == "disagree":
            return [row for row in rows if evaluation.disagrees(row)], "on which they disagree"
        if self._filter == "missed":
            missed = [row for row in rows if evaluation.cells[row][column].verdict in ("wrong", "error")]
            return missed, f"that {letter_of(column)} missed"
        return list(rows), ""

    def _draw(self) -> None:
        if (evaluation := self._evaluation) is None:
            return
        rows, which = self._shown_rows(evaluation)
        total = count(len(evaluation.rows), "row")
        self._rows.border_title = f"{len(rows):,} of {total}, {which}" if which else total
        self._grid.empty_text = f"There is no row {which}."
        self._header.show(header_line(evaluation, self.size.width - 2))
        self._scores.show(evaluation)
        self._grid.show(evaluation, rows)
        self._draw_column(evaluation)
        if evaluation.status in _RESUMABLE:
            self._say(f"Press u to go on. {evaluation.error or 'Its runner has gone.'}", evaluation.status)
        else:
            self._say(" ".join(f"▲ {warning}" for warning in evaluation.warnings[:3]), "warning")
        self._describe()

    def _say(self, text: str, tone: str) -> None:
        self._notice.display = bool(text)
        self._notice.show(Line([(text, tone)]))

    def _draw_column(self, evaluation: Evaluation) -> None:
        """A move within a column leaves these alone, since a new title repaints its whole panel."""
        column = self._grid.column
        self._scores.put_cursor(column)
        self._scores.repaint()
        self._grid.repaint()
        self._plot.show(evaluation.results, column)
        result = evaluation.results[column]
        against = "" if result.p_value is None else f"{letter_of(column)} against the best: {against_the_best(result)}"
        self.query_one("#summary").border_subtitle = against

    def _describe(self) -> None:
        if (evaluation := self._evaluation) is None:
            return
        row, column = self._grid.current, self._grid.column
        if self._described is None or self._described[1] != column:
            self._draw_column(evaluation)
        title, blocks = "", []
        if self._shows_about:
            title, blocks = f"Eval {evaluation.id}", about_blocks(evaluation)
        elif row is not None:
            label = labels_of(evaluation.results, max(self._detail.size.width - 20, 12))[column]
            title = f"Row {evaluation.rows[row].number} · {letter_of(column)} {label}"
            blocks = cell_blocks(evaluation, evaluation.rows[row], evaluation.cells[row][column])
        self._detail.border_title = Content(printable(title))
        (self._detail.update if (row, column) == self._described else self._detail.show)(*blocks)
        self._described = row, column
        self._hints.draw()


async def run_again(app: "FlowdeckApp", eval_id: str) -> None:
    """Asks, and then starts the same eval and shows it. It must be called in a worker."""
    question = "Run this eval again, on the flow and the data as they are now? Only what has changed is paid for."
    if await app.push_screen_wait(ConfirmDialog(question, "Run again", "success")):
        with app.reporting_errors():
            new_id, _ = await asyncio.to_thread(app.client.evals.again, eval_id)
            app.open_run(new_id)
