"""One-line drawings: literal text in the palette's tones, fitted to a width by terminal cells."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from flowdeck.tui.shared.text import printable
from flowdeck.tui.widgets.palette import Palette, palette_of

# Text and its tone; then, if a click on it does something, the screen's action.
Part: TypeAlias = tuple[str, str] | tuple[str, str, str]


class Line(NamedTuple):
    """`left` gives way to `right` when both do not fit."""

    left: Sequence[Part] = ()
    right: Sequence[Part] = ()
    background: str = ""


def fit(text: str, width: int) -> str:
    """Exactly `width` cells."""
    text = _on_one_line(text)
    if cell_len(text) <= width or width < 1:
        return set_cell_size(text, max(width, 0))
    return set_cell_size(text, width - 1) + "…"


def width_of(parts: Iterable[Part]) -> int:
    return sum(cell_len(part[0]) for part in parts)


def joined(groups: Iterable[Sequence[Part]], gap: Part = (" · ", "faint")) -> list[Part]:
    return [part for group in groups if group for part in (gap, *group)][1:]


def progress_bar(width: int, *shares: tuple[float, str]) -> list[Part]:
    """Each share is a fraction of the whole, with its tone."""
    parts: list[Part] = []
    total, filled = 0.0, 0
    for share, tone in shares:
        total += share
        # One failure in ten thousand must still show.
        least = 1 if share > 0 else 0
        cells = min(max(round(total * width) - filled, least), width - filled)
        parts.append(("━" * cells, tone))
        filled += cells
    return [*parts, ("─" * (width - filled), "faint")]


def rich_text(parts: Iterable[Part], palette: Palette) -> Text:
    """For a border's title."""
    return Text.assemble(*((_on_one_line(part[0]), _style(part, palette)) for part in parts))


def strip_of(line: Line, width: int, palette: Palette, base: Style) -> Strip:
    if line.background:
        base += palette[line.background]
        # Quiet tones would sink into a coloured background.
        palette = palette | {"faint": palette["muted"], "muted": palette[""]}
    right = _segments(line.right, width, palette, base)
    room = width - Segment.get_line_length(right)
    left = _segments(line.left, room, palette, base)
    return Strip([*left, Segment(" " * (room - Segment.get_line_length(left)), base), *right], width)


class Bar(Widget):
    """A line of its own on a screen."""

    DEFAULT_CSS = "Bar { height: 1; padding: 0 1; }"
    ALLOW_SELECT = False
    _line = Line()

    def show(self, line: Line) -> None:
        if line != self._line:
            self._line = line
            self.refresh()

    def render_line(self, y: int) -> Strip:
        return strip_of(self._line, self.size.width, palette_of(self.app), self.rich_style)


def _segments(parts: Sequence[Part], room: int, palette: Palette, base: Style) -> list[Segment]:
    segments = []
    for part in parts:
        text = _on_one_line(part[0])
        if (cells := cell_len(text)) > room:
            text, cells = fit(text, room), room
        segments.append(Segment(text, base + _style(part, palette)))
        if not (room := room - cells):
            break
    return segments


def _style(part: Part, palette: Palette) -> Style:
    return palette[part[1]] + Style.from_meta({"action": part[2]}) if len(part) == 3 else palette[part[1]]


def _on_one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", " ").replace("\t", " ")
