"""A node's bar on the run's time axis."""

from itertools import groupby, pairwise

from flowdeck.engine.journal.nodes import Node
from flowdeck.tui.panels.feed import Feed
from flowdeck.tui.panels.labels import figures_of, glyph, name_of
from flowdeck.tui.shared.text import format_duration
from flowdeck.tui.widgets.lines import Line, Part, fit

_TIME_COLUMN = 9
_CELLS_BETWEEN_MARKS = 12
PERSON = "╍"


def ruler_line(feed: Feed, width: int) -> Line:
    label_width, axis = _columns(width)
    span, marks = feed.now - feed.view.created.at, max(1, axis // _CELLS_BETWEEN_MARKS)
    starts = [axis * mark // marks for mark in range(marks + 1)]
    ruler = "".join(fit(f"╷{format_duration(span * at / axis)}", end - at) for at, end in pairwise(starts))
    return Line([(" " * (label_width + 3) + ruler, "muted")])


def timeline_line(feed: Feed, node: Node, width: int) -> Line:
    state = feed.view.state_of(node)
    label_width, axis = _columns(width)
    indent = " " * min(node.address.count("/"), label_width // 2)
    label: list[Part] = [(f" {indent}", ""), glyph(state), (fit(f" {name_of(node)}", label_width - len(indent)), "")]
    cells = _cells(feed, node, state, axis)
    bar = [(mark * len(list(run)), tone) for (mark, tone), run in groupby(cells)]
    return Line([*label, (" ", ""), *bar], figures_of(feed, node, tokens=False))


def _columns(width: int) -> tuple[int, int]:
    """The widths of the names and of the axis."""
    label_width = min(28, width // 3)
    return label_width, max(1, width - label_width - 3 - _TIME_COLUMN)


def _cells(feed: Feed, node: Node, state: str, width: int) -> list[tuple[str, str]]:
    began = feed.view.created.at
    scale = width / max(feed.now - began, 0.001)
    cells = [("·", "faint")] * width

    def paint(start: float, end: float, cell: tuple[str, str]) -> None:
        first = max(0, min(int((start - began) * scale), width - 1))
        last = max(first + 1, min(round((end - began) * scale), width))
        cells[first:last] = [cell] * (last - first)

    if node.started_at is not None:
        end = node.ended.at if node.ended else feed.now
        paint(node.started_at, end, ("━" if node.children else "▆", "running" if state == "waiting" else state))
        # An item usually stands for its steps, which are folded away.
        for pause in (pause for each in (node.walk() if node.kind == "item" else [node]) for pause in each.pauses):
            paint(pause.opened.at, pause.answer.at if pause.answer else end, (PERSON, "warning"))
    return cells
