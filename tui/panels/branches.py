"""The Branches panel: progress of everything that fans out, the way each choice went, and the timeline."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from flowdeck.engine.journal import notes
from flowdeck.engine.journal.nodes import REPEATING, Node
from flowdeck.tui.panels.feed import Feed, busiest_under
from flowdeck.tui.panels.labels import (
    about_of,
    choice_of,
    figures_of,
    glyph,
    name_of,
    path_of,
    wait_of,
    way_taken,
    without_braces,
)
from flowdeck.tui.panels.panel import Panel
from flowdeck.tui.panels.progress import FAN_OUTS, branches_of, kind_of, seconds_left
from flowdeck.tui.panels.timeline import PERSON, ruler_line, timeline_line
from flowdeck.tui.shared.text import format_duration, glimpse
from flowdeck.tui.widgets.lines import Line, Part, fit, joined, progress_bar

_CHOICES = ("if", "route")
# Past this many branches, those that went well are only counted.
_MOST_LISTED, _MOST_LISTED_WHILE_RUNNING = 40, 5
_WIDE = 64
_FIGURES_WIDTH = 9
_CHARACTERS_IN_A_TOKEN = 4


class Entry(NamedTuple):
    kind: Literal["ruler", "container", "decision", "counts", "outlook", "counts and outlook", "branch"]
    node: Node


class BranchesPanel(Panel[Entry | Node]):
    """In the timeline, its rows are the started nodes of the tree."""

    def __init__(self, feed: Feed, tree_rows: Callable[[], list[Node]]) -> None:
        super().__init__(feed, "branches")
        self._tree_rows = tree_rows
        self.timeline = False
        self.empty_text = "This flow does not branch."

    def build(self) -> None:
        selected, in_use = self.feed.selected, self.screen.focused is self
        if self.timeline:
            started = [node for node in self._tree_rows() if node.state not in ("pending", "skipped")]
            self.set_rows([Entry("ruler", self.feed.view.root), *started])
            if (self.feed.following or not in_use) and selected in self.rows:
                self.put_cursor(self.rows.index(selected))
            return
        lineage = list(selected.lineage())
        containers = list(_containers(self.feed.view.root, lineage))
        self.set_rows(
            [
                entry
                for container in containers
                for entry in _entries(self.feed, container, wide=self.size.width >= _WIDE)
            ]
        )
        if containers and not in_use:
            begun = [node for node in containers if node.state != "pending" and kind_of(node) in FAN_OUTS]
            current = next((node for node in lineage if node in containers), begun[-1] if begun else containers[0])
            self.put_cursor(self.rows.index(Entry("container", current)), on_top=True)

    def has_content(self) -> bool:
        return self.timeline or any(plan.kind in (*FAN_OUTS, *_CHOICES) for plan in self.feed.view.plans.values())

    def summary(self) -> list[Part]:
        if not self.timeline:
            return [("t", "key", "timeline"), (" timeline", "muted", "timeline")]
        return [(PERSON * 2, "warning"), (" waiting for a person", "muted")]

    def selectable(self, row: Entry | Node) -> bool:
        return isinstance(row, Node) or row.kind in ("container", "branch")

    def line_of(self, row: Entry | Node, width: int) -> Line:
        if isinstance(row, Node):
            return timeline_line(self.feed, row, width)
        if row.kind == "ruler":
            return ruler_line(self.feed, width)
        node, state = row.node, self.feed.view.state_of(row.node)
        if row.kind == "decision":
            return Line([(f"   {glimpse(_decision_of(node))}", "muted")])
        if row.kind not in ("container", "branch"):
            counts = self._counts(node, state) if row.kind != "outlook" else []
            outlook = self._outlook(node, state) if row.kind != "counts" else []
            return Line([("   ", ""), *joined(counts + outlook, (", ", "faint"))])
        label_width = min(36, width * 2 // 5)
        room = max(4, width - label_width - 4 - _FIGURES_WIDTH)
        if row.kind == "container":
            return self._container_line(node, state, label_width, room)
        name = f"{name_of(node)} {about_of(node)}" if node.kind == "item" else name_of(node)
        label = [("   ", ""), glyph(state), (fit(f" {name}", label_width - 2) + " ", "")]
        figures = self._pace(node) if state == "running" else []
        return Line([*label, *self._bar(node, state, room)], figures or figures_of(self.feed, node, tokens=False))

    def moved_to(self, row: Entry | Node) -> None:
        self.feed.select(row if isinstance(row, Node) else row.node)

    def action_open(self) -> None:
        if self.current:
            self.moved_to(self.current)
            self.call_next(self.screen.run_action, "show('inspector')")

    def _container_line(self, node: Node, state: str, label_width: int, room: int) -> Line:
        tone = "faint" if state == "untaken" else "strong"
        label = [(" ", ""), glyph(state), (fit(f" {path_of(node)}", label_width) + " ", tone)]
        if kind_of(node) in _CHOICES:
            if choice := choice_of(node):
                return Line([*label, (way_taken(choice), "secondary")])
            return Line(
                [*label, (" or ".join(child.name for child in node.children if child.kind == "branch"), "faint")]
            )
        progress = self.feed.progress(node)
        if not progress.total:
            return Line([*label, ("no items" if state == "done" else about_of(node), "faint")])
        shares = ((progress.failed, "error"), (progress.done, "success"), (progress.waiting, "warning"))
        count = f" {progress.finished:,}/{progress.total:,}".rjust(_FIGURES_WIDTH)
        bar = progress_bar(room + _FIGURES_WIDTH - len(count), *((n / progress.total, tone) for n, tone in shares))
        return Line([*label, *bar], [(count, "secondary")])

    def _counts(self, node: Node, state: str) -> list[list[Part]]:
        progress = self.feed.progress(node)
        counts = [
            (progress.running if state == "running" else 0, "running", "running"),
            (progress.waiting, "paused" if state == "paused" else "waiting", "waiting"),
            (progress.failed, "failed", "failed"),
            (progress.done if node.ended or not progress.running else 0, "done", "done"),
        ]
        return [[(f"{count:,} {name}", tone)] for count, name, tone in counts if count]

    def _outlook(self, node: Node, state: str) -> list[list[Part]]:
        progress, groups = self.feed.progress(node), []
        if progress.queued:
            what = "never ran" if node.ended else "queued"
            if kind_of(node) == "repeat":
                what = "more at most"
            groups.append(f"{progress.queued:,} {what}")
        if state == "running" and (left := seconds_left(node, progress, self.feed.now)):
            groups.append(f"about {format_duration(left) if left >= 60 else f'{math.ceil(left)}s'} left")
        return [[(text, "muted")] for text in groups]

    def _bar(self, node: Node, state: str, room: int) -> list[Part]:
        if node.failure:
            return [(glimpse(node.failure.reason), "error")]
        if state == "running" and (wait := wait_of(busiest_under(node), self.feed.now)):
            return [(wait, "warning")]
        if node.ended or node.state == "pending":
            return progress_bar(room, (node.ended is not None, state))
        progress = self.feed.progress(node)
        if progress.finished and node.kind not in ("agent", "team"):
            return progress_bar(room, (progress.finished / progress.total, state))
        # How long one call will take is not known, so a mark travels along the track.
        at = int(time.time() * 4) % max(1, room - 2) if state == "running" else 0
        return [("─" * at, "faint"), ("━" * 3, state), ("─" * (room - at - 3), "faint")]

    def _pace(self, node: Node) -> list[Part]:
        busiest = busiest_under(node)
        call = busiest.attempts[-1].started if busiest.attempts else None
        characters = len(busiest.streamed) + len(busiest.streamed_reasoning)
        if not call or call.kind != "model" or not characters or self.feed.now - call.at < 1:
            return []
        return [(f" ~{characters / _CHARACTERS_IN_A_TOKEN / (self.feed.now - call.at):.0f} t/s", "muted")]


def _containers(node: Node, lineage: list[Node]) -> Iterator[Node]:
    """In the tree's order. Of a loop's items and a repeat's rounds, only the one that is selected is looked into."""
    if kind_of(node) in FAN_OUTS or kind_of(node) in _CHOICES:
        yield node
    repeats = kind_of(node) in REPEATING and branches_of(node)
    for child in [above for above in lineage if above.parent is node] if repeats else node.children:
        yield from _containers(child, lineage)


def _entries(feed: Feed, node: Node, *, wide: bool) -> Iterator[Entry]:
    yield Entry("container", node)
    branches = [] if kind_of(node) in _CHOICES else branches_of(node)
    if len(branches) > (_MOST_LISTED if node.ended else _MOST_LISTED_WHILE_RUNNING):
        branches = [branch for branch in branches if branch.state not in ("done", "skipped")]
    if _decision_of(node):
        yield Entry("decision", node)
    elif (
        kind_of(node) in FAN_OUTS
        and node.state != "pending"
        and not (kind_of(node) == "parallel" and node.state == "done")
    ):
        if wide or not feed.progress(node).queued:
            yield Entry("counts and outlook", node)
        else:
            yield from (Entry("counts", node), Entry("outlook", node))
    yield from map(partial(Entry, "branch"), branches)


def _decision_of(node: Node) -> str:
    note = choice_of(node) or node.note(notes.UNTIL)
    return without_braces(note.text) if note else ""
