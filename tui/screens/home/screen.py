"""The home screen's layout and keys."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.events import DescendantFocus
from textual.screen import Screen
from textual.widgets import Input

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.journal.events import FINAL_STATUSES
from flowdeck.engine.journal.summary import RunSummary
from flowdeck.tui.dialogs.confirm import ConfirmDialog
from flowdeck.tui.dialogs.review import ReviewDialog
from flowdeck.tui.screens.home import keys, rows
from flowdeck.tui.screens.home.flows_panel import FlowsPanel
from flowdeck.tui.screens.home.preview import Preview
from flowdeck.tui.screens.home.recent import RecentRuns, Waiting, earlier_run, run_matches
from flowdeck.tui.screens.home.run_rows import run_rows
from flowdeck.tui.screens.home.welcome import Welcome
from flowdeck.tui.shared.text import GLYPHS
from flowdeck.tui.widgets.key_hints import KeyHints
from flowdeck.tui.widgets.keyed_rows import KeyedRows
from flowdeck.tui.widgets.lines import Bar, Line, Part
from flowdeck.tui.widgets.outside import command_in, run_outside

if TYPE_CHECKING:
    from flowdeck.tui.app import FlowdeckApp

STORE_SECONDS, FOLDER_SECONDS = 1, 4
# Runs with very large results are slow to list, so after each look the store rests this many times as long.
REST = 5
_WIDE = 100
# What the border, the scroll bar and the gaps take of a list's width.
_MARGINS = 6
_MARKING = ("", "● marked: go to another run and press c", "● 2 marked: c compares them")
_MOST_REVIEWS = 200
_FIRST_RUN = "No runs yet."
_RESUMABLE = ("interrupted", "failed", "limit")
_UNREADABLE = ("newer", "damaged")


class HomeScreen(Screen[None]):
    CSS_PATH = "home.tcss"
    AUTO_FOCUS = "#flows"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (_WIDE, "-wide")]
    KEY_GROUPS = keys.KEY_GROUPS
    BINDINGS = [*keys.BINDINGS]
    app: "FlowdeckApp"

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder.absolute()
        self._flows, self._preview = FlowsPanel(self._folder), Preview()
        self._reviews, self._runs = KeyedRows(id="reviews", classes="panel"), KeyedRows(id="runs", classes="panel")
        self._filter = Input(placeholder="Filter flows, reviews and runs", id="filter", compact=True)
        self._header, self._hints, self._welcome = Bar(), KeyHints(), Welcome()
        self._last_list: KeyedRows = self._flows
        self._recent: list[RunSummary] = []
        self._waiting: list[Waiting] = []
        # The runs that were marked for comparing: two at most.
        self._marked: list[RunSummary] = []
        self._store_error = ""
        self._looking = False
        self._rested_at = 0.0

    @property
    def _list(self) -> KeyedRows:
        """The list that has the focus or had it last, which the preview and the keys are about."""
        if isinstance(self.focused, KeyedRows):
            self._last_list = self.focused
        return self._last_list

    def compose(self) -> ComposeResult:
        yield self._header
        with Horizontal(id="top"):
            yield self._flows
            yield self._preview
        yield self._welcome
        yield self._reviews
        yield self._runs
        yield self._filter
        yield self._hints

    def on_mount(self) -> None:
        self._reader = RecentRuns(self.app.client)
        self._filter.display = False
        self._flows.border_title, self._runs.border_title = "1 Flows", "3 Runs"
        self._reviews.border_title = "2 Waiting for you"
        self._polls = [
            self.set_interval(STORE_SECONDS, self.poll),
            self.set_interval(FOLDER_SECONDS, self._flows.look),
        ]

    def on_screen_resume(self) -> None:
        self._look()
        self._flows.look()
        for timer in self._polls:
            timer.resume()

    def on_screen_suspend(self) -> None:
        for timer in self._polls:
            timer.pause()

    def poll(self) -> None:
        if time.monotonic() >= self._rested_at:
            self._look()

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        entry, run, review = self._list is self._flows and self._flows.entry, self._run(), self._review()
        status = run.status if run else ""
        if self.focused is self._filter:
            return action in ("keep_filter", "clear_filter")
        return {
            "keep_filter": False,
            "clear_filter": bool(self._filter.value),
            "launch": bool(entry),
            "edit": bool(entry),
            "copy": bool(entry and entry.kind != "python"),
            "describe": self._list is self._flows,
            "new": self._list is self._flows,
            "open": bool(run or review),
            "open_its_run": bool(review),
            "review": bool(self._waiting),
            "resume": status in _RESUMABLE,
            "rerun": bool(run) and status not in ("running", "waiting", "paused", *_UNREADABLE),
            "compare": bool(self._to_compare()),
            "mark": bool(run and not run.is_eval) and status not in _UNREADABLE,
            "cancel": bool(run) and status not in (*FINAL_STATUSES, *_UNREADABLE),
        }.get(action, True)

    def action_show(self, name: str) -> None:
        self.set_focus(self.query_one(f"#{name}"))

    def action_filter(self) -> None:
        self._filter.display = True
        self.set_focus(self._filter)

    def action_keep_filter(self) -> None:
        self.set_focus(self._list)

    def action_clear_filter(self) -> None:
        self.set_focus(self._list)
        self._filter.value, self._filter.display = "", False

    @work(group="starting", exclusive=True)
    async def action_launch(self, rehearse: bool) -> None:
        if (entry := self._flows.entry) is None:
            return
        with self.app.reporting_errors():
            flow = await self._flows.load(entry)
            from flowdeck.engine.api.launching import Launch
            from flowdeck.tui.dialogs.launch import LaunchDialog

            self._push(LaunchDialog(flow, Launch(folder=self._folder), rehearse=rehearse), self._open)

    def action_edit(self) -> None:
        if (entry := self._flows.entry) is None:
            return
        with self.app.reporting_errors():
            if entry.bundled:
                self.action_copy()
            elif command_in("EDITOR"):
                run_outside(self.app, "EDITOR", entry.path)
            else:
                from flowdeck.tui.dialogs.editor import EditorDialog

                self._push(EditorDialog(entry.path))
        self._flows.look()

    def action_copy(self) -> None:
        from flowdeck.tui.dialogs.prompt import Prompt

        if entry := self._flows.entry:
            about = "The copy's name. It is written into this folder with the files that it needs, for you to change."
            create = partial(self._flows.create, source=entry)
            self._push(Prompt(f"Copy {entry.name}", about, f"my-{entry.path.stem}", create, "copy"))

    def action_describe(self) -> None:
        from flowdeck.tui.dialogs.describe import DescribeDialog

        self._push(DescribeDialog(self._folder), self._flows.turn_to)

    def action_models(self) -> None:
        from flowdeck.tui.dialogs.models import ModelsDialog

        self._push(ModelsDialog(self._folder))

    def action_new(self) -> None:
        from flowdeck.tui.dialogs.prompt import Prompt

        about = "Its name. A small flow and its test are written into this folder, for you to change."
        self._push(Prompt("New flow", about, "hello", self._flows.create, "create"))

    def action_open(self) -> None:
        if run := self._run():
            self._open(run.id)
        else:
            self.action_review()

    def action_open_its_run(self) -> None:
        if review := self._review():
            self._open(review.run_id)

    def action_queue(self) -> None:
        self.app.action_queue()

    def action_review(self) -> None:
        run = self._run()
        of_run = (waiting for waiting in self._waiting if run and waiting.run_id == run.id)
        review = self._review() or next(of_run, self._waiting[0])
        self._push(ReviewDialog(review.run_id, review.pause.id, every_run=True))

    @work(group="starting", exclusive=True)
    async def action_resume(self) -> None:
        from flowdeck.tui.dialogs.resume import resume_run

        if run := self._run():
            with self.app.reporting_errors():
                resume_run(self.app, await asyncio.to_thread(self.app.client.history.view, run.id), self._look)

    def action_rerun(self) -> None:
        from flowdeck.tui.dialogs.rerun import offer_rerun

        if (run := self._run()) and run.is_eval:
            from flowdeck.tui.screens.evals import run_again

            self.run_worker(run_again(self.app, run.id), group="starting", exclusive=True)
        elif run:
            with self.app.reporting_errors():
                offer_rerun(self.app, run.id, self._open)

    def action_compare(self) -> None:
        from flowdeck.tui.screens.compare import CompareScreen

        if ids := self._to_compare():
            self._marked = []
            self._push(CompareScreen(*ids))

    def action_mark(self) -> None:
        if run := self._run():
            others = [marked for marked in self._marked if marked.id != run.id]
            self._marked = others if len(others) < len(self._marked) else [*others[-1:], run]
            self._draw()

    @work(group="starting", exclusive=True)
    async def action_cancel(self) -> None:

        if (run := self._run()) is None:
            return
        what = "eval" if run.is_eval else "run"
        question = f"Cancel {what} {run.id} of {run.name}? It cannot be resumed, but a rerun reuses what has finished."
        if await self.app.push_screen_wait(ConfirmDialog(question, "Cancel it")):
            with self.app.reporting_errors():
                await self.app.client.runs.cancel(run.id)
            self._look()

    @on(KeyedRows.Opened)
    async def _open_row(self) -> None:
        await self.run_action("launch(False)" if self._list is self._flows else "open")

    @on(Input.Changed)
    def _apply_filter(self) -> None:
        self._flows.filter(self._filter.value.strip().casefold())
        self._draw()

    @on(KeyedRows.Moved)
    @on(DescendantFocus)
    def _describe(self) -> None:
        if run := self._run():
            self._preview.show_run(run, self._reader.output_of(run))
        elif review := self._review():
            self._preview.show_review(review, self._reader.whole_pause(review))
        else:
            self._flows.describe(self._preview)
        self._filter.display = self.focused is self._filter or bool(self._filter.value)
        self._hints.draw()

    def _run(self) -> RunSummary | None:
        return next((run for run in self._recent if self._list is self._runs and run.id == self._runs.selected), None)

    def _to_compare(self) -> tuple[str, str] | None:
        """Gives the two marked runs, or the marked one and the cursor's, the older first."""
        if (run := self._run()) is None or run.is_eval:
            return None
        picked = list({each.id: each for each in (*self._marked, run)}.values())[:2]
        if len(picked) == 1:
            return (earlier, run.id) if (earlier := earlier_run(self._recent, run)) else None
        older, newer = sorted(picked, key=lambda each: each.started_at or 0)
        return older.id, newer.id

    def _review(self) -> Waiting | None:
        selected = self._reviews.selected if self._list is self._reviews else None
        return next((waiting for waiting in self._waiting if waiting.pause.id == selected), None)

    def _push(self, screen: Screen[Any], then: Callable[[Any], None] | None = None) -> None:
        if self.is_active:
            self.app.push_screen(screen, then)

    def _open(self, run_id: str | None) -> None:
        if run_id:
            # A filter that found the flow would hide its run.
            self._filter.value = ""
            self.app.open_run(run_id)

    @work(group="store")
    async def _look(self) -> None:
        if self._looking:
            return
        self._looking, began = True, time.monotonic()
        try:
            self._recent, self._waiting = await asyncio.to_thread(self._reader.look)
            self._store_error = ""
            self._welcome.follow(self._recent)
        except StoreError as error:
            if not self._store_error:
                self.notify(str(error), severity="error", timeout=12)
            self._store_error = str(error)
        finally:
            self._looking, ended = False, time.monotonic()
            self._rested_at = ended + REST * (ended - began)
        self._draw()

    def _draw(self) -> None:
        now, wide, wanted = time.time(), self.size.width >= _WIDE, self._filter.value.strip().casefold()
        matching = [waiting for waiting in self._waiting if waiting.matches(wanted)]
        reviews = rows.review_rows(matching[:_MOST_REVIEWS], now, wide=wide)
        self._reviews.border_subtitle = f"the oldest {_MOST_REVIEWS}" if len(matching) > _MOST_REVIEWS else ""
        listed, marked = [run for run in self._recent if run_matches(run, wanted)], [run.id for run in self._marked]
        runs = run_rows(listed, now, self.size.width - _MARGINS, marked)
        self._runs.border_subtitle = _MARKING[len(marked)]
        self._reviews.empty_text = "No review matches." if self._waiting else "Nothing waits for you."
        self._runs.empty_text = "No run matches." if self._recent else _FIRST_RUN
        self._reviews.show(reviews)
        is_news = runs[:1] != self._runs.rows[:1]
        self._runs.show(runs)
        if runs and is_news and self.focused is not self._runs:
            self._runs.select(runs[0].key)
        self._reviews.set_class(bool(self._waiting), "calling")
        self._header.show(self._header_line())
        self._describe()

    def _header_line(self) -> Line:
        if self._store_error:
            return Line([(f"✗ {self._store_error}", "error")])
        counts: list[Part] = []
        if running := sum(run.status == "running" for run in self._recent):
            counts.append((f" {GLYPHS['running']} {running} running ", "running"))
        if self._waiting:
            counts.append((f" {GLYPHS['waiting']} {len(self._waiting):,} waiting for you ", "waiting chip"))
        return Line([("Flowdeck", "heading"), (f"  {self._folder.resolve().name}", "muted")], counts)
