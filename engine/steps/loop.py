"""`loop`."""

import ast
import os
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from msgspec import UNSET

from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import Data, as_text, digest, shorten, to_data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.schemas import json_in
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.execution.effects import Effect, Outcome, also_in_rehearsal, perform
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.execution.strands import Strand
from flowdeck.engine.flow.steps import Loop
from flowdeck.engine.language.placeholders import Placeholder, parse_template
from flowdeck.engine.steps.common_keys import steps_in
from flowdeck.engine.steps.control import run_group
from flowdeck.engine.steps.fan_out import join_outputs, run_branches
from flowdeck.engine.steps.item_files import read_lines, read_rows
from flowdeck.engine.steps.prompts import CURRENT_ITEM


async def run_loop(step: Loop, frame: Frame) -> StepResult:
    items = await _items(step, frame)
    frame.note("size", total=len(items), width=step.max_workers if step.parallel else 1)

    outputs = await (_in_parallel if step.parallel else _in_sequence)(step, frame, items)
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
    scope.local = {CURRENT_ITEM: item, **shown}
    inner = frame.at(item_name(index), scope=scope)
    inner.strand = strand
    await run_group(step.steps, inner, "item", detail=shown)
    return scope.has_output


def item_name(index: int) -> str:
    return str(index + 1)


async def _items(step: Loop, frame: Frame) -> list[Data]:
    if step.over is None:
        if step.from_csv:
            return await _read(frame, step.from_csv, "read_rows", read_rows)
        return await _read(frame, step.from_file, "read_lines", read_lines)
    over = step.over if not isinstance(step.over, str) or "{{" in step.over else f"{{{{{step.over}}}}}"
    value = frame.value(to_data(over))
    if isinstance(value, list | dict):
        return list(value)
    if isinstance(value, str):
        if (recorded := _recorded_items(step, frame)) is not None:
            return recorded
        items = _items_in_text(text := value.strip())
        if items == [text] and ("," in text or "\n" in text):
            frame.warn('`over` is text with no JSON list in it, so it is one item. Give a list such as ["a", "b"]')
        return items
    if value is None:
        return []
    raise frame.fail(f"`over` needs a list, and {as_text(step.over)} is {shorten(as_text(value), 40)}")


def _recorded_items(step: Loop, frame: Frame) -> list[Data] | None:
    """Gives the items that were found in this text before, once all have started. The reading may have changed."""
    size = frame.recorded("size")
    details = [child.detail for child in frame.node.children if child.kind == "item" and child.detail]
    if size is None or len(details) != size.values["total"]:
        return None
    return [detail[step.var_name] for detail in details]


def _items_in_text(text: str) -> list[Data]:
    lists = [inner for found in json_in(text) for inner in _lists_in(found)]
    if lists or not text:
        return next(filter(None, lists), [])
    try:
        return to_data(list(ast.literal_eval(text))) if text[0] + text[-1] == "[]" else [text]
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return [text]


def _lists_in(value: Data) -> list[list[Data]]:
    if isinstance(value, dict):
        return [found for inner in value.values() for found in _lists_in(inner)]
    return [value] if isinstance(value, list) else []


def _starts_in_the_flow(frame: Frame, path: str) -> bool:
    """Whether the flow's author wrote the start of the path, there or as a default, and not whoever runs it."""
    if not isinstance(first := parse_template(path).parts[0], Placeholder):
        return True
    flow, created = frame.flow, frame.run.view.created
    defaults = {"input": flow.input} | flow.variables | {name: field.default for name, field in flow.inputs.items()}
    given = created.given_variables | {"input": created.given_input}
    return given.get(first.text) is None and defaults.get(first.text, UNSET) == frame.scope.get(first.text)


async def _read(frame: Frame, written: str, form: str, reader: Callable[[Path], list[Data]]) -> list[Data]:
    """Reads a file's items. `form` is part of the fingerprint, so a released one never changes."""
    folder = frame.flow_folder if _starts_in_the_flow(frame, written) else frame.run.folder
    name = frame.fill(written)
    path = folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises for an unknown user)

    async def action() -> Outcome:
        try:
            return Outcome(await in_thread(partial(reader, path)))
        except UsageError as error:
            return Outcome(error=str(error))

    effect = Effect("items", "read", digest([form, name]), also_in_rehearsal(action), str(path), reusable=False)
    items: list[Data] = await perform(frame, effect, action)
    return items
