"""Finds the file that a loop takes its items from, and reads it as an effect."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_ITEM_FILE_BYTES
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.documents.files import holds_document
from flowdeck.engine.execution.effects import Effect, Outcome, also_in_rehearsal, perform
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.steps import Loop
from flowdeck.engine.language.placeholders import Placeholder, parse_template
from flowdeck.engine.steps.data_files import JSON_SUFFIXES, read_item_text, read_table_file
from flowdeck.engine.steps.globs import files_matching, split_pattern
from flowdeck.engine.steps.item_files import parse_lines
from flowdeck.engine.steps.json_items import looks_like_json, parse_json_items
from flowdeck.engine.steps.named_paths import locate, starts_in_the_flow
from flowdeck.engine.steps.table_cells import plain_name
from flowdeck.engine.steps.tables import Table

# As JSON, a file of one-letter cells is nearly three times its size.
_MOST_STORED_BYTES = 3 * MAX_ITEM_FILE_BYTES
# A file's time comes from a coarser clock than the run's.
_CLOCK_TICK_SECONDS = 0.01
# These words are in the fingerprints of stored runs.
_READINGS = {"from_csv": "read_rows", "from_file": "read_lines", "from_json": "read_json", "from_glob": "list_files"}


async def read_items(step: Loop, frame: Frame) -> tuple[list[Data], bool]:
    """Gives the items, and whether the file holds just what the previous step gave."""
    key, written = step.source
    name, sheet, encoding = frame.fill(written), frame.fill(step.sheet), frame.fill(step.encoding)
    path, other = locate(frame, written, name)
    # The other file may be the one that is meant if this run wrote it, or if the flow's author had a hand in the name.
    is_in_doubt = not starts_in_the_flow(frame, written) and _has_a_default(frame, written)
    since = 0 if is_in_doubt else frame.run.view.created.at

    def read_now() -> dict[str, Data]:
        if step.from_glob:
            return _list_files(name, path, other, frame.run.folder)
        doubts = _doubts_about_the_folder(path, other, since)
        read = _read(step, path, sheet, encoding)
        if not read.get("rows") and not read.get("lines"):
            doubts.append(f"{path} has no items, so the loop did nothing. Fill it in, or name another file.")
        return read | {"warnings": doubts + read["warnings"]}

    async def action() -> Outcome:
        try:
            return Outcome(await in_thread(read_now))
        except UsageError as error:
            return Outcome(error=str(error))

    fingerprint = digest([_READINGS[key], name, *([sheet, encoding] if sheet or encoding else [])])
    stub = also_in_rehearsal(action)
    effect = Effect("items", "read", fingerprint, stub, str(path), reusable=False, most_bytes=_MOST_STORED_BYTES)
    read = await perform(frame, effect, action)
    if isinstance(read, list):  # As the first release stored it.
        return read, False
    for warning in read["warnings"]:
        frame.warn(warning)
    items = Table(read["columns"], read["rows"]).items() if step.from_csv else read["lines"]
    previous = frame.scope.previous
    return items, previous == items or (isinstance(previous, str) and _digest_of(previous) == read["digest"])


def _doubts_about_the_folder(path: Path, other: Path, since: float) -> list[str]:
    """`other` is the file that the same name would mean in the other folder. It counts if it was written `since`."""
    remedy = f"To read {other}, give its whole path."
    if not os.path.exists(path) and os.path.isfile(other):  # noqa: PTH110, PTH113 (these never raise)
        raise UsageError(f"{path} cannot be read: there is no such file. {remedy}")
    with suppress(OSError, ValueError):
        if not other.samefile(path) and other.stat().st_mtime >= since - _CLOCK_TICK_SECONDS:
            return [f"it read {path}, though another file of that name may be meant. {remedy}"]
    return []


def _read(step: Loop, path: Path, sheet: str, encoding: str) -> dict[str, Data]:
    is_json = path.suffix.lower() in JSON_SUFFIXES
    if step.from_csv and not is_json:
        table, text = read_table_file(path, sheet, encoding, columns_read_by(step))
        return {"digest": _digest_of(text), "columns": table.columns, "rows": table.rows, "warnings": table.warnings}
    if step.from_csv:
        raise UsageError(f"{path} is JSON, and no table. Write `from_json` in place of `from_csv`.")
    if holds_document(path):
        raise UsageError(f"{path} is no text file. Write `from_csv` for a workbook, and `from_glob` for documents.")
    text = read_item_text(path, encoding)
    items, warnings = (parse_json_items if step.from_json else parse_lines)(text, str(path))
    if step.from_file and (is_json or looks_like_json(text)):
        warnings.append(f"{path} is JSON, and `from_file` gives its lines as text. For its values, write `from_json`.")
    return {"digest": _digest_of(text), "lines": items, "warnings": warnings}


def _list_files(name: str, pattern: Path, other: Path, run_folder: Path) -> dict[str, Data]:
    """Gives each path as seen from the run's folder, where tools, commands and `attach` look for it."""
    if not name.strip():
        raise UsageError("`from_glob` is empty. Give it a pattern such as invoices/*.pdf.")
    files, warnings = files_matching(pattern), []
    if not files:
        if other != pattern and files_matching(other):
            raise UsageError(f"No file matches {pattern}. For those that match {other}, give its whole path.")
        folder, rest = split_pattern(pattern)
        if not glob.has_magic(start := rest.partition("/")[0]):
            raise UsageError(f"No file matches {pattern}: there is no {start!r} in {folder}.")
        warnings.append(f"no file matches {pattern}, so the loop did nothing. Add files, or mend the pattern.")
    is_whole = name.startswith(("/", "~"))
    shown = (
        file if is_whole or not file.is_relative_to(run_folder) else file.relative_to(run_folder) for file in files
    )
    return {"digest": "", "lines": list(map(str, shown)), "warnings": warnings}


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


def _has_a_default(frame: Frame, path: str) -> bool:
    """Whether the path starts with one of the flow's own variables, for which the run was given nothing."""
    first = parse_template(path).parts[0]
    name = first.text if isinstance(first, Placeholder) else ""
    return name in frame.flow.variables and name not in frame.run.view.created.given_variables
