"""The queue's table, which draws only the rows and columns in sight."""

from rich.cells import cell_len
from textual.message import Message

from flowdeck.tui.screens.queue.entries import NUMBER, OWN_COLUMNS, Entry
from flowdeck.tui.widgets.lines import Bar, Line, Part, fit
from flowdeck.tui.widgets.rows import RowList

_WIDEST, _GAP, _MARGIN = 26, 2, 3
# More of a cell than this never shows, however wide the screen.
_MOST_SHOWN = 300


class QueueTable(RowList[Entry]):
    keeps_cursor = True

    class Changed(Message):
        """The cursor or the marks have changed."""

    class Opened(Message):
        pass

    def __init__(self) -> None:
        super().__init__(id="table")
        self.heading = Bar(id="columns")
        self.marked: set[Entry] = set()
        self.column = NUMBER
        # The column that the rows are sorted by, and whether the largest come first.
        self.order: tuple[str, bool] | None = None
        self._widths: dict[str, int] = {}
        self._first = 0

    def set_columns(self, entries: list[Entry]) -> None:
        longest: dict[str, int] = {}
        for entry in entries:
            for name, cell in entry.cells.items():
                longest[name] = max(longest.get(name, 0), cell_len(cell[:_WIDEST]))
        for name in OWN_COLUMNS:
            values = {entry.cells[name] for entry in entries}
            if values <= {""} or (name != NUMBER and len(values) == 1):
                longest.pop(name, None)
        self._widths = {name: min(_WIDEST, max(width, cell_len(name) + 1)) for name, width in longest.items()}
        if self.column not in self._widths:
            self.column = next(iter(self._widths), NUMBER)

    def move_column(self, step: int) -> None:
        if names := list(self._widths):
            self.column = names[max(0, min(names.index(self.column) + step, len(names) - 1))]

    def line_of(self, row: Entry, width: int) -> Line:
        is_marked = row in self.marked
        parts: list[Part] = [(" ● " if is_marked else "   ", "accent")]
        for name, room in self._in_sight(width).items():
            tone = "muted" if name in OWN_COLUMNS else ""
            parts.append((fit(row.cells.get(name, "")[:_MOST_SHOWN], room), "accent" if is_marked else tone))
            parts.append((" " * _GAP, ""))
        return Line(parts[:-1])

    def repaint(self) -> None:
        width = self.size.width - 1 - (len(self.rows) > self.size.height)
        shown = self._in_sight(width)
        parts: list[Part] = [(" ‹ " if self._first else "   ", "muted")]
        for name, room in shown.items():
            arrow = {(name, False): "↑", (name, True): "↓"}.get(self.order or ("", False), "")
            label = fit(name, room - len(arrow)).rstrip() + arrow
            parts += [(label, "tab" if name == self.column else "strong"), (" " * (room - cell_len(label) + _GAP), "")]
        has_more = self._first + len(shown) < len(self._widths)
        self.heading.show(Line(parts[:-1], [("›", "muted")] if has_more else []))
        super().repaint()

    def moved_to(self, row: Entry) -> None:
        self.post_message(self.Changed())

    def clicked(self, row: Entry, x: int) -> None:
        if x < _MARGIN and row.is_output:
            self.marked ^= {row}

    def action_open(self) -> None:
        self.post_message(self.Opened())

    def _in_sight(self, width: int) -> dict[str, int]:
        """Gives the room of each column that shows, scrolling sideways so that the current one does."""
        names, widths = list(self._widths), list(self._widths.values())
        place = names.index(self.column) if names else 0
        self._first = min(self._first, place)
        while self._first < place and sum(each + _GAP for each in widths[self._first : place + 1]) > width - _MARGIN:
            self._first += 1
        shown, left = {}, width - _MARGIN
        for name in names[self._first :]:
            if left < min(self._widths[name], 6):
                break
            shown[name] = left if name == names[-1] else min(self._widths[name], left)
            left -= shown[name] + _GAP
        return shown
