"""Where the run screen's panels go. Steps and the inspector take all the room that the others do not need."""

from collections.abc import Iterator

from textual.geometry import NULL_OFFSET, NULL_SPACING, Region, Size
from textual.layout import ArrangeResult, Layout, WidgetPlacement
from textual.widget import Widget

_BORDER = 2
# The most rows that a lower panel takes, as a share of the height.
_MOST = {"delegation": 0.27, "branches": 0.36, "variables": 0.27}
_MOST_WHEN_SHARED = 0.36


class DeckLayout(Layout):
    name = "deck"

    def __init__(self) -> None:
        # The lower panels take turns in one place, across the whole width.
        self.compact = False
        # The lines that each lower panel needs.
        self.lines = dict.fromkeys(_MOST, 1)

    def arrange(self, parent: Widget, children: list[Widget], size: Size, greedy: bool = True) -> ArrangeResult:
        panels = {str(child.id): child for child in children}
        regions = dict(self._regions(list(panels), size))
        return [WidgetPlacement(regions[name], NULL_OFFSET, NULL_SPACING, panel) for name, panel in panels.items()]

    def _regions(self, shown: list[str], size: Size) -> Iterator[tuple[str, Region]]:
        whole = size.region
        if len(shown) == 1:
            yield shown[0], whole
            return
        lower = [name for name in shown if name in _MOST]
        if self.compact:
            for name in lower:
                whole, below = whole.split_horizontal(-self._height(name, _MOST_WHEN_SHARED * size.height))
                yield name, below
            yield from zip(("steps", "inspector"), whole.split_vertical(size.width * 2 // 5), strict=True)
            return
        columns = dict(zip(("steps", "inspector"), whole.split_vertical(size.width * 3 // 8), strict=True))
        for name in reversed(lower):
            above = "steps" if name == "branches" else "inspector"
            columns[above], below = columns[above].split_horizontal(-self._height(name, _MOST[name] * size.height))
            yield name, below
        yield from columns.items()

    def _height(self, name: str, most: float) -> int:
        return max(1, min(self.lines[name] + _BORDER, round(most)))
