"""`Document`: a scrolling view of literal text, Markdown or JSON that lays out only what is in sight."""

from bisect import bisect_right
from itertools import accumulate

from textual.binding import Binding
from textual.strip import Strip

from flowdeck.tui.widgets.blocks import Block, heading, lay_out, pieces_of, value_block
from flowdeck.tui.widgets.line_view import LineView
from flowdeck.tui.widgets.palette import palette_of

__all__ = ["Block", "Document", "heading", "value_block"]

# How many layouts of text that is no longer shown may be kept.
_MOST_UNUSED = 20


class Document(LineView):
    DEFAULT_CSS = "Document { scrollbar-gutter: stable; }"
    BINDINGS = [
        Binding("down,j", "scroll_by(1)", show=False),
        Binding("up,k", "scroll_by(-1)", show=False),
        Binding("pagedown", "scroll_by(0, 1)", show=False),
        Binding("pageup", "scroll_by(0, -1)", show=False),
        Binding("home,g", "jump(False)", show=False),
        Binding("end,G", "jump(True)", show=False),
    ]

    def __init__(self, *blocks: Block, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.blocks: tuple[Block, ...] = ()
        self._pieces: list[Block] = []
        self._laid_out: dict[Block, list[Strip]] = {}
        # The first line of each piece, then the line count. A piece that has never been in sight has a guessed height.
        self._starts = [0]
        self._heights: list[int] = []
        self._width = 0
        self._at_end = False
        self._settling = False
        self._take(blocks)
        self.set_length(self._starts[-1])

    @property
    def text(self) -> str:
        """All that it shows, as written."""
        return "".join(block.text + ("\n" if block.tight else "\n\n") for block in self.blocks).removesuffix("\n\n")

    def show(self, *blocks: Block, at_end: bool = False) -> None:
        """Shows something new from its top, or with `at_end` follows its end as it grows."""
        self._take(blocks)
        self.action_jump(at_end)

    def show_from(self, start: int, *blocks: Block) -> None:
        """Shows something new, scrolled as near as it can be to the block with that index."""
        self._take(blocks)
        self.go_to(start)

    def go_to(self, start: int) -> None:
        self._at_end = False
        self._settle(top=self._starts[sum(1 for block in self.blocks[:start] for _ in pieces_of(block))])

    def update(self, *blocks: Block) -> None:
        """Shows a later state of the same thing, and keeps the reader's place."""
        if blocks != self.blocks:
            self._take(blocks)
            self._settle()

    def action_scroll_by(self, lines: int, pages: int = 0) -> None:
        self.scroll_relative(y=lines + pages * max(1, self.size.height - 1), animate=False, immediate=True)

    def action_jump(self, to_end: bool) -> None:
        self._at_end = to_end
        self._settle(top=0)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._lay_out_again())

    def on_resize(self) -> None:
        if self._width != self.scrollable_content_region.width:
            self._lay_out_again()
        else:
            self._settle()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._settling:
            self._at_end = 0 < self.max_scroll_y <= new_value or (self._at_end and not self.max_scroll_y)
            self._settle()

    def render_line(self, y: int) -> Strip:
        line = round(self.scroll_y) + y
        index = bisect_right(self._starts, line) - 1
        lines = self._laid_out.get(self._pieces[index], []) if index < len(self._pieces) else []
        line -= self._starts[index]
        strip = lines[line] if line < len(lines) else Strip([])
        return strip.adjust_cell_length(self._width).apply_style(self.base_style)

    def _take(self, blocks: tuple[Block, ...]) -> None:
        before, self.blocks = self._pieces, blocks
        self._pieces = [piece for block in blocks for piece in pieces_of(block)]
        if self._pieces:
            self._pieces[-1] = self._pieces[-1]._replace(tight=True)
        if len(self._laid_out) > len(self._pieces) + _MOST_UNUSED:
            self._laid_out = {piece: self._laid_out[piece] for piece in self._pieces if piece in self._laid_out}
        # Most pieces of a long transcript are the very objects that it had before, and hashing them all is slow.
        known = dict(zip(map(id, before), self._heights, strict=True))
        self._heights = [known.get(id(piece)) or self._height_of(piece) for piece in self._pieces]
        self._starts = [0, *accumulate(self._heights)]

    def _lay_out_again(self) -> None:
        self._width = self.scrollable_content_region.width
        self._laid_out.clear()
        self._settle()

    def _height_of(self, piece: Block) -> int:
        lines = self._laid_out.get(piece)
        return _guess_height(piece, max(self._width, 20)) if lines is None else len(lines)

    def _settle(self, top: int | None = None) -> None:
        """Lays out what is in sight, and moves the scroll position so that true heights shift nothing on screen."""
        if self._width < 1:
            return
        height, count = self.scrollable_content_region.height, len(self._pieces)
        top = round(self.scroll_y) if top is None else top
        anchor = count if self._at_end else min(bisect_right(self._starts, top) - 1, count)
        within = 0 if self._at_end else top - self._starts[anchor]
        # A screenful beyond each edge, which is as far as one key scrolls.
        fresh = self._lay_out(range(anchor, count), within + 2 * height)
        if self._lay_out(range(anchor - 1, -1, -1), 2 * height) or fresh:
            self._starts = [0, *accumulate(self._heights)]
        self._settling = True
        self.set_length(self._starts[-1])
        self.scroll_target_y = self.scroll_y = max(0, min(self._starts[anchor] + within, self._starts[-1] - height))
        self._settling = False
        self.refresh()

    def _lay_out(self, indexes: range, lines: int) -> bool:
        """Lays out pieces until they fill that many lines, and says whether any height changed."""
        changed = False
        for index in indexes:
            if lines <= 0:
                break
            if (piece := self._pieces[index]) not in self._laid_out:
                app = self.app
                self._laid_out[piece] = lay_out(
                    piece, self._width, app.console, palette_of(app), dark=app.current_theme.dark
                )
            height = len(self._laid_out[piece])
            changed |= height != self._heights[index]
            self._heights[index] = height
            lines -= height
        return changed


def _guess_height(piece: Block, width: int) -> int:
    return 1 if piece.line else 1 + piece.text.count("\n") + len(piece.text) // (2 * width)
