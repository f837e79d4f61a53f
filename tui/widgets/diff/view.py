"""`DiffView`: a file's diff in a frame, with the keys that move through it."""

import asyncio
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from contextlib import suppress
from typing import TypeAlias

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input

from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.tui.shared.exact import exact
from flowdeck.tui.shared.text import printable
from flowdeck.tui.widgets.diff.lines import DiffLines
from flowdeck.tui.widgets.diff.model import Row, parse_diff
from flowdeck.tui.widgets.diff.syntax import colours_of

# Reads the whole file as it was and as it will be. Colours need more than the lines in the diff.
Texts: TypeAlias = Callable[[], tuple[str | None, str | None]]

# Lines that stay in sight above a hunk or a match.
_MARGIN = 3


class DiffView(Vertical):
    DEFAULT_CSS = """
    DiffView {
        height: 1fr;
        background: $background;
        border: round $foreground 22%;
        border-title-color: $foreground;
        border-subtitle-color: $foreground 65%;

        &:focus-within { border: round $primary 60%; }
        & > DiffLines { background: $background; }
        & > Input { display: none; }
    }
    """
    BINDINGS = [
        Binding("down,j", "scroll_by(1)", show=False),
        Binding("up,k", "scroll_by(-1)", show=False),
        Binding("pagedown,space", "scroll_by(0, 1)", show=False, priority=True),
        Binding("pageup", "scroll_by(0, -1)", show=False, priority=True),
        Binding("g", "jump(False)", show=False),
        Binding("G", "jump(True)", show=False),
        Binding("right_square_bracket", "hunk(1)", "Next hunk", show=False, tooltip="Next hunk"),
        Binding("left_square_bracket", "hunk(-1)", "Previous hunk", show=False, tooltip="Previous hunk"),
        Binding("slash", "search", "Find", show=False, tooltip="Find text in the diff"),
        Binding("n", "match(1)", "Next match", show=False, tooltip="Next match, while a search is on"),
        Binding("N", "match(-1)", "Previous match", show=False, tooltip="Previous match"),
        Binding("s", "layout", "Layout", show=False, tooltip="Side by side, or one column"),
        Binding("escape", "end_search", show=False),
    ]
    KEYS = [binding for binding in BINDINGS if isinstance(binding, Binding) and binding.description]

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines = DiffLines()
        self._box = Input(placeholder="Find in the diff", compact=True)
        self._rows: list[Row] = []
        # Both are indexes of rows.
        self._hunks: list[int] = []
        self._matches: list[int] = []
        self._hunk = self._match = 0
        self._sought: re.Pattern[str] | None = None
        self._is_jumping = False

    def compose(self) -> ComposeResult:
        yield self.lines
        yield self._box

    def on_mount(self) -> None:
        self.watch(self.lines, "scroll_y", self._scrolled, init=False)

    def on_resize(self) -> None:
        self.call_after_refresh(self._label)

    @property
    def is_typing(self) -> bool:
        return self._box.has_focus

    def show(self, path: str, diff: str, texts: Texts, remark: str = "") -> None:
        """Shows the unified diff of one file from its top."""
        self.lines.show(parsed := parse_diff(diff))
        self.border_title = Content.assemble(
            (exact(path).replace("\n", "␊"), "bold"),
            (f" +{parsed.count('added'):,}", "$text-success"),
            (f" -{parsed.count('removed'):,}", "$text-error"),
            (f" · {printable(remark)}" if remark else "", "$text-warning"),
        )
        self._hunk = self._match = 0
        self._label()
        self._colour(path, texts)

    @work(exclusive=True)
    async def _colour(self, path: str, texts: Texts) -> None:
        # The diff is whole without its colours.
        with suppress(FlowdeckError):
            self.lines.colour(*await asyncio.to_thread(lambda: [colours_of(path, text or "") for text in texts()]))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "end_search":
            return self._box.display
        return self._sought is not None if action == "match" else True

    def action_scroll_by(self, lines: int, pages: int = 0) -> None:
        self.lines.scroll_relative(y=lines + pages * max(1, self.lines.size.height - 1), animate=False, immediate=True)

    def action_jump(self, to_end: bool) -> None:
        self.lines.scroll_to_row(len(self.lines.rows) if to_end else 0)

    def action_hunk(self, step: int) -> None:
        self._index()
        if not self._hunks:
            return
        # After scrolling, the hunk that is counted may lie beyond the screen in the very direction asked for.
        is_ahead = (self._hunks[self._hunk] - self.lines.top_row) * step > 0
        if self.lines.is_in_sight(self._hunks[self._hunk]) or not is_ahead:
            self._hunk = max(0, min(self._hunk + step, len(self._hunks) - 1))
        self._jump_to(self._hunks[self._hunk])

    def action_match(self, step: int) -> None:
        self._index()
        if self._matches:
            self._match = (self._match + step) % len(self._matches)
            self._hunk = max(bisect_right(self._hunks, self._matches[self._match]) - 1, 0)
            self._jump_to(self._matches[self._match])
        self.lines.mark(self._sought, self._rows[self._matches[self._match]] if self._matches else None)
        self._label()

    def action_layout(self) -> None:
        self.lines.wants_side_by_side = not self.lines.is_side_by_side
        self.lines.lay_out()
        self._label()

    def action_search(self) -> None:
        self._box.display = True
        self.screen.set_focus(self._box)

    def action_end_search(self) -> None:
        self._box.value = ""
        self.screen.set_focus(self.lines)
        self._box.display = False

    @on(Input.Changed)
    def _search(self, event: Input.Changed) -> None:
        event.stop()
        self._sought = re.compile(re.escape(event.value), re.IGNORECASE) if event.value else None
        self._rows = []
        self._index()
        self._match = bisect_left(self._matches, self.lines.top_row)
        self.action_match(0)

    @on(Input.Submitted)
    def _leave_box(self, event: Input.Submitted) -> None:
        event.stop()
        self.screen.set_focus(self.lines)
        self._box.display = bool(event.value)

    def _jump_to(self, row: int) -> None:
        self._is_jumping = True
        self.lines.scroll_to_row(row, margin=_MARGIN)
        self._is_jumping = False
        self._label()

    def _scrolled(self) -> None:
        if not self._is_jumping:
            self._index()
            self._hunk = max(bisect_right(self._hunks, self.lines.top_row + _MARGIN) - 1, 0)
            self._label()

    def _index(self) -> None:
        """Finds the hunks and the matches again, if the rows have been laid out anew."""
        if self._rows is self.lines.rows:
            return
        self._rows, self._hunks, self._matches = self.lines.rows, [], []
        is_new_hunk = True
        for index, row in enumerate(self._rows):
            lines = [line for line in row if line]
            if lines[0].kind == "gap":
                is_new_hunk = True
                continue
            if is_new_hunk and lines[0].is_change:
                self._hunks.append(index)
                is_new_hunk = False
            if self._sought and any(self._sought.search(line.text) for line in lines):
                self._matches.append(index)
        self._match = min(self._match, max(len(self._matches) - 1, 0))

    def _label(self) -> None:
        self._index()
        facts = [f"hunk {self._hunk + 1} of {len(self._hunks)} [ ]"] if len(self._hunks) > 1 else []
        if self._sought:
            facts.append(f"match {self._match + 1} of {len(self._matches)} n N" if self._matches else "no match")
        else:
            facts += ["/ find", "s one column" if self.lines.is_side_by_side else "s side by side"]
        label = Content(" · ".join(facts))
        if self.border_subtitle != label.markup:
            self.border_subtitle = label
