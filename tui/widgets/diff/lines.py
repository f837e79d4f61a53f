"""`DiffLines`: the scrolling part of a diff. It lays out only the rows that are in sight."""

import re
from bisect import bisect_right
from itertools import accumulate

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from flowdeck.tui.widgets.diff.drawing import height_of, wrapped
from flowdeck.tui.widgets.diff.model import Diff, Line, Row, changed_words
from flowdeck.tui.widgets.diff.syntax import Colour
from flowdeck.tui.widgets.line_view import LineView
from flowdeck.tui.widgets.palette import palette_of

# With less, each half would wrap lines of ordinary code.
SIDE_BY_SIDE_WIDTH = 150
_MOST_ROWS_KEPT = 600
_MARKS = {"removed": "-", "added": "+"}
_MARK_TONES = {"removed": "error", "added": "success"}


class DiffLines(LineView):
    DEFAULT_CSS = "DiffLines { scrollbar-gutter: stable; height: 1fr; }"

    def __init__(self) -> None:
        super().__init__()
        self.diff = Diff()
        self.rows: list[Row] = []
        # None leaves it to the width.
        self.wants_side_by_side: bool | None = None
        self._colours: tuple[dict[int, list[Colour]], ...] = ({}, {})
        self._sought: re.Pattern[str] | None = None
        self._current: Row | None = None
        # The first screen line of each row, then the line count.
        self._starts = [0]
        self._drawn: dict[int, list[Strip]] = {}
        self._width = self._digits = 0
        self._has_both_sides = False

    @property
    def is_side_by_side(self) -> bool:
        if self.wants_side_by_side is None:
            return self._width >= SIDE_BY_SIDE_WIDTH and self._has_both_sides
        return self.wants_side_by_side

    @property
    def top_row(self) -> int:
        return max(0, min(bisect_right(self._starts, round(self.scroll_y)), len(self.rows)) - 1)

    def show(self, diff: Diff) -> None:
        self.diff, self._colours, self.rows = diff, ({}, {}), []
        self._digits = len(str(max((max(line.old or 0, line.new or 0) for line in diff.lines), default=0)))
        self._has_both_sides = any(line.old for line in diff.lines) and any(line.new for line in diff.lines)
        self.lay_out()

    def colour(self, before: dict[int, list[Colour]], after: dict[int, list[Colour]]) -> None:
        self._colours = (before, after)
        self._redraw()

    def mark(self, sought: re.Pattern[str] | None, current: Row | None = None) -> None:
        self._sought, self._current = sought, current
        self._redraw()

    def scroll_to_row(self, index: int, *, margin: int = 0) -> None:
        self.scroll_target_y = self.scroll_y = max(0, min(self._starts[index] - margin, self.max_scroll_y))

    def is_in_sight(self, index: int) -> bool:
        return self.scroll_y <= self._starts[index] < self.scroll_y + self.scrollable_content_region.height

    def lay_out(self) -> None:
        """Measures every row for the present width, and keeps the line at the top in its place."""
        top = next(filter(None, self.rows[self.top_row])) if self.rows and self.scroll_y else None
        self._width = self.scrollable_content_region.width
        self.rows = self.diff.rows(side_by_side=self.is_side_by_side)
        rooms = {count: self._room(count) for count in (1, 2)} if self._width else {1: 80, 2: 80}
        heights = (max(height_of(line, rooms[len(row)]) for line in row if line) for row in self.rows)
        self._starts = [0, *accumulate(heights)]
        self.set_length(self._starts[-1])
        self.scroll_to_row(next((index for index, row in enumerate(self.rows) if top and top in row), 0))
        self._redraw()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._redraw())

    def on_resize(self) -> None:
        if self._width != self.scrollable_content_region.width:
            self.lay_out()

    def render_line(self, y: int) -> Strip:
        line = round(self.scroll_y) + y
        index = bisect_right(self._starts, line) - 1
        if index >= len(self.rows) or not self._width:
            return Strip.blank(self._width, self.base_style)
        if index not in self._drawn:
            if len(self._drawn) > _MOST_ROWS_KEPT:
                self._drawn.clear()
            self._drawn[index] = self._draw(index)
        return self._drawn[index][line - self._starts[index]]

    def _redraw(self) -> None:
        self._drawn.clear()
        self.refresh()

    def _room(self, cells_in_row: int) -> int:
        """Gives the width that is left for text, beside the numbers and the mark."""
        if cells_in_row == 2:
            return max((self._width - 1) // 2 - self._digits - 3, 2)
        return max(self._width - (2 if self._has_both_sides else 1) * (self._digits + 1) - 2, 2)

    def _draw(self, index: int) -> list[Strip]:
        row, height = self.rows[index], self._starts[index + 1] - self._starts[index]
        if len(row) == 1:
            line = row[0]
            numbers = [line.old, line.new] if self._has_both_sides else [line.old or line.new]
            strips = self._cell(line, numbers, row, height)
        else:
            old, new = row
            left = self._cell(old, [old.old if old else None], row, height)
            right = self._cell(new, [new.new if new else None], row, height)
            rule = Strip([Segment("│", self.base_style + palette_of(self.app)["faint"])])
            strips = [Strip.join([one, rule, other]) for one, other in zip(left, right, strict=True)]
        return [strip.adjust_cell_length(self._width, self.base_style).simplify() for strip in strips]

    def _cell(self, line: Line | None, numbers: list[int | None], row: Row, height: int) -> list[Strip]:
        palette, room = palette_of(self.app), self._room(len(row))
        gutter = "".join(f"{number or '':>{self._digits}} " for number in numbers)
        width = len(gutter) + 2 + room
        if line is None:
            return [Strip.blank(width, self.base_style)] * height
        ground = self.base_style + palette[f"{line.kind} line" if line.is_change else ""]
        if line.kind in ("gap", "remark"):
            ground += palette["selected"] + palette["muted"] if line.kind == "gap" else palette["warning"]
        mark = "⋯" if line.kind == "gap" else _MARKS.get(line.kind, " ")
        mark_style = ground + palette[_MARK_TONES.get(line.kind, "faint")]
        number_style = ground + palette["muted" if line.is_change else "faint"]
        strips = []
        for part in wrapped(line, room, self._styles(line, row), palette["faint"], palette["warning chip"]):
            text = Segment.apply_style(part.render(self.app.console), ground)
            strip = Strip([Segment(gutter, number_style), Segment(f"{mark} ", mark_style), *text])
            strips.append(strip.adjust_cell_length(width, ground))
            gutter, mark = " " * len(gutter), "↪"
        return strips + [Strip.blank(width, ground)] * (height - len(strips))

    def _styles(self, line: Line, row: Row) -> list[tuple[int, int, Style]]:
        palette, (before, after) = palette_of(self.app), self._colours
        colours = after.get(line.new, []) if line.new else before.get(line.old or 0, [])
        # The colours were found in the text without its byte-order mark.
        shift = 1 if line.text.startswith("\ufeff") else 0
        styles = [(start + shift, end + shift, palette[tone]) for start, end, tone in colours]
        styles += [(start, end, palette[f"{line.kind} word"]) for start, end in changed_words(line)]
        if self._sought and line.kind != "gap":
            found = palette["warning chip" if row == self._current else "muted chip"]
            styles += [(*match.span(), found) for match in self._sought.finditer(line.text)]
        return styles
