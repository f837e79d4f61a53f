"""Finds the file that a loop takes its items from, and reads it as an effect."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import UNSET
from pydantic import BaseModel

from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_ITEM_FILE_BYTES
from flowdeck.engine.base.text_files import read_text
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.execution.effects import Effect, Outcome, also_in_rehearsal, perform
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.steps import Loop
from flowdeck.engine.language.placeholders import Placeholder, parse_template
from flowdeck.engine.steps.item_files import parse_csv, parse_lines
from flowdeck.engine.steps.table_cells import plain_name
from flowdeck.engine.steps.tables import Table

# As JSON, a file of one-letter cells is nearly three times its size.
_MOST_STORED_BYTES = 3 * MAX_ITEM_FILE_BYTES
# A file's time comes from a coarser clock than the run's.
_CLOCK_TICK_SECONDS = 0.01


async def read_items(step: Loop, frame: Frame) -> tuple[list[Data], bool]:
    """Gives the items, and whether the file holds just what the previous step gave."""
    written = step.from_csv or step.from_file
    name = frame.fill(written)
    folders = [frame.flow_folder, frame.run.folder]
    if not _starts_in_the_flow(frame, written):
        folders.reverse()
    path, other = (folder / os.path.expanduser(name) for folder in folders)  # noqa: PTH111 (Path's may raise)
    # The other file may be the one that is meant if this run wrote it, or if the flow's author had a hand in the name.
    since = 0 if folders[0] != frame.flow_folder and _has_a_default(frame, written) else frame.run.view.created.at

    async def action() -> Outcome:
        try:
            return Outcome(await in_thread(partial(_read, step, path, other, since)))
        except UsageError as error:
            return Outcome(error=str(error))

    # These two words are in the fingerprints of stored runs.
    fingerprint = digest(["read_rows" if step.from_csv else "read_lines", name])
    stub = also_in_rehearsal(action)
    effect = Effect("items", "read", fingerprint, stub, str(path), reusable=False, most_bytes=_MOST_STORED_BYTES)
    read = await perform(frame, effect, action)
    if isinstance(read, list):  # As the first release stored it.
        return read, False
    for warning in read["warnings"]:
        frame.warn(warning)
    items = Table(read["columns"], read["rows"]).items() if step.from_csv else read["lines"]
    previous = frame.scope.previous
    return items, isinstance(previous, str) and _digest_of(previous) == read["digest"]


def _read(step: Loop, path: Path, other: Path, since: float) -> dict[str, Data]:
    """`other` is the file that the same name would mean in the other folder. It counts if it was written `since`."""
    remedy = f"To read {other}, give its whole path."
    if not os.path.exists(path) and os.path.isfile(other):  # noqa: PTH110, PTH113 (these never raise)
        raise UsageError(f"{path} cannot be read: there is no such file. {remedy}")
    text = read_text(path, most_bytes=MAX_ITEM_FILE_BYTES)
    read: dict[str, Data] = {"digest": _digest_of(text), "warnings": []}
    with suppress(OSError):
        if not other.samefile(path) and other.stat().st_mtime >= since - _CLOCK_TICK_SECONDS:
            read["warnings"].append(f"it read {path}, though another file of that name may be meant. {remedy}")
    if not step.from_csv:
        lines, doubts = parse_lines(text, str(path))
        return read | {"lines": lines, "warnings": read["warnings"] + doubts}
    table = parse_csv(text, str(path), columns_read_by(step))
    return read | {"columns": table.columns, "rows": table.rows, "warnings": read["warnings"] + table.warnings}


def _digest_of(text: str) -> str:
    return digest(text.replace("\r\n", "\n").strip())


def columns_read_by(step: Loop) -> set[str]:
    """Gives the plain names of the item's fields that the loop's body has in its placeholders."""
    item = re.escape(step.var_name)
    field = re.compile(rf"""\b{item}(?:\.([\w -]+)$|\.(\w+)(?![\w(])|\[["'](.+?)["']\])""")
    placeholders = (found for text in _texts_in(step.steps, set()) for found in parse_template(text).placeholders)
    return {plain_name("".join(spellings)) for found in placeholders for spellings in field.findall(found.text)}


def _texts_in(value: object, seen: set[int]) -> Iterator[str]:
    if isinstance(value, str) and "{{" in value:
        yield value
    elif isinstance(value, BaseModel | dict | list) and id(value) not in seen:
        seen.add(id(value))
        fields = vars(value) if isinstance(value, BaseModel) else value
        for inner in fields.values() if isinstance(fields, dict) else fields:
            yield from _texts_in(inner, seen)


def _starts_in_the_flow(frame: Frame, path: str) -> bool:
    """Whether the flow's author wrote the start of the path, there or as a default, and not whoever runs it."""
    if not isinstance(first := parse_template(path).parts[0], Placeholder):
        return True
    flow, created = frame.flow, frame.run.view.created
    defaults = {"input": flow.input} | flow.variables | {name: field.default for name, field in flow.inputs.items()}
    given = created.given_variables | {"input": created.given_input}
    return given.get(first.text) is None and defaults.get(first.text, UNSET) == frame.scope.get(first.text)


def _has_a_default(frame: Frame, path: str) -> bool:
    """Whether the path starts with one of the flow's own variables, for which the run was given nothing."""
    first = parse_template(path).parts[0]
    name = first.text if isinstance(first, Placeholder) else ""
    return name in frame.flow.variables and name not in frame.run.view.created.given_variables
