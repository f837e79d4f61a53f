"""A loop of a stored run as a table: a row for each item, with its outputs and who decided what."""

from collections.abc import Iterator

from msgspec import UNSET

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.documents.table_files import Sheet
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.items import (
    add_columns,
    as_columns,
    decision_of,
    item_around,
    item_value,
    items_of,
    outcome_of,
)
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.runner.item_outputs import outputs_of

OUTCOME_COLUMNS = ("status", "error", "decision", "reviewer", "edited")


def item_table(view: RunView, step: str = "") -> Sheet:
    """`step` is a loop's name or address. It may be left out where there is no doubt."""
    loops = _find_loops(view, step)
    rows = [
        (_with_outer_items(own, loop), outputs, outcome)
        for loop in loops
        for own, outputs, outcome in _rows_of(view, loop)
    ]
    fields = dict.fromkeys(name for row in rows for name in row[0])
    # The item that got furthest has the most steps in their order.
    fullest_first = sorted((outputs for _, outputs, _ in rows), key=len, reverse=True)
    columns = list(dict.fromkeys(name for outputs in fullest_first for name in outputs))
    records = []
    for own, outputs, outcome in rows:
        record = outcome | fields | own
        add_columns(record, {name: outputs.get(name) for name in columns})
        records.append(record)
    return Sheet.of(records, last=OUTCOME_COLUMNS)


def _find_loops(view: RunView, step: str) -> list[Node]:
    """Gives several where the one loop ran several times, inside another."""
    loops = [node for node in view.root.walk() if node.kind == "loop" and node.note(notes.SIZE)]
    if not loops:
        raise UsageError(f"The run {view.id} has run no loop, so it has no items. For a report, use --format md.")
    if step:
        found = [loop for loop in loops if step in (loop.name, loop.address, _key(loop))]
    else:
        found = [loop for loop in loops if not item_around(loop)]
        # One that only reads a file into a variable is not what anybody means.
        found = [loop for loop in found if _did_work(loop)] or found
    if len(set(map(_key, found))) == 1:
        return found
    problem = f"has no loop {step!r}" if not found else "has several loops"
    names = ", ".join(dict.fromkeys(map(_key, found or loops)))
    raise UsageError(f"The run {view.id} {problem}. Give --step one of: {names}.")


def _key(loop: Node) -> str:
    return loop.plan.key if loop.plan else loop.address


def _did_work(loop: Node) -> bool:
    return any(node.attempts or node.pauses for item in items_of(loop) for node in item.walk())


def _rows_of(view: RunView, loop: Node) -> Iterator[tuple[dict[str, Data], dict[str, Data], dict[str, Data]]]:
    """Yields each item's own fields, its steps' outputs, and its outcome."""
    started = {int(item.name): item for item in items_of(loop)}
    size, read = loop.note(notes.SIZE), _items_read(loop)
    name = item_value(next(iter(started.values())))[0] if started else "item"
    for number in range(1, max(size.values["total"] if size else 0, *started, 0) + 1):
        outcome: dict[str, Data] = dict.fromkeys(OUTCOME_COLUMNS)
        if item := started.get(number):
            status, error = outcome_of(item)
            outcome |= {"status": view.state_of(item) if status == "running" else status, "error": error}
            yield _fields(*item_value(item)), outputs_of(item), outcome | _decision(item)
        else:
            own = _fields(name, read[number - 1]) if number <= len(read) else {}
            yield own, {}, outcome | {"status": "not started"}


def _with_outer_items(own: dict[str, Data], loop: Node) -> dict[str, Data]:
    """Adds the items of the loops around this one, without which its rows could not be told apart."""
    fields = dict(own)
    for outer in (node for node in loop.lineage() if node.kind == "item"):
        add_columns(fields, _fields(*item_value(outer)))
    return fields


def _items_read(loop: Node) -> list[Data]:
    """Lists what the loop read from its file, if it has one."""
    attempt = loop.latest_attempt("items")
    read = attempt.ended.result if attempt and attempt.ended else None
    if not isinstance(read, dict):
        return read or []
    if "rows" in read:
        return [dict(zip(read["columns"], row, strict=False)) for row in read["rows"]]
    return list(read["lines"])


def _fields(name: str, value: Data) -> dict[str, Data]:
    """A field with the name of one of the table's own columns becomes, say, `ticket.status`."""
    columns = as_columns(value, name)
    return {f"{name}.{key}" if key in OUTCOME_COLUMNS else key: cell for key, cell in columns.items()}


def _decision(item: Node) -> dict[str, Data]:
    """Goes by the last answer at each of the item's reviews or, with no review, at each confirmation."""
    asked = [node.pauses for node in item.walk() if node.pauses]
    for kind in ("review", "confirm"):
        of_kind = ([pause for pause in pauses if pause.opened.kind == kind] for pauses in asked)
        if last := [pauses[-1] for pauses in of_kind if pauses]:
            answers = [pause.answer for pause in last if pause.answer and pause.answer.action != "timeout"]
            decisions = [decision_of(pause) for pause in last]
            return {
                "decision": next((word for word in reversed(decisions) if word != "approved"), "approved"),
                "reviewer": ", ".join(dict.fromkeys(answer.by for answer in answers)),
                "edited": any(answer.edit is not UNSET or answer.values for answer in answers) if answers else None,
            }
    return {}
