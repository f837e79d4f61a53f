"""`FoldingDocument`: a document with rows that open, and a cursor that moves among those in sight."""

from bisect import bisect_right

from rich.segment import Segment
from textual import events
from textual.binding import Binding
from textual.strip import Strip

from flowdeck.tui.widgets.document import Document
from flowdeck.tui.widgets.palette import palette_of


class FoldingDocument(Document):
    BINDINGS = [
        Binding("down,j", "move(1)", priority=True),
        Binding("up,k", "move(-1)", priority=True),
        Binding("enter", "open", priority=True),
    ]

    def __init__(self, id: str, classes: str) -> None:
        super().__init__(id=id, classes=classes)
        # The keys of the rows that are open, and of the one under the cursor.
        self.opened: frozenset[str] = frozenset()
        self.cursor = ""

    def draw(self, *, afresh: bool = False) -> None:
        """Shows the blocks that go with `opened`."""
        raise NotImplementedError

    def toggle(self, key: str) -> None:
        self.opened, self.cursor = self.opened ^ {key}, key
        # The row keeps its place on screen, even at the end of a stream.
        self._at_end = False
        self.draw(afresh=True)
        line = next((line for line, shown in self._rows_in_sight().items() if shown == key), None)
        top, middle = round(self.scroll_y), self.size.height // 2
        if key in self.opened and line is not None and line - top > middle:
            self._settle(top=line - middle)
        self._at_end = self.scroll_y >= self.max_scroll_y

    def action_move(self, by: int) -> None:
        """Goes to the next row in sight, or scrolls by a line if there is none."""
        keys = list(self._rows_in_sight().values())[::by]
        ahead = keys[keys.index(self.cursor) + 1 :] if self.cursor in keys else keys
        if ahead:
            self.cursor = ahead[0]
            self.refresh()
        else:
            self.action_scroll_by(by)

    def action_open(self) -> None:
        if keys := list(self._rows_in_sight().values()):
            self.toggle(self.cursor if self.cursor in keys else keys[-1])

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and event.chain == 1 and (key := self._key_at(round(self.scroll_y) + offset.y)):
            self.toggle(key)

    def render_line(self, y: int) -> Strip:
        strip = super().render_line(y)
        if self.cursor and self.has_focus and self._key_at(round(self.scroll_y) + y) == self.cursor:
            return Strip(Segment.apply_style(strip, post_style=palette_of(self.app)["cursor"]))
        return strip

    def _key_at(self, line: int) -> str:
        index = bisect_right(self._starts, line) - 1
        return self._pieces[index].key if index < len(self._pieces) and self._starts[index] == line else ""

    def _rows_in_sight(self) -> dict[int, str]:
        top = round(self.scroll_y)
        keys = {line: self._key_at(line) for line in range(top, top + self.size.height)}
        return {line: key for line, key in keys.items() if key}
