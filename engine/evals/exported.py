"""Takes apart the table that `export` makes of a loop: an item's fields, its outputs, and what was decided."""

from collections import Counter
from dataclasses import dataclass

from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.documents.table_files import looks_like_formula
from flowdeck.engine.evals.routes import Outline, name_of
from flowdeck.engine.flow.steps import Ask, Set
from flowdeck.engine.runner.item_table import OUTCOME_COLUMNS


@dataclass(frozen=True)
class Exported:
    # The item's own columns.
    own: list[str]
    # Whether the expected column holds what a step gave, and not what somebody added or the item came with.
    expects_an_output: bool

    @classmethod
    def of(cls, columns: list[str], outline: Outline, expect: str) -> "Exported | None":
        """Outputs follow the item's fields, so all from the first known one on is hidden, whatever it is called now."""
        if not set(OUTCOME_COLUMNS) <= set(columns):
            return None
        before = columns[: min(map(columns.index, OUTCOME_COLUMNS))]
        names = _output_names(outline)
        is_known = [_is_output(column, names, columns) for column in before]
        if expect in before and "." in expect:
            is_known = [known or _head(column) == _head(expect) for known, column in zip(is_known, before, strict=True)]
        own = before[: is_known.index(True)] if True in is_known else before
        return cls(own, expect in before and (expect not in own or True not in is_known))


def _output_names(outline: Outline) -> set[str]:
    """Gives the names that the steps inside a loop are exported under, or all steps if the flow has no loop."""
    keys = [key for loop in outline.outermost_loops() for key in outline.inside(loop)] or list(outline.steps)
    steps = [outline.steps[key] for key in keys]
    variables = (step.values if isinstance(step, Set) else step.fields for step in steps if isinstance(step, Set | Ask))
    return {*map(name_of, keys), *(name for names in variables for name in names)}


def _is_output(column: str, names: set[str], columns: list[str]) -> bool:
    # Where the item has a field of the step's name, the output is under that name with `_` or a field after it.
    is_the_items = any(other == f"{column}_" or other.startswith(f"{column}.") for other in columns)
    return _head(column).rstrip("_") in names and not is_the_items


def _head(column: str) -> str:
    return column.partition(".")[0]


def step_and_field(column: str, outline: Outline) -> tuple[str, str]:
    """Reads a column's name as STEP or STEP.FIELD. Both are empty if the flow has no such step."""
    step, _, field = column.partition(".")
    step = step if outline.named(step) else step.rstrip("_")
    return (step, field) if outline.named(step) else ("", "")


def why_not_approved(row: dict[str, Data]) -> str:
    """Gives the row's status or decision, unless its outputs stand."""
    status, decision = (as_text(row.get(name)).strip().lower() for name in ("status", "decision"))
    return status if status != "done" else "" if decision in ("", "approved") else decision


def tally(reasons: list[str]) -> str:
    return ", ".join(f"{times:,} {reason}" for reason, times in Counter(reasons).most_common())


def as_written(cell: Data) -> Data:
    """Takes off the quote that keeps a spreadsheet from reading text as a formula."""
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and looks_like_formula(cell[1:]) else cell


def item_of(values: dict[str, Data], var_name: str, *, is_flat: bool) -> Data:
    """Builds the item that these columns were made of. `is_flat` is for a table's row, which has no inner maps."""
    if list(values) == [var_name] and not is_flat:
        return values[var_name]
    item: dict[str, Data] = {}
    for column, value in values.items():
        if (plain := column.removeprefix(f"{var_name}.")) in OUTCOME_COLUMNS:
            column = plain
        *outer, last = [column] if is_flat else column.split(".")
        holder = item
        for name in outer:
            if not isinstance(holder.get(name), dict):
                holder[name] = {}
            holder = holder[name]
        holder.setdefault(last, value)
    return item
