"""Matches the steps of two runs by address, and says how each differs."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from msgspec import UNSET

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView

Change: TypeAlias = Literal["changed", "added", "removed", "same", "reused", "to come"]


@dataclass(frozen=True)
class Side:
    """A step as one of the two runs had it."""

    node: Node
    state: str
    output: Data
    error: str | None
    seconds: float | None

    @property
    def prompt(self) -> str | None:
        """What its first model call was sent."""
        calls = (tried for tried in self.node.attempts if tried.started and tried.started.kind == "model")
        if (call := next(calls, None)) is None:
            return None
        return "\n\n".join(message.text for message in self.node.messages_of(call))


@dataclass(frozen=True)
class Pair:
    address: str
    earlier: Side | None
    later: Side | None
    change: Change

    @property
    def differs(self) -> bool:
        return self.change in ("changed", "added", "removed")


def pairs_of(earlier: RunView, later: RunView) -> list[Pair]:
    """The run as a whole, then every step that either run reached, in the tree's order."""
    pairs, pending = [], [""]
    unfinished = later.status in ("running", "waiting", "paused")
    while pending:
        address = pending.pop()
        before, after = _side(earlier, address), _side(later, address)
        if before or after:
            pairs.append(Pair(address, before, after, _change(before, after, unfinished)))
            pending += reversed(_merged(before, after))
    return pairs


def _side(view: RunView, address: str) -> Side | None:
    node = view.nodes.get(address)
    if node is None or (node.started_at is None and node.ended is None):
        return None
    if node is view.root:
        status = view.status
        stopped = view.stopped if status != "running" else None
        output, error = (stopped.output, stopped.error) if stopped else (None, None)
        return Side(node, status, output, error, view.last_event_at - view.created.at)
    ended = node.ended
    output = None if ended is None or ended.output is UNSET else ended.output
    seconds = ended.at - node.started_at if ended and node.started_at is not None else None
    return Side(node, view.state_of(node), output, node.error, seconds)


def _change(before: Side | None, after: Side | None, unfinished: bool) -> Change:
    if unfinished and (after is None or after.state in ("running", "waiting", "paused")):
        return "to come"
    if before is None or after is None:
        return "removed" if before else "added"
    if (before.state, before.output, before.error) != (after.state, after.output, after.error):
        return "changed"
    if after.node.reused or (after.node.saved.calls and not after.node.usage.calls):
        return "reused"
    return "same" if before.prompt == after.prompt else "changed"


def _merged(before: Side | None, after: Side | None) -> list[str]:
    """The later run's children, with each that only the earlier had behind the one that it followed there."""
    kept = [child.address for child in after.node.children] if after else []
    following: dict[str | None, list[str]] = {address: [] for address in (None, *kept)}
    last = None
    for child in before.node.children if before else ():
        if child.address in following:
            last = child.address
        else:
            following[last].append(child.address)
    return following[None] + [address for first in kept for address in (first, *following[first])]
