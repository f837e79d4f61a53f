"""What the list panels share."""

from flowdeck.tui.panels.feed import Feed
from flowdeck.tui.widgets.lines import Part, rich_text
from flowdeck.tui.widgets.palette import palette_of
from flowdeck.tui.widgets.rows import Row, RowList


class Panel(RowList[Row]):
    def __init__(self, feed: Feed, id: str) -> None:
        super().__init__(id=id, classes="panel")
        self.feed = feed
        self._built_for: object = None
        self._summary: list[Part] = []

    def build(self) -> None:
        """Sets the rows. Called when the run or the selection has changed, but not for streamed text."""
        raise NotImplementedError

    def has_content(self) -> bool:
        """Says, without building the rows, whether the panel is worth any room."""
        return True

    def summary(self) -> list[Part]:
        """For the lower border."""
        return []

    def draw(self, *, afresh: bool = False) -> None:
        if not self.display:
            return
        feed = self.feed
        if (state := (feed.version, feed.selected, feed.following)) != self._built_for or afresh:
            self._built_for = state
            self.build()
        if (summary := self.summary()) != self._summary or afresh:
            self._summary = summary
            self.border_subtitle = rich_text(summary, palette_of(self.app))
        self.repaint()

    def on_resize(self) -> None:
        self.draw(afresh=True)
        if self.has_focus or self.keeps_cursor:
            self.put_cursor(self.cursor)
