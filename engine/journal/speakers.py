"""Who in a run can be spoken to, and how full each one's context window is."""

from collections.abc import Iterator
from dataclasses import dataclass

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.journal.events import Compacted, Plan
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView

_SPEAKING_STEPS = ("agent", "team")
_MOST_LISTED = 20


@dataclass(frozen=True)
class Recipient:
    """With an `address`, one conversation. Without, the next one that `name` fits, or with no name the next of all."""

    name: str
    address: str = ""


@dataclass(frozen=True)
class WindowFill:
    # What the latest finished call sent and got back.
    tokens: int
    # None where nothing says how large the model's window is.
    window: int | None
    compactions: list[Compacted]


def is_speaker(node: Node) -> bool:
    """Says whether the node is an agent's or a leader's conversation."""
    if node.kind == "attempt":
        return node.plan is not None and node.plan.kind in _SPEAKING_STEPS
    return node.kind in (*_SPEAKING_STEPS, "delegation")


def names_of(node: Node) -> set[str]:
    """Gives the words that `--to` takes for a speaker."""
    if node.delegation:
        return {node.address, node.delegation["member"]}
    plan = node.plan
    return {node.address, plan.name, plan.key, *plan.speakers[:1]} if plan else {node.address}


def at_work(view: RunView) -> list[Node]:
    """Lists the speakers that have begun and are not done, members included, in the tree's order.

    A step under review is among them, as a rejection sets it to work again. So is one that `resume` would retry.
    """
    found, pending = [], [view.root]
    while pending:
        node = pending.pop()
        going = [child for child in node.children if _is_unfinished(child)]
        if is_speaker(node) and not any(child.kind == "attempt" for child in going):
            found.append(node)
        pending += reversed(going)
    return found


def find_recipient(view: RunView, to: str = "") -> Recipient:
    """Works out whom a message to an unfinished run is for. Raises UsageError if `to` fits nobody, or several."""
    working = at_work(view)
    if to:
        fitting = [node for node in working if to in names_of(node) or to == step_of(node).address]
    else:
        fitting = [node for node in working if node.kind != "delegation"]
    if len(fitting) > 1:
        raise UsageError(f"Several agents are at work. Name one with --to:\n{_listed(fitting)}")
    if fitting:
        return Recipient(to, step_of(fitting[0]).address)
    node = view.nodes.get(to) if to else None
    if node and is_speaker(node) and node.kind == "delegation":
        return Recipient(to, to)
    if to and not (node and is_speaker(node)) and not _is_planned(view, to):
        raise nobody_called(view, to)
    if not any(speaking_plans(view)):
        raise UsageError(f"The flow of run {view.id} has no agent or team to speak to.")
    return Recipient(to)


def last_speaker(view: RunView, to: str = "") -> Node | None:
    """Finds the conversation that a follow-up goes on from: the last that `to` fits, or else the last step's."""
    spoken = (node for node in view.root.walk() if is_speaker(node) and node.state == "done" and _has_replied(node))
    if to:
        fitting = [node for node in spoken if to in names_of(node) or to == step_of(node).address]
    else:
        fitting = [node for node in spoken if node.kind != "delegation"]
    return fitting[-1] if fitting else None


def told_in_earlier_attempts(view: RunView, node: Node) -> list[str]:
    """Lists what people said to this step, or its members, before a review sent the work back."""
    place = _without_attempts(node)
    delivered = (letter.delivered for letter in view.mailbox)
    earlier = (event for event in delivered if event and event.at < (node.started_at or 0))
    return [event.text for event in earlier if _without_attempts(view.nodes[event.address])[-len(place) :] == place]


def has_unread_message(view: RunView, node: Node) -> bool:
    return any(letter.sent.address == step_of(node).address for letter in view.mailbox.queued)


def window_fill(view: RunView, node: Node) -> WindowFill | None:
    """Gives None for a node that has finished no model call."""
    compactions = view.compactions.get(node.address, [])
    for tried in reversed(node.attempts):
        if (request := tried.model_request) and tried.ended and tried.ended.error is None and tried.ended.usage:
            is_stale = bool(compactions) and compactions[-1].at > tried.ended.at
            if is_stale:
                return WindowFill(compactions[-1].tokens_after, compactions[-1].window, compactions)
            return WindowFill(tried.ended.usage.tokens, request.get("window"), compactions)
    return None


def speaking_plans(view: RunView) -> Iterator[Plan]:
    return (plan for plan in view.plans.values() if plan.kind in _SPEAKING_STEPS)


def nobody_called(view: RunView, to: str, which: str = "") -> UsageError:
    names = sorted({name for plan in speaking_plans(view) for name in (plan.name, *plan.speakers)} - {"", to})
    known = f"--to takes an address, or one of: {', '.join(names[:_MOST_LISTED])}." if names else "It has none."
    return UsageError(f"The run {view.id} has no agent, team or member {f'{to!r} {which}'.strip()}. {known}")


def _is_planned(view: RunView, to: str) -> bool:
    # An address is a plan's key with numbers for items and rounds.
    key = "/".join(part for part in to.split("/") if not part.isdecimal())
    return any(to in (plan.name, *plan.speakers) or key == plan.key for plan in speaking_plans(view))


def _is_unfinished(node: Node) -> bool:
    if node.ended:
        return node.state in ("failed", "limit", "cancelled") and not node.ended.handled
    return node.state == "running"


def step_of(node: Node) -> Node:
    """A message to one attempt at a step is for whichever attempt comes to read it."""
    return node.parent if node.kind == "attempt" and node.parent else node


def _without_attempts(node: Node) -> list[str]:
    """Gives the names from the node up to the run, which are the same in every attempt."""
    return [each.name for each in node.lineage() if each.kind != "attempt"]


def _has_replied(node: Node) -> bool:
    return any(tried.model_request and tried.ended and tried.ended.error is None for tried in node.attempts)


def _listed(nodes: list[Node]) -> str:
    more = [f"  and {len(nodes) - _MOST_LISTED:,} more"] if len(nodes) > _MOST_LISTED else []
    return "\n".join([*(f"  {node.address}" for node in nodes[:_MOST_LISTED]), *more])
