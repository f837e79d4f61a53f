"""The grid of rows by combinations, which draws only the cells in sight."""

from collections.abc import Callable

from rich.cells import cell_len
from textual.message import Message

from flowdeck.engine.api.eval_types import EvalCell, Evaluation
from flowdeck.tui.screens.evals.wording import VERDICTS, labels_of, letter_of, row_text
from flowdeck.tui.shared.text import glimpse
from flowdeck.tui.widgets.lines import Bar, Line, Part, fit
from flowdeck.tui.widgets.rows import RowList

_LEAST_CELL, _MOST_CELL, _LEAST_ROW, _MOST_EXPECTED = 10, 40, 16, 16
_LABELLED_CELL = 16


class Grid(RowList[int]):
    """Its rows are places in `evaluation.rows`."""

    keeps_cursor = True

    class Opened(Message):
        pass

    def __init__(self, on_move: Callable[[], None]) -> None:
        """`on_move` is called at once, so that what it draws is in the same frame as the cursor."""
        super().__init__(id="grid")
        self._moved = on_move
        self.heading = Bar(id="columns")
        self.column = 0
        self._evaluation: Evaluation | None = None
        # The widths of the row's number, of its values, of what is expected, and of each cell.
        self._number = self._text = self._expected = self._cell = 0
        self._longest_expected, self._useful_cell = 0, _MOST_CELL
        self._in_sight = range(0)

    def show(self, evaluation: Evaluation, rows: list[int]) -> None:
        if self._evaluation is None and not evaluation.judge:
            self._longest_expected = max((cell_len(glimpse(row.expected)) for row in evaluation.rows), default=0)
            longest_label = max(map(cell_len, labels_of(evaluation.results, _MOST_CELL)))
            self._useful_cell = min(max(self._longest_expected, longest_label) + 4, _MOST_CELL)
        self._evaluation = evaluation
        if rows != self.rows:
            self.set_rows(rows)
            self.put_cursor(self.cursor)
        self.repaint()

    def repaint(self) -> None:
        if self._evaluation:
            self._measure(self._evaluation, self.size.width - 1 - (len(self.rows) > self.size.height))
            self.heading.show(self._heading_line(self._evaluation))
        super().repaint()

    def line_of(self, row: int, width: int) -> Line:
        assert self._evaluation
        data, cells = self._evaluation.rows[row], self._evaluation.cells[row]
        parts = self._row_start(str(data.number), row_text(data), glimpse(data.expected))
        for column in self._in_sight:
            parts += _cell_parts(cells[column], self._cell, is_current=(row, column) == (self.current, self.column))
        return Line(parts)

    def moved_to(self, row: int) -> None:
        self._moved()

    def clicked(self, row: int, x: int) -> None:
        place = (x - self._number - self._text - self._expected) // self._cell
        if 0 <= place < len(self._in_sight):
            self.column = self._in_sight[place]
            self._moved()

    def action_open(self) -> None:
        self.post_message(self.Opened())

    def _measure(self, evaluation: Evaluation, width: int) -> None:
        """Shares out the width, and scrolls sideways so that the current column shows."""
        total = len(evaluation.results)
        self._number = len(str(evaluation.rows[-1].number)) + 3
        self._expected = 0 if evaluation.judge else min(max(self._longest_expected, 8), _MOST_EXPECTED, width // 9) + 2
        room = width - self._number - self._expected
        self._cell = max(_LEAST_CELL, min(self._useful_cell, (room - max(_LEAST_ROW, room // 5)) // total))
        shown = max(1, min(total, (room - _LEAST_ROW) // self._cell))
        self._text = room - shown * self._cell
        first = max(min(self._in_sight.start, self.column, total - shown), self.column - shown + 1)
        self._in_sight = range(first, first + shown)

    def _row_start(self, number: str, text: str, expected: str, tone: str = "") -> list[Part]:
        return [
            (f"{number}  ".rjust(self._number), tone or "faint"),
            (fit(text, self._text - 2) + "  ", tone),
            (fit(expected, self._expected - 2) + "  " if self._expected else "", "muted"),
        ]

    def _heading_line(self, evaluation: Evaluation) -> Line:
        values, total = evaluation.rows[0].values, len(evaluation.results)
        parts = self._row_start("#", "input" if "input" in values else " · ".join(values), "expected", "muted")
        labels = labels_of(evaluation.results, self._cell - len(letter_of(total - 1)) - 2)
        # The scores above name each letter, which is better than a name that is cut to nothing.
        if any("…" in label for label in labels) and self._cell < _LABELLED_CELL:
            labels = [""] * total
        for column in self._in_sight:
            letter, is_current = letter_of(column), column == self.column
            parts.append((letter, "heading chip" if is_current else "heading"))
            parts.append((fit(f" {labels[column]}", self._cell - len(letter)), "" if is_current else "muted"))
        more = "‹" * (self._in_sight.start > 0) + "›" * (self._in_sight.stop < total)
        return Line(parts, [(more, "heading")])


def _cell_parts(cell: EvalCell, width: int, *, is_current: bool) -> list[Part]:
    mark, tone = VERDICTS[cell.verdict]
    answer = glimpse(cell.output) or "(empty)"
    text = {"error": "ERROR", "passed": answer, "wrong": answer}.get(cell.verdict, "")
    if is_current:
        return [(fit(f"{mark} {text}", width - 1), f"{'muted' if cell.verdict == 'pending' else tone} chip"), (" ", "")]
    return [(f"{mark} ", tone), (fit(text, width - 3) + " ", "muted" if cell.verdict == "passed" else tone)]
