"""`Feed`: the followed run as the panels see it in one frame, and the node that the user is looking at."""

import time
from collections.abc import Callable

from flowdeck.engine.api.history import Follower
from flowdeck.engine.journal import events as ev, notes
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.panels.progress import Progress, progress_of

TROUBLE = ("failed", "limit")
# A loop with more items than this shows each as one row until it is opened.
_FEW_ITEMS = 4


class Feed:
    def __init__(self, follower: Follower, on_select: Callable[[], None]) -> None:
        self._follower, self._on_select = follower, on_select
        self.view = follower.view
        self.selected = self.view.root
        self.following = True
        self.status = self.view.status
        self.open_pauses: list[ev.PauseOpened] = []
        # The clock, which stands still while the run does.
        self.now = self.view.last_event_at
        # Counts the polls that brought more than streamed text.
        self.version = 0
        # The addresses that the last poll brought news of.
        self.touched: set[str] = set()
        # Teams at work and tasks that decided something, oldest first, so that no frame has to search the tree.
        self.delegating: dict[Node, None] = {}
        self._reshaped = False
        self._progress: dict[Node, Progress] = {}

    def poll(self) -> bool:
        """Whether anything is new. Raises StoreError."""
        view, self.touched = self.view, set()
        self._follower.poll_if_due(self._note)
        status, self.status = self.status, view.status
        stopped_at = view.stopped.at if view.stopped else view.last_event_at
        self.now = time.time() if self.status == "running" else stopped_at
        if self._reshaped or status != self.status:
            self._reshaped = False
            self.version += 1
            self.open_pauses = view.open_pauses
            while self.selected.parent and view.nodes.get(self.selected.address) is not self.selected:
                # A loop's preview has made way for its items.
                self.selected = self.selected.parent
        if (news := bool(self.touched) or status != self.status) and self.following:
            self.selected = self._next_to_follow()
        return news

    def select(self, node: Node) -> None:
        self.selected, self.following = node, False
        self._on_select()

    def follow(self) -> None:
        self.selected, self.following = self.view.root, True
        self.selected = self._next_to_follow()
        self._on_select()

    def progress(self, node: Node) -> Progress:
        if node not in self._progress:
            self._progress[node] = progress_of(node)
        return self._progress[node]

    def seconds_of(self, node: Node) -> float | None:
        if node.started_at is None or node.state == "pending":
            return None
        return (node.ended.at if node.ended else self.now) - node.started_at

    def _note(self, view: RunView, event: ev.Event) -> None:
        self.touched.add(getattr(event, "address", ""))
        if type(event) is ev.Streamed:
            return
        self._reshaped = True
        self._progress.clear()
        if type(event) is ev.NodeStarted:
            node = view.nodes[event.address]
            if node.kind in ("team", "decision"):
                self.delegating[node] = None
            elif node.kind == "delegation" and node.parent and node.parent.kind != "delegation":
                self.delegating[node.parent] = None
        elif type(event) is ev.Noted and event.topic == "next":
            self.delegating[view.nodes[event.address]] = None

    def _next_to_follow(self) -> Node:
        view = self.view
        if self.status in TROUBLE:
            return _cause_under(view.root)
        if self.status in ev.FINAL_STATUSES:
            return view.root
        if self.status == "waiting" and self.open_pauses:
            pause = self.open_pauses[0]
            node = view.nodes[pause.address]
            return _caller_of(node) if pause.kind == "ask" else node
        if view.held:
            return _caller_of(view.nodes[min(view.held)])
        # Stay with a step until it ends, or the view would leap between branches.
        start = next(node for node in self.selected.lineage() if node.state == "running" and _can_move(node))
        found = busiest_under(start, into_items=False)
        # What has just ended stays in view until the step around it has something to say.
        has_news = found is not start or found.streamed or found.streamed_reasoning or found.activity
        return _caller_of(found if has_news or self.status != "running" else self.selected)


def pause_under(feed: Feed, node: Node) -> ev.PauseOpened | None:
    """The oldest open pause at the node or below it."""
    here = f"{node.address}/" if node.parent else ""
    return next((pause for pause in feed.open_pauses if f"{pause.address}/".startswith(here)), None)


def is_one_of_many(node: Node) -> bool:
    size = node.parent.note(notes.SIZE) if node.kind == "item" and node.parent else None
    return size is not None and size.values["total"] > _FEW_ITEMS


def busiest_under(node: Node, *, into_items: bool = True) -> Node:
    """The deepest node at work there. Of a loop's items it takes the newest, which will last longest."""
    while into_items or not is_one_of_many(node):
        children = reversed(node.children) if node.kind == "loop" else iter(node.children)
        busy = next((child for child in children if child.state == "running" and _can_move(child)), None)
        if busy is None:
            break
        node = busy
    return node


def _caller_of(node: Node) -> Node:
    """A tool call is followed in the transcript of its agent."""
    return node.parent if node.kind == "tool" and node.parent else node


def _can_move(node: Node) -> bool:
    if node.parent is None or not node.blocked:
        return True
    return any(child.state == "running" and _can_move(child) for child in node.children)


def _cause_under(node: Node) -> Node:
    while failed := [
        child for child in node.children if child.state in TROUBLE and child.ended and not child.ended.handled
    ]:
        node = failed[0]
    return node
