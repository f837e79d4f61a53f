"""The Steps panel: the whole plan as a tree, with what has become of each node."""

from textual import events
from textual.binding import Binding

from flowdeck.engine.journal import notes
from flowdeck.engine.journal.nodes import Node
from flowdeck.tui.panels.feed import TROUBLE, Feed, is_one_of_many
from flowdeck.tui.panels.labels import (
    about_of,
    choice_of,
    figures_of,
    glyph,
    name_of,
    reason_of,
    step_of,
    wait_of,
    way_taken,
)
from flowdeck.tui.panels.panel import Panel
from flowdeck.tui.panels.progress import FAN_OUTS, branches_of, kind_of
from flowdeck.tui.shared.text import glimpse
from flowdeck.tui.widgets.lines import Line, Part

_TOKENS_FROM_WIDTH = 38
# What a deep row keeps for its name and figures, at the cost of its indent.
_LEAST_ROOM = 22
_NEXT_FILTER = {"": "waiting", "waiting": "failed", "failed": ""}
_NAME_TONES = {"untaken": "faint", "pending": "muted", "skipped": "muted", "failed": "error", "waiting": "warning"}


class StepsPanel(Panel[Node]):
    BINDINGS = [
        Binding("left,h", "fold", priority=True),
        Binding("right,l", "unfold", priority=True),
        Binding("F", "filter", priority=True),
    ]
    keeps_cursor = True

    def __init__(self, feed: Feed) -> None:
        super().__init__(feed, "steps")
        # What the user has opened or closed.
        self._opened: dict[Node, bool] = {}
        self._shown: Node | None = None
        self._filter = ""

    def build(self) -> None:
        if self._filter:
            self._build_filtered()
            return
        selected = self.feed.selected
        for above in list(selected.lineage())[1:]:
            if not self._is_open(above):
                self._opened[above] = True
        self.set_rows(rows := self.unfolded())
        if selected is not self._shown or self.feed.following:
            self._shown = selected
            self.put_cursor(rows.index(selected))

    def unfolded(self) -> list[Node]:
        """The nodes that are not inside a closed one, in order."""
        rows: list[Node] = []
        self._list(self.feed.view.root, rows)
        return rows

    def action_filter(self) -> None:
        self._filter = _NEXT_FILTER[self._filter]
        self._shown = None
        self.draw(afresh=True)
        if self._filter and self.feed.selected not in self.rows:
            self.feed.select(next((node for node in self.rows if self._fits(node)), self.rows[0]))

    def _fits(self, node: Node) -> bool:
        if self._filter == "waiting":
            return any(pause.is_open for pause in node.pauses)
        return node.failure is not None and node.state in ("failed", "running") and not node.failed_below

    def _build_filtered(self) -> None:
        """Lists the steps that fit, and those above them."""
        root = self.feed.view.root
        kept = {root, *(above for node in root.walk() if self._fits(node) for above in node.lineage())}
        self.set_rows([node for node in root.walk() if node in kept])
        if self.feed.selected in kept:
            self.put_cursor(self.rows.index(self.feed.selected))

    def summary(self) -> list[Part]:
        if self._filter:
            found = sum(map(self._fits, self.rows))
            return [("F", "key"), (f" only {self._filter}: {found:,}", self._filter)]
        if self.feed.status != "running":
            return []
        return [("following", "muted")] if self.feed.following else [("f", "key", "follow"), (" follow", "", "follow")]

    def line_of(self, row: Node, width: int) -> Line:
        state = self.feed.view.state_of(row)
        stops_here = row.plan and row.plan.key in self.feed.view.breakpoints and step_of(row) is row
        fold = " "
        if row.children and row.parent:
            fold = "▾" if self._is_open(row) else "▸"
        name = f"→ {name_of(row)}" if row.kind == "delegation" else name_of(row)
        left: list[Part] = [
            (f"{self._indent(row, width)}{fold} ", "faint"),
            glyph(state),
            (f" {name}", _NAME_TONES.get(state, "") if row.parent else "strong"),
            (" ●" if stops_here else "", "error"),
            *self._counts(row),
            self._remark(row, state),
        ]
        return Line(left, figures_of(self.feed, row, tokens=width >= _TOKENS_FROM_WIDTH))

    def moved_to(self, row: Node) -> None:
        self._shown = row
        self.feed.select(row)

    def clicked(self, row: Node, x: int) -> None:
        if x <= len(self._indent(row, self.row_width)) + 1:
            self.action_open()

    def action_open(self) -> None:
        node = self.feed.selected
        if node.children and node.parent:
            self._set_open(node, not self._is_open(node))
        else:
            self.screen.focus_next()

    def action_fold(self) -> None:
        node = self.feed.selected
        if node.children and node.parent and self._is_open(node):
            self._set_open(node, False)
        elif node.parent:
            self.feed.select(node.parent)

    def action_unfold(self) -> None:
        if (node := self.feed.selected).children and self._is_open(node):
            self.action_move(1)
        elif node.children:
            self._set_open(node, True)

    def on_mouse_scroll_up(self, _: events.MouseScrollUp) -> None:
        if self.max_scroll_y:
            self.feed.select(self.feed.selected)

    def _set_open(self, node: Node, is_open: bool) -> None:
        self._opened[node] = is_open
        self.feed.select(node)
        self.draw(afresh=True)

    def _is_open(self, node: Node) -> bool:
        if self._filter:
            return True
        chosen = self._opened.get(node)
        return not is_one_of_many(node) if chosen is None else chosen

    def _list(self, node: Node, rows: list[Node]) -> None:
        rows.append(node)
        if not node.children or not self._is_open(node):
            return
        if not is_one_of_many(node.children[0]):
            for child in node.children:
                self._list(child, rows)
            return
        # Items come by the thousand, so those that are closed are copied in runs.
        start = 0
        for index in sorted(node.children.index(item) for item in self._opened if item.parent is node):
            rows += node.children[start:index]
            self._list(node.children[index], rows)
            start = index + 1
        rows += node.children[start:]

    def _indent(self, node: Node, width: int) -> str:
        return ("│ " * node.address.count("/"))[: max(0, width - _LEAST_ROOM) // 2 * 2]

    def _counts(self, node: Node) -> list[Part]:
        parts: list[Part] = []
        if kind_of(node) in FAN_OUTS and (node.state != "pending" or branches_of(node)):
            progress = self.feed.progress(node)
            if kind_of(node) == "repeat":
                until = node.note(notes.REPEAT_END)
                capped = until is not None and until.values["capped"]
                rounds = f" ×{len(branches_of(node))}"
                parts.append((f"{rounds} (cap)", "warning") if capped else (rounds, "secondary"))
            else:
                parts.append((f" {progress.finished:,}/{progress.total:,}", "secondary"))
            if progress.failed:
                parts.append((f" ✗{progress.failed:,}", "error"))
        ends = (tried.ended for tried in node.attempts[:-1] if not tried.superseded)
        failed_calls = sum(1 for ended in ends if ended and ended.error and ended.fault != "dropped")
        if retries := len(node.retries) + failed_calls:
            parts.append((f" ↻{retries}", "warning"))
        return parts

    def _remark(self, node: Node, state: str) -> Part:
        if state == "running" and (wait := wait_of(node, self.feed.now)):
            return f"  {wait}", "warning"
        if state in TROUBLE and (not node.children or node.kind == "check"):
            return f"  {glimpse(reason_of(node))}", "muted"
        if choice := choice_of(node):
            return f"  {way_taken(choice)}", "secondary"
        about = about_of(node)
        return f"  {about}" if about else "", "faint" if state == "untaken" or node.kind != "item" else "muted"
