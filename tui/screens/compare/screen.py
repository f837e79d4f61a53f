"""The screen that compares a run with its rerun."""

import asyncio
from typing import TYPE_CHECKING

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from flowdeck.engine.api.history import Follower
from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.dialogs.base import MUTED
from flowdeck.tui.screens.compare.pairs import Pair, Side, pairs_of
from flowdeck.tui.shared.diff import diff_text
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_duration, format_spent_tokens, printable
from flowdeck.tui.widgets.document import Block, Document, heading, value_block
from flowdeck.tui.widgets.key_hints import KeyHints
from flowdeck.tui.widgets.keyed_rows import KeyedRows, Row

if TYPE_CHECKING:
    from flowdeck.tui.app import FlowdeckApp

_POLL_SECONDS = 1
_MARKS = {
    "changed": ("≠", "warning"),
    "added": ("+", "success"),
    "removed": ("−", "error"),
    "same": ("=", "muted"),
    "reused": ("↺", "secondary"),
    "to come": ("○", "muted"),
}


class CompareScreen(Screen[None]):
    CSS_PATH = "compare.tcss"
    AUTO_FOCUS = "#steps"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    BINDINGS = [
        Binding("escape", "app.pop_screen", "Back", key_display="esc", tooltip="Go back"),
        Binding("n", "change(1)", "Next change", tooltip="Go to the next step that differs"),
        Binding("p", "change(-1)", "Previous", tooltip="Go to the previous step that differs"),
        Binding("f", "only_changes", "Changes only", tooltip="Hide or show the steps that are the same"),
        Binding("q", "app.quit", "Quit", show=False, tooltip="Leave the console; runs go on"),
    ]
    app: "FlowdeckApp"

    def __init__(self, earlier_id: str, later_id: str) -> None:
        super().__init__()
        self._ids = (earlier_id, later_id)
        self._steps, self._detail = KeyedRows(id="steps", classes="panel"), Document(id="detail", classes="panel")
        # By row key, which is the address behind a slash, since the whole run's address is empty.
        self._pairs: dict[str, Pair] = {}
        self._only_changes = False
        self._steps.keeps_cursor = True

    def compose(self) -> ComposeResult:
        yield Static(id="totals")
        with Horizontal():
            yield self._steps
            yield self._detail
        yield KeyHints()

    @work
    async def on_mount(self) -> None:
        self._steps.border_title = "Steps"
        try:
            followers = [self.app.client.history.follow(run_id) for run_id in self._ids]
            while True:
                await self._catch_up(*followers)
                await asyncio.sleep(_POLL_SECONDS)
        except StoreError as error:
            self._detail.show(Block(str(error), tone="error"))

    def action_change(self, direction: int) -> None:
        keys = list(self._pairs)[::direction]
        after = keys.index(self._steps.selected) + 1 if self._steps.selected in self._pairs else 0
        if found := next((key for key in keys[after:] + keys[:after] if key != "/" and self._pairs[key].differs), None):
            self._steps.select(found)

    def action_only_changes(self) -> None:
        self._only_changes = not self._only_changes
        self._draw_steps()

    async def _catch_up(self, earlier: Follower, later: Follower) -> None:
        is_first = not self._pairs
        if any([await asyncio.to_thread(follower.poll) for follower in (earlier, later)]) or is_first:
            pairs = await asyncio.to_thread(pairs_of, earlier.view, later.view)
            self._pairs = {f"/{pair.address}": pair for pair in pairs}
            self.query_one("#totals", Static).update(_totals(earlier.view, later.view))
            self._draw_steps()
            if is_first:
                self.action_change(1)
            else:
                self._detail.update(*_blocks(self._pairs[self._steps.selected]))

    def _draw_steps(self) -> None:
        steps = [pair for pair in self._pairs.values() if pair.address]
        shown = (pair for pair in self._pairs.values() if pair.differs or not (self._only_changes and pair.address))
        self._steps.show([_row(pair, flat=self._only_changes) for pair in shown])
        changed = sum(pair.differs for pair in steps)
        self._steps.border_subtitle = f"{changed} of {len(steps)} differ"

    @on(KeyedRows.Moved)
    def _describe(self) -> None:
        if pair := self._pairs.get(self._steps.selected):
            self._detail.border_title = Content(printable(pair.address.replace("/", " › ") or "The whole run"))
            self._detail.show(*_blocks(pair))


def _totals(earlier: RunView, later: RunView) -> Content:
    lines = [Content.assemble(("Compare", "bold $primary"), " · ", (printable(later.created.name), "bold"))]
    for label, view, tone in (("- before", earlier, "$error"), ("+ after ", later, "$success")):
        usage, status = view.usage, view.status
        spent = "rehearsal" if view.rehearsal else f"{format_spent_tokens(usage):>6} tokens  {format_cost(usage.cost)}"
        calls = f"{usage.calls} call{'s' if usage.calls != 1 else ' '}"
        seconds = format_duration(view.last_event_at - view.created.at)
        figures = f"{GLYPHS[status]} {status:<11}{seconds:>7}{calls:>11}  {spent}"
        lines.append(Content.assemble((label, tone), (f"  {view.id}  ", MUTED), figures))
    if (saved := later.root.saved).calls:
        worth = f", saving {format_cost(saved.cost)}" if saved.cost else ""
        lines[0] += Content.styled(f"  ↺ {count(saved.calls, 'call')} reused{worth}", "$secondary")
    return Content("\n").join(lines)


def _row(pair: Pair, *, flat: bool) -> Row:
    mark, tone = _MARKS[pair.change]
    name = pair.address if flat else "  " * pair.address.count("/") + pair.address.rpartition("/")[2]
    left = [(f"{mark} ", tone), (name or "the whole run", "" if pair.differs else "muted")]
    return Row(f"/{pair.address}", left, [(pair.change, tone)])


def _blocks(pair: Pair) -> list[Block]:
    before, after = pair.earlier, pair.later
    blocks = [Block(f"before  {_figures(before)}\nafter   {_figures(after)}", tone="muted")]
    if before and after and pair.change != "to come":
        parts = (("Prompt", before.prompt, after.prompt), ("Error", before.error, after.error))
        changes = [
            (title, diff_text(old, new)) for title, old, new in (("Output", before.output, after.output), *parts)
        ]
        if any(change for _, change in changes):
            return blocks + [
                block for title, change in changes if change for block in (heading(title), Block(change, "diff"))
            ]
    side = after if after and pair.change != "to come" else before
    if side and side.error:
        blocks += [heading("Error"), Block(side.error, tone="error")]
    if side and side.output is not None:
        title = "Output, the same in both" if before and after and pair.change != "to come" else "Output"
        blocks += [heading("Output before" if pair.change == "to come" else title), value_block(side.output)]
    return blocks


def _figures(side: Side | None) -> str:
    if side is None:
        return "did not run"
    usage = side.node.usage
    parts = [f"{GLYPHS[side.state]} {side.state}"]
    parts += [] if side.seconds is None else [format_duration(side.seconds)]
    parts += [f"{format_spent_tokens(usage)} tok", format_cost(usage.cost)] if usage.tokens else []
    parts += [f"{side.node.saved.calls} reused"] if side.node.saved.calls else []
    return " · ".join(parts)
