"""Turns an output into a file's content, in the format that the file's suffix names."""

import csv
import json
import re
from contextlib import suppress
from typing import NamedTuple

from flowdeck.engine.base.data import Data, as_text, block_text
from flowdeck.engine.documents.table_files import Sheet, csv_bytes, looks_like_formula, workbook_bytes
from flowdeck.engine.journal.items import (
    ItemOutcome,
    as_columns,
    ends_rejected,
    free_name,
    item_value,
    items_of,
    outcome_of,
)
from flowdeck.engine.journal.nodes import Node

TABLES = (".csv", ".xlsx")
FORMATS = (*TABLES, ".json", ".jsonl")
_PROSE = re.compile(r", |\n")


class Content(NamedTuple):
    data: bytes
    # Stands for the data in a fingerprint.
    text: str
    warning: str | None = None


class _Gap(NamedTuple):
    """Stands in a loop's outputs for an item that failed, or that a person left out."""

    # The loop's variable, and its value.
    name: str
    item: Data
    outcome: ItemOutcome


def content_of(suffix: str, output: Data) -> Content:
    if isinstance(output, str):
        remedy = "Give the step an `output_json`, or put `output_file` on a loop"
        doubt = f"the output is text, so the .xlsx file holds that text and is no workbook. {remedy}"
        return _text(output)._replace(warning=doubt if suffix == ".xlsx" else None)
    if output is None or suffix not in FORMATS or suffix == ".json":
        return _text(block_text(output) + "\n")
    return _list_content(suffix, output if isinstance(output, list) else [output])


def content_of_loop(suffix: str, joined: str, outputs: list[Data], loop: Node) -> Content:
    """Has an entry for each item. `joined` is the loop's own output, which any other kind of file gets."""
    if suffix not in FORMATS:
        return _text(joined)
    entries = list(outputs)
    for item in items_of(loop):
        outcome = outcome_of(item)
        # After a rejected last step, an item's output is only that of the step before.
        is_unfinished = outcome.status == "rejected" and (item.children[-1].state != "done" or ends_rejected(item))
        if outcome.status != "done" and (entries[int(item.name) - 1] is None or is_unfinished):
            entries[int(item.name) - 1] = _Gap(*item_value(item), outcome)
    if suffix == ".csv" and _are_csv_lines(entries):
        return _text(joined)
    return _list_content(suffix, list(map(_as_record, entries)))


def _list_content(suffix: str, entries: list[Data]) -> Content:
    if suffix in TABLES:
        sheet = _sheet_of(_spread(entries))
        text = as_text([sheet.columns, *sheet.rows])
        if suffix == ".csv":
            return Content(csv_bytes(sheet), text)
        return Content(workbook_bytes(sheet), text, sheet.workbook_warning())
    values = [entry.outcome._asdict() | {"item": entry.item} if isinstance(entry, _Gap) else entry for entry in entries]
    if suffix == ".json":
        return _text(block_text(values) + "\n")
    return _text("".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values))


def _spread(entries: list[Data]) -> list[Data]:
    """Gives each map its own row where entries are lists of maps, such as the lines of each invoice."""
    lists = [entry for entry in entries if isinstance(entry, list)]
    if not any(lists) or not all(isinstance(row, dict) for rows in lists for row in rows):
        return entries
    return [row for entry in entries for row in (entry if isinstance(entry, list) else [entry])]


def _sheet_of(entries: list[Data]) -> Sheet:
    if entries and all(isinstance(entry, list) for entry in entries) and (width := max(map(len, entries))):
        header, *rows = ([*entry, *[None] * (width - len(entry))] for entry in entries)
        return Sheet(list(map(as_text, header)), rows)
    records = [{} if entry is None or isinstance(entry, _Gap) else as_columns(entry, "output") for entry in entries]
    taken = {name: None for record in records for name in record}
    if not any(isinstance(entry, _Gap) for entry in entries):
        return Sheet.of(records, last=["output"] if entries and not taken else [])
    status, error, item = (free_name(name, taken) for name in ("status", "error", "item"))
    for record, entry in zip(records, entries, strict=True):
        if isinstance(entry, _Gap):
            # Where the other rows repeat their item's fields, this one does too.
            fits = isinstance(entry.item, dict) and entry.item.keys() <= taken.keys()
            record |= entry.item if fits else {entry.name if entry.name in taken else item: entry.item}
            record |= {status: entry.outcome.status, error: entry.outcome.error}
        else:
            record[status] = "skipped" if entry is None else "done"
    named = [item] if any(item in record for record in records) else []
    return Sheet.of(records, last=[status, error, *named])


def _as_record(entry: Data) -> Data:
    """Reads an item's text as data if it is a JSON object, as a command may print one."""
    if isinstance(entry, str) and entry.startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(entry)
    return entry


def _are_csv_lines(entries: list[Data]) -> bool:
    """Says whether each item has written its own line of CSV, such as `7,Ann,paid`."""
    if not all(isinstance(entry, str) and entry[:1] != "{" and not _PROSE.search(entry) for entry in entries):
        return False
    try:
        rows = list(csv.reader(entries, strict=True))
    except csv.Error:
        return False
    is_even = len({len(row) for row in rows}) == 1 and len(rows[0]) > 1
    return is_even and not any(looks_like_formula(cell) for row in rows for cell in row)


def _text(text: str) -> Content:
    return Content(text.encode(errors="replace"), text)
