"""`loop`."""

from collections.abc import Awaitable

from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import Data, as_text, shorten, to_data
from flowdeck.engine.execution.exceptions import Rejected
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.execution.strands import Strand
from flowdeck.engine.flow.steps import Loop
from flowdeck.engine.journal import notes
from flowdeck.engine.language.placeholders import parse_template
from flowdeck.engine.steps.common_keys import steps_in
from flowdeck.engine.steps.control import run_group
from flowdeck.engine.steps.fan_out import join_outputs, run_branches
from flowdeck.engine.steps.handlers import handles
from flowdeck.engine.steps.item_lists import items_in_text
from flowdeck.engine.steps.loop_files import read_items
from flowdeck.engine.steps.output_file import warn_of_shared_files
from flowdeck.engine.steps.prompts import CURRENT_ITEM
from flowdeck.engine.steps.tables import Record


@handles(Loop)
async def run_loop(step: Loop, frame: Frame) -> StepResult:
    items = await _items(step, frame)
    frame.record(notes.SIZE, notes.Size(total=len(items), width=step.max_workers if step.parallel else 1))

    outputs = await (_in_parallel if step.parallel else _in_sequence)(step, frame, items)
    warn_of_shared_files(step, frame)
    lists = dict.fromkeys(filter(None, ("loop_outputs", step.output_variable)), outputs)
    return StepResult(join_outputs(outputs, "\n"), lists)


async def _in_parallel(step: Loop, frame: Frame, items: list[Data]) -> list[Data]:
    def branch(index: int, scope: Scope, strand: Strand) -> Awaitable[bool]:
        return run_item(step, frame, index, items[index], scope, strand)

    pool = frame.run.pool_for(frame, items)
    return await run_branches(frame, len(items), branch, step.on_failure, step.max_workers, pool)


async def _in_sequence(step: Loop, frame: Frame, items: list[Data]) -> list[Data]:
    """Where a step is passed over, its output for an earlier item must not stand in."""
    shared, body = frame.scope, [inner for inner in steps_in(step) if inner is not step]
    # One that has a value before the loop is a plain variable, which the items may build up.
    variables = {inner.output_variable for inner in body if inner.output_variable}
    variables = {name for name in variables if name not in shared or name in shared.left_over}
    names = variables.union(f"{inner.output_name}_output" for inner in body if inner.output_name)
    held: dict[str, Data] = {}

    def branch(index: int, scope: Scope, strand: Strand) -> Awaitable[bool]:
        held.update({name: shared.written.pop(name) for name in sorted(shared.written.keys() & names)})
        scope.left_over = {**scope.left_over, **{name: held[name] for name in held if name in variables}}
        return run_item(step, frame, index, items[index], scope, strand)

    try:
        return await run_branches(frame, len(items), branch, step.on_failure, None)
    finally:
        shared.written = held | shared.written


async def run_item(step: Loop, frame: Frame, index: int, item: Data, scope: Scope, strand: Strand) -> bool:
    """Says whether it gave an output. One whose steps were all skipped must not repeat its neighbour's."""
    shown = {step.var_name: item, "loop_index": index}
    value = Record(item) if step.from_csv else item
    scope.local = {CURRENT_ITEM: value, step.var_name: value, "loop_index": index}
    inner = frame.at(item_name(index), scope=scope)
    inner.strand = strand
    before = scope.previous, scope.previous_names
    try:
        await run_group(step.steps, inner, "item", detail=shown)
    except Rejected as dropping:
        if dropping.address != inner.address:
            raise
        frame.run.warn(f"{inner.address}: {dropping}. `rerun --from` asks again", inner.address, topic="rejected")
        # Nothing of a dropped item reaches the steps that follow.
        scope.previous, scope.previous_names = before
        scope.written, scope.has_output = {}, False
    # An item's `approve` step speaks for that item alone.
    scope.guards = frame.scope.guards
    return scope.has_output


def item_name(index: int) -> str:
    return str(index + 1)


async def _items(step: Loop, frame: Frame) -> list[Data]:
    """Gives the items, and notes where they come from, so that the whole list is not sent with each one."""
    scope = frame.scope
    if frame.run.trial and (items := frame.run.trial.items_for(frame)):
        # What the step before gave may be the list that the row stands for.
        sources = [scope.previous] if isinstance(scope.previous, list) and step.over is not None else []
    elif step.over is None:
        items, was_previous = await read_items(step, frame)
        sources = [scope.previous] if was_previous else []
    else:
        items = _items_over(step, frame)
        names = parse_template(_over(step)).names(scope) if isinstance(step.over, str) else ()
        sources = [items, *(scope[name] for name in names if name in scope)]
    scope.item_lists = [*scope.item_lists, *(value for value in (scope.previous, scope.input) if value in sources)]
    return items


def _over(step: Loop) -> Data:
    is_a_name = isinstance(step.over, str) and "{{" not in step.over
    return f"{{{{{step.over}}}}}" if is_a_name else to_data(step.over)


def _items_over(step: Loop, frame: Frame) -> list[Data]:
    value = frame.value(_over(step))
    if isinstance(value, dict) and len(lists := [key for key in value if isinstance(value[key], list)]) == 1:
        remedy = f"For the list in it, add `.{shorten(lists[0], 40)}`; for the keys, `| list`"
        frame.warn(f"`over` is a map, so the items are its keys. {remedy}")
    if isinstance(value, list | dict):
        return list(value)
    if isinstance(value, str):
        if (recorded := _recorded_items(step, frame)) is not None:
            return recorded
        return items_in_text(frame, value)
    if value is None:
        return []
    raise frame.fail(f"`over` needs a list, and {as_text(step.over)} is {shorten(as_text(value), 40)}")


def _recorded_items(step: Loop, frame: Frame) -> list[Data] | None:
    """Gives the items that were found in this text before, once all have started. The reading may have changed."""
    size = frame.recorded(notes.SIZE)
    details = [child.detail for child in frame.node.children if child.kind == "item" and child.detail]
    if size is None or len(details) != size.values["total"]:
        return None
    return [detail[step.var_name] for detail in details]
