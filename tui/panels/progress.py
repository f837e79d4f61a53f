"""How far a container has got."""

from collections import Counter
from dataclasses import dataclass
from operator import attrgetter

from flowdeck.engine.journal import notes
from flowdeck.engine.journal.nodes import REPEATING, Node

FAN_OUTS = ("parallel", "loop", "repeat")
_SAMPLE = 200
_state, _blocked = attrgetter("state"), attrgetter("blocked")


@dataclass(frozen=True)
class Progress:
    total: int
    done: int
    failed: int
    running: int
    waiting: int

    @property
    def finished(self) -> int:
        return self.done + self.failed

    @property
    def queued(self) -> int:
        return self.total - self.finished - self.running - self.waiting


def kind_of(node: Node) -> str:
    """A further attempt, after a review, is of the same kind as the step that it does again."""
    return node.plan.kind if node.kind == "attempt" and node.plan else node.kind


def branches_of(node: Node) -> list[Node]:
    """Its children, but for further attempts and the body that a loop shows before it has any item."""
    branches = node.children
    while branches and branches[-1].kind == "attempt":
        branches = branches[:-1]
    is_preview = kind_of(node) in REPEATING and branches and branches[0].kind not in ("item", "round")
    return [] if is_preview else branches


def progress_of(node: Node) -> Progress:
    branches = branches_of(node)
    states = Counter(map(_state, branches))
    waiting = sum(child.state == "running" for child in filter(_blocked, branches)) if node.blocked else 0
    size = node.note(notes.SIZE)
    total = len(branches)
    if size:
        total = size.values["most"] if "most" in size.values else size.values["total"]
    if kind_of(node) == "repeat" and node.state == "done":
        total = len(branches)
    done = states["done"] + states["skipped"] + states["rejected"]
    return Progress(total, done, states["failed"] + states["limit"], states["running"] - waiting, waiting)


def seconds_left(node: Node, progress: Progress, now: float) -> float | None:
    """From how long the latest branches took. None until one has finished."""
    latest = node.children[-_SAMPLE - progress.running :]
    took = [child.ended.at - child.started_at for child in latest if child.ended and child.started_at]
    if not took or not progress.running or kind_of(node) == "repeat":
        return None
    usual = sum(took) / len(took)
    at_work = [now - child.started_at for child in latest if child.state == "running" and child.started_at]
    work = usual * progress.queued + sum(max(usual - spent, 0) for spent in at_work)
    return work / progress.running or None
