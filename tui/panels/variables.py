"""The Variables panel: each value with its type and its writer, now or as the selected step left it."""

import json
import time
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from rich.cells import cell_len
from textual.binding import Binding

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.variables import Write
from flowdeck.tui.panels.feed import Feed
from flowdeck.tui.panels.labels import name_of, path_of
from flowdeck.tui.panels.panel import Panel
from flowdeck.tui.shared.text import glimpse
from flowdeck.tui.widgets.lines import Line, Part, fit
from flowdeck.tui.widgets.value import ValueScreen

FLASH_SECONDS = 1.5
_MOST_PARTS = 1_000
_TYPE_WIDTH = 7
_TYPES = {str: "text", bool: "boolean", int: "number", float: "number", list: "list", dict: "map"}


class Entry(NamedTuple):
    # The variable's name, then keys and indexes. None stands for the parts that are left out.
    path: tuple[str | int | None, ...]


class VariablesPanel(Panel[Entry]):
    BINDINGS = [
        Binding("left,h", "set_open(False)", priority=True),
        Binding("right,l", "set_open(True)", priority=True),
    ]
    empty_text = "No variable has been set yet."

    def __init__(self, feed: Feed) -> None:
        super().__init__(feed, "variables")
        self.writes: dict[str, Write] = {}
        self._opened: set[Entry] = set()
        self._values: dict[Entry, Data] = {}
        self._name_width = self._writer_width = 0

    @property
    def moment(self) -> Node | None:
        """The step whose variables are shown; None for the run's as they are now."""
        node = self.feed.selected
        # An item that stands still is shown with its own values, not with those that a neighbour wrote last.
        in_resting_item = self.feed.status != "running" and any(above.kind == "item" for above in node.lineage())
        is_now = self.feed.following and not in_resting_item
        return None if is_now or node.parent is None or node.state == "pending" else node

    def value_of(self, row: Entry) -> Data:
        return self._values[row]

    def build(self) -> None:
        view = self.feed.view
        self.writes = (
            {} if view.created.input is None else {"input": Write(view.created.input, "input", view.created.at)}
        )
        self.writes |= view.variables(self.moment)
        for item in reversed([node for node in self.feed.selected.lineage() if node.kind == "item"]):
            self.writes |= {name: Write(value, item.address, 0) for name, value in (item.detail or {}).items()}
        self._values = dict(pair for name, write in self.writes.items() for pair in self._parts((name,), write.value))
        self._name_width = max((cell_len(self._label(row)) for row in self._values), default=0)
        self._writer_width = max((cell_len(self._writer(write)) for write in self.writes.values()), default=0)
        self.set_rows(list(self._values))
        if self.writes and self.screen.focused is not self:
            newest = max(reversed(self.writes), key=lambda name: self.writes[name].at)
            if self.moment or _is_fresh(self.writes[newest]):
                self.put_cursor(self.rows.index(Entry((newest,))))

    def has_content(self) -> bool:
        view = self.feed.view
        in_item = any(node.kind == "item" for node in self.feed.selected.lineage())
        return bool(self.rows) or in_item or view.created.input is not None or bool(view.variables())

    def summary(self) -> list[Part]:
        node = self.moment
        if node is None:
            return []
        return [(f"{'after' if node.ended else 'at'} {path_of(node)}", "secondary")]

    def line_of(self, row: Entry, width: int) -> Line:
        value, write = self._values[row], self.writes[str(row.path[0])]
        is_whole = len(row.path) == 1
        fold = " "
        if _opens(value):
            fold = "▾" if row in self._opened else "▸"
        name = fit(self._label(row), min(self._name_width, width // 4))
        if row.path[-1] is None:
            return Line([(" " * (2 * len(row.path) + 1), ""), (value, "muted")])
        kind = _TYPES.get(type(value), "null") + (f" {len(value):,}" if isinstance(value, list | dict) else "")
        shown = glimpse(value) if value and not isinstance(value, bool) else json.dumps(value)
        left: list[Part] = [(f"{fold} ", "faint"), (name, "primary" if is_whole else "muted")]
        left += [(f"  {kind:<{_TYPE_WIDTH}} ", "faint"), (shown, "" if isinstance(value, str) else "accent")]
        by = fit(self._writer(write), min(self._writer_width, width // 6))
        return Line(left, [(f"  {by}", "muted")] if is_whole else [], "flash" if _is_fresh(write) else "")

    def clicked(self, row: Entry, x: int) -> None:
        if x < 2:
            self.action_open()

    def action_open(self) -> None:
        if self.current and _opens(self._values[self.current]):
            self.action_set_open(self.current not in self._opened)
        elif self.current:
            self.app.push_screen(ValueScreen(".".join(map(str, self.current.path)), self._values[self.current]))

    def action_set_open(self, is_open: bool) -> None:
        if (row := self.current) is None:
            return
        if is_open and _opens(self._values[row]):
            self._opened.add(row)
        elif row in self._opened:
            self._opened.discard(row)
        elif len(row.path) > 1 and not is_open:
            self.put_cursor(self.rows.index(Entry(row.path[:-1])))
        self.draw(afresh=True)

    def _writer(self, write: Write) -> str:
        node = self.feed.view.nodes.get(write.writer)
        if node is None or node.parent is None:
            return write.writer
        turn = next((above for above in node.lineage() if above.kind in ("item", "round")), node)
        return name_of(node) if turn is node else f"{name_of(node)} {name_of(turn)}"

    def _label(self, row: Entry) -> str:
        return "  " * (len(row.path) - 1) + str(row.path[-1])

    def _parts(self, path: tuple[str | int | None, ...], value: Data) -> Iterator[tuple[Entry, Data]]:
        yield Entry(path), value
        if Entry(path) not in self._opened or not _opens(value):
            return
        for key, part in islice(value.items() if isinstance(value, dict) else enumerate(value), _MOST_PARTS):
            yield from self._parts((*path, key), part)
        if len(value) > _MOST_PARTS:
            yield Entry((*path, None)), f"and {len(value) - _MOST_PARTS:,} more; o opens the whole value"


def _is_fresh(write: Write) -> bool:
    return write.writer != "input" and time.time() - write.at < FLASH_SECONDS


def _opens(value: Data) -> bool:
    return bool(value) and isinstance(value, list | dict)
