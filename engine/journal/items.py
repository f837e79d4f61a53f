"""What became of a loop's items, and their values as the columns of a table."""

from typing import NamedTuple

from msgspec import UNSET

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.nodes import Node, Pause

# Kinds whose output is only that of the last step inside them.
SEQUENCES = ("if", "route", "branch", "steps", "include")


class ItemOutcome(NamedTuple):
    status: str
    error: str = ""


def as_columns(value: Data, name: str, prefix: str = "") -> dict[str, Data]:
    """Gives a map's fields, those of a map inside it as `outer.inner`, or any other value under `name`."""
    if not isinstance(value, dict):
        return {name: value}
    columns: dict[str, Data] = {}
    for key, inner in value.items():
        add_columns(columns, as_columns(inner, f"{prefix}{key}", f"{prefix}{key}."))
    return columns


def add_columns(columns: dict[str, Data], more: dict[str, Data]) -> None:
    """A name that is taken gets `_` after it, so that no value is lost."""
    for name, value in more.items():
        columns[free_name(name, columns)] = value


def free_name(name: str, taken: dict[str, Data]) -> str:
    return free_name(f"{name}_", taken) if name in taken else name


def item_around(node: Node) -> Node | None:
    """Finds the innermost item that the node is part of."""
    return next((above for above in node.lineage() if above.kind == "item"), None)


def item_value(item: Node) -> tuple[str, Data]:
    """Gives the name of the loop's variable, and its value for this item."""
    return next(iter((item.detail or {}).items()), ("item", None))


def items_of(loop: Node) -> list[Node]:
    """Lists the items that have started. Where the loop was sent back, they are those of its last attempt."""
    attempts = [child for child in loop.children if child.kind == "attempt"]
    return [child for child in (attempts[-1] if attempts else loop).children if child.kind == "item"]


def outcome_of(item: Node) -> ItemOutcome:
    """An item that has ended may have had a step rejected, or may have no output since a failure was skipped."""
    if item.ended is None:
        return ItemOutcome("waiting" if item.blocked else item.state)
    if item.state != "done":
        status = "dropped" if item.state == "rejected" else item.state
        return ItemOutcome(status, item.error or "")
    inside = [node for node in item.walk() if node.ended and item_around(node) is item]
    if rejected := next((node for node in inside if node.state == "rejected"), None):
        return ItemOutcome("rejected", rejected.error or "")
    if refusal := next(filter(None, map(refusal_at, inside)), None):
        return ItemOutcome("rejected", refusal)
    errors = [node.error for node in inside if node.ended and node.ended.handled and node.error]
    return ItemOutcome("failed" if errors and item.ended.output is UNSET else "done", "; ".join(errors))


def refusal_at(node: Node) -> str:
    """Says why a `review` step threw away the output before it. The step itself then counts as done."""
    if node.kind != "review" or not node.pauses or (answer := node.pauses[-1].answer) is None:
        return ""
    opened = node.pauses[-1].opened
    if answer.action == "timeout":
        return "nobody answered in time" if opened.on_timeout == "skip" else ""
    if answer.action == "reject" and (opened.on_reject == "skip" or answer.drop):
        return f"rejected by {answer.by}" + (f": {answer.note}" if answer.note else "")
    return ""


def ends_rejected(step: Node) -> bool:
    """Says whether the step or item was rejected, or else the last that ran of the steps inside it."""
    if step.state == "rejected" or refusal_at(step):
        return True
    ran = [inner for inner in step.children if inner.ended and inner.state != "skipped"]
    return step.kind in ("item", *SEQUENCES) and bool(ran) and ends_rejected(ran[-1])


def decision_of(pause: Pause) -> str:
    if pause.answer is None:
        return "waiting" if pause.is_open else "unanswered"
    if pause.answer.drop:
        return "dropped"
    return {"approve": "approved", "reject": "rejected", "timeout": "timed out"}[pause.answer.action]
