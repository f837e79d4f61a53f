"""The Delegation panel: who asked whom for what, a team's task board, and a task graph's decisions."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from rich.cells import cell_len

from flowdeck.engine.base.wording import count
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.nodes import Node
from flowdeck.tui.panels.feed import Feed
from flowdeck.tui.panels.labels import about_of, figures_of, glyph, path_of, reason_of
from flowdeck.tui.panels.panel import Panel
from flowdeck.tui.shared.text import glimpse
from flowdeck.tui.widgets.lines import Line, Part

_MOST_TEAMS = 100
_TASK_STATES = {"in_progress": "running", "blocked": "pending"}


class Entry(NamedTuple):
    kind: Literal["team", "call", "error", "task", "decision"]
    node: Node
    depth: int = 0
    # Which row of the node's board.
    task: int = 0


class DelegationPanel(Panel[Entry]):
    def __init__(self, feed: Feed) -> None:
        super().__init__(feed, "delegation")
        has_teams = any(plan.kind in ("team", "tasks") for plan in feed.view.plans.values())
        self._task_column = 0
        self.empty_text = "Nothing has been delegated yet." if has_teams else "This flow has no team."

    def build(self) -> None:
        feed = self.feed
        latest = list(islice(reversed(feed.delegating), _MOST_TEAMS))[::-1]
        lineage = list(feed.selected.lineage())
        older = [node for node in lineage if node in feed.delegating and node not in latest]
        self.set_rows([entry for node in older + latest for entry in _entries(node)])
        self._task_column = 2 + max((_width_before_task(row) for row in self.rows if row.kind == "call"), default=0)
        if self.screen.focused is not self:
            places = {entry.node: index for index, entry in enumerate(self.rows)}
            self.put_cursor(next((places[node] for node in lineage if node in places), len(self.rows)))

    def has_content(self) -> bool:
        return bool(self.feed.delegating)

    def summary(self) -> list[Part]:
        if len(self.feed.delegating) > _MOST_TEAMS:
            return [(f"the latest {_MOST_TEAMS} of {len(self.feed.delegating):,} teams", "muted")]
        calls = sum(entry.kind == "call" for entry in self.rows)
        return [(count(calls, "call"), "muted")] if calls else []

    def line_of(self, row: Entry, width: int) -> Line:
        node, indent = row.node, (" " + "│ " * row.depth, "faint")
        if row.kind == "error":
            return Line([indent, (f"  {glimpse(reason_of(node))}", "error")])
        if row.kind == "task":
            return self._task_line(row, indent)
        if row.kind == "call":
            detail = node.delegation
            assert detail
            said: list[Part] = [(detail["leader"], "muted"), (" → ", "faint"), (detail["member"], "accent")]
            said.append((" " * (self._task_column - _width_before_task(row)) + about_of(node), ""))
        elif row.kind == "decision":
            note = node.note(notes.NEXT)
            output = glimpse(node.ended.output) if node.state == "done" and node.ended else ""
            outcome = note.text if note else output
            said = [(path_of(node), "strong"), (f"  {outcome}", "secondary")]
        else:
            said = [(path_of(node), "strong"), (f"  {about_of(node)}", "muted")]
        state = self.feed.view.state_of(node)
        return Line([indent, glyph(state), (" ", ""), *said], figures_of(self.feed, node, tokens=True))

    def moved_to(self, row: Entry) -> None:
        self.feed.select(row.node)

    def action_open(self) -> None:
        if self.current:
            self.feed.select(self.current.node)
            self.call_next(self.screen.run_action, "show_exchange")

    def _task_line(self, row: Entry, indent: Part) -> Line:
        board = row.node.note(notes.BOARD)
        assert board
        tasks = board.values["tasks"]
        task = tasks[row.task]
        state = _TASK_STATES.get(task["status"], task["status"])
        if state == "running" and (team_state := self.feed.view.state_of(row.node)) != "running":
            state = team_state
        needs = ", ".join(other["title"] for other in tasks if other["id"] in task["depends_on"])
        left = [indent, glyph(state), (" task ", "faint"), (glimpse(task["title"]), "")]
        left += [(f"  {task['assignee']}", "accent"), (f"  after {needs}" if needs else "", "faint")]
        return Line(left, [(f" {task['status'].replace('_', ' ')}", state)])


def _width_before_task(call: Entry) -> int:
    detail = call.node.delegation
    assert detail
    return 2 * call.depth + cell_len(detail["leader"] + detail["member"])


def _entries(node: Node) -> Iterator[Entry]:
    below = list(_below(node, 1))
    if below or node.kind == "team":
        yield from (Entry("team", node), *below)
    if node.kind == "decision" or node.note(notes.NEXT):
        yield Entry("decision", node)


def _below(node: Node, depth: int) -> Iterator[Entry]:
    if board := node.note(notes.BOARD):
        yield from (Entry("task", node, depth, index) for index in range(len(board.values["tasks"])))
    for child in node.children:
        if child.kind == "delegation":
            yield Entry("call", child, depth)
            if child.error:
                yield Entry("error", child, depth)
            yield from _below(child, depth + 1)
