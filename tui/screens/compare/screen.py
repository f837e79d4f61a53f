"""The screen that compares two runs."""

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
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.dialogs.base import MUTED
from flowdeck.tui.shared.differences import (
    Difference,
    differences_of,
    savings_text,
    spending_text,
    totals_text,
    what_is_the_same,
)
from flowdeck.tui.shared.pairs import MARKS, Pair, both_figures, pairs_of
from flowdeck.tui.shared.text import printable
from flowdeck.tui.widgets.document import Block, Document, heading, value_block
from flowdeck.tui.widgets.key_hints import KeyHints
from flowdeck.tui.widgets.keyed_rows import KeyedRows, Row
from flowdeck.tui.widgets.lines import fit

if TYPE_CHECKING:
    from flowdeck.tui.app import FlowdeckApp

_POLL_SECONDS = 1
_TITLE_WIDTH, _MOST_DIFFERENCES = 12, 4
_TONES = {
    "changed": "warning",
    "added": "success",
    "removed": "error",
    "same": "muted",
    "reused": "secondary",
    "to come": "muted",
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
        Binding("s", "swap", "Swap", tooltip="Swap before and after"),
        Binding("q", "app.quit", "Quit", show=False, tooltip="Leave the console; runs go on"),
    ]
    app: "FlowdeckApp"

    def __init__(self, earlier_id: str, later_id: str) -> None:
        super().__init__()
        self._ids = (earlier_id, later_id)
        self._steps, self._detail = KeyedRows(id="steps", classes="panel"), Document(id="detail", classes="panel")
        # By row key, which is the address behind a slash, since the whole run's address is empty.
        self._pairs: dict[str, Pair] = {}
        self._views: tuple[RunView, RunView] | None = None
        self._differences: list[Difference] = []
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

    def on_resize(self) -> None:
        self._draw_header()

    def action_swap(self) -> None:
        self.app.switch_screen(CompareScreen(*reversed(self._ids)))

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
            if is_first:
                self._differences = await asyncio.to_thread(differences_of, earlier.view, later.view)
            self._views = earlier.view, later.view
            self._draw_header()
            self._draw_steps()
            if is_first:
                self.action_change(1)
            else:
                self._detail.update(*_blocks(self._pairs[self._steps.selected], self._differences))

    def _draw_header(self) -> None:
        if self._views:
            self.query_one("#totals", Static).update(_header(*self._views, self._differences, self.size.width - 2))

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
            self._detail.show(*_blocks(pair, self._differences))


def _header(earlier: RunView, later: RunView, differences: list[Difference], width: int) -> Content:
    names = " and ".join(dict.fromkeys(printable(view.created.name) for view in (earlier, later)))
    title = ("Compare", "bold $primary"), " · ", (names, "bold"), (f"  {savings_text(later)}", "$secondary")
    lines = [Content.assemble(*title)]
    for label, view, tone in (("- before", earlier, "$error"), ("+ after ", later, "$success")):
        lines.append(Content.assemble((label, tone), (f"  {view.id}  ", MUTED), totals_text(view)))
    lines.append(Content.assemble(" " * _TITLE_WIDTH, (spending_text(earlier, later), MUTED)))
    shown = differences if len(differences) <= _MOST_DIFFERENCES else differences[: _MOST_DIFFERENCES - 1]
    for each in shown:
        brief = printable(each.in_brief(width - _TITLE_WIDTH))
        lines.append(Content.assemble((f"≠ {fit(each.title, _TITLE_WIDTH - 3)} ", "$warning"), brief))
    if rest := differences[len(shown) :]:
        titles = printable(", ".join(dict.fromkeys(each.title for each in rest)))
        lines.append(Content.assemble((fit(f"≠ {len(rest)} more", _TITLE_WIDTH), "$warning"), titles))
    if not differences:
        lines.append(Content.styled(f"= {what_is_the_same(earlier, later)}", MUTED))
    return Content("\n").join(lines)


def _row(pair: Pair, *, flat: bool) -> Row:
    tone = _TONES[pair.change]
    name = pair.address if flat else "  " * pair.address.count("/") + pair.address.rpartition("/")[2]
    left = [(f"{MARKS[pair.change]} ", tone), (name or "the whole run", "" if pair.differs else "muted")]
    return Row(f"/{pair.address}", left, [(pair.change, tone)])


def _blocks(pair: Pair, differences: list[Difference]) -> list[Block]:
    """For the whole run, it ends with all that differs in how the runs were started."""
    blocks = [Block("\n".join(both_figures(pair)), tone="muted")]
    diffs = list(pair.diffs().items())
    if not diffs:
        blocks += _one_side(pair)
    if not pair.address:
        diffs += [(each.heading, each.diff) for each in differences]
    return blocks + [block for title, diff in diffs for block in (heading(title), Block(diff, "diff"))]


def _one_side(pair: Pair) -> list[Block]:
    side = next((side for side in (pair.later, pair.earlier) if side and (side.error or side.output is not None)), None)
    if side is None:
        return []
    blocks = [heading("Error"), Block(side.error, tone="error")] if side.error else []
    title = "Output, the same in both" if pair.earlier and pair.later else "Output"
    if pair.change == "to come":
        title = "Output before" if side is pair.earlier else "Output after"
    return blocks if side.output is None else [*blocks, heading(title), value_block(side.output)]
