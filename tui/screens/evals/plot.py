"""A small plot of each combination's score against its cost."""

import math

from textual.strip import Strip
from textual.widget import Widget

from flowdeck.engine.api.eval_types import EvalScore
from flowdeck.tui.screens.evals.wording import letter_of
from flowdeck.tui.shared.text import format_cost, format_duration
from flowdeck.tui.widgets.lines import Line, Part, strip_of
from flowdeck.tui.widgets.palette import palette_of

_AXIS = len("100%┤")


class Plot(Widget):
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__(id="plot", classes="panel")
        self._results: list[EvalScore] = []
        self._current = 0
        self._lines: list[Line] = []

    def show(self, results: list[EvalScore], current: int) -> None:
        self._results, self._current = results, current
        self.on_resize()

    def on_resize(self) -> None:
        self.border_title = "Score by cost" if has_prices(self._results) else "Score by latency"
        if (lines := plot_lines(self._results, self._current, *self.size)) != self._lines:
            self._lines = lines
            self.refresh()

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else Line()
        return strip_of(line, self.size.width, palette_of(self.app), self.rich_style)


def has_prices(results: list[EvalScore]) -> bool:
    """Local models cost nothing, and some have no known price. Time is then what they are told apart by."""
    costs = [result.cost for result in results if result.score is not None]
    return not costs or (None not in costs and any(costs))


def plot_lines(results: list[EvalScore], current: int, width: int, height: int) -> list[Line]:
    by_cost, columns, rows = has_prices(results), width - _AXIS - 1, height - 1
    points = {
        column: ((result.cost if by_cost else result.seconds) or 0, result.score)
        for column, result in enumerate(results)
        if result.score is not None
    }
    if not points or columns < 8 or rows < 2:
        return [Line([(" No scores yet.", "muted")])]
    most = max(x for x, _ in points.values()) or 1
    top = max(math.ceil(max(y for _, y in points.values()) * 10), 1) / 10
    bottom = min(math.floor(min(y for _, y in points.values()) * 10) / 10, top - 0.1)
    canvas: list[list[Part]] = [[(" ", "")] * columns for _ in range(rows)]
    for column, (x, y) in points.items():
        tone = "success" if results[column].best else "primary" if results[column].within_noise else "strong"
        mark = letter_of(column) if len(letter_of(column)) == 1 else "•"
        line = canvas[round((top - y) / (top - bottom) * (rows - 1))]
        _place(line, round(x / most * (columns - 1)), (mark, f"{tone} chip" if column == current else tone))
    ticks = {0: f"{top:.0%}┤", rows - 1: f"{abs(bottom):.0%}┤"}
    lines = [Line([(ticks.get(row, "│").rjust(_AXIS), "faint"), *cells]) for row, cells in enumerate(canvas)]
    start, end = ("$0", format_cost(most)) if by_cost else ("0s", format_duration(most))
    return [*lines, Line([("└".rjust(_AXIS) + f"{start} ".ljust(columns - len(end) - 1, "─") + f" {end}", "faint")])]


def _place(line: list[Part], at: int, mark: Part) -> None:
    """Points that fall on one cell stand side by side, so that none is hidden."""
    free = [place for place, cell in enumerate(line) if cell[0] == " "]
    if free:
        line[min(free, key=lambda place: abs(place - at))] = mark
