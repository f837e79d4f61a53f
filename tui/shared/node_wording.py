"""The few words that stand for a node or an answer, in progress lines, in `show` and in a browser."""

from msgspec import UNSET

from flowdeck.engine.base.data import as_text, shorten
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.events import Answered
from flowdeck.engine.journal.nodes import Node
from flowdeck.tui.shared.text import format_duration, format_usage
from flowdeck.tui.shared.tool_labels import tool_label

LONGEST_REASON = 300


def label_of(node: Node) -> str:
    """What the node is."""
    detail = node.detail or {}
    if call := node.delegation:
        return f"{call['leader']} → {call['member']}: {shorten(as_text(call['task']), 60)}"
    if use := node.tool_call:
        return tool_label(use["tool"], use["arguments"]).text()
    if node.kind == "item" and detail:
        return f"item {shorten(as_text(next(iter(detail.values()))), 60)}"
    return f"{node.kind} {shorten(node.about, 60)}".strip()


def facts_of(node: Node) -> list[str]:
    """What it took."""
    if node.reused:
        return ["reused"]
    facts = [format_duration(node.ended.at - node.started_at)] if node.ended and node.started_at else []
    if node.usage.calls:
        facts.append(format_usage(node.usage) if node.usage.tokens else count(node.usage.calls, "call"))
    if node.saved.calls:
        facts.append(f"{node.saved.calls} reused")
    return facts


def own_error(node: Node) -> str | None:
    """Gives the reason why a node failed. None if it failed below, since a cause is worth saying once."""
    if node.failed_below:
        return None
    return shorten(node.failure.reason, LONGEST_REASON) if node.failure else ""


def answer_text(answer: Answered) -> str:
    if answer.action == "timeout":
        return "nobody answered in time"
    carried = f" in run {answer.carried_from}" if answer.carried_from else ""
    if answer.values.keys() == {"choice"} and isinstance(choices := answer.values["choice"], list):
        return f"{', '.join(map(as_text, choices))} chosen by {answer.by}{carried}"
    verb = "rejected" if answer.action == "reject" else "approved"
    if answer.edit is not UNSET:
        verb = "edited and approved"
    if answer.allowed_in or (answer.always and not carried):
        verb += " for the rest of the run"
    said = answer.note or (as_text(answer.values) if answer.values else "")
    return f"{verb} by {answer.by}{carried}" + (f": {shorten(said, 200)}" if said else "")
