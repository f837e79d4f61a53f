"""Reads a data file of any kind into rows: CSV, a workbook, JSON or JSON lines."""

from collections.abc import Set
from pathlib import Path

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_ITEM_FILE_BYTES
from flowdeck.engine.base.text_files import read_text
from flowdeck.engine.documents.files import holds_document
from flowdeck.engine.steps.item_files import parse_csv
from flowdeck.engine.steps.json_items import parse_json_items
from flowdeck.engine.steps.tables import Table

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def read_rows(
    path: Path, *, sheet: str = "", encoding: str = "", wanted: Set[str] = frozenset()
) -> tuple[list[dict[str, Data]], list[str]]:
    """Gives the rows by column, and the warnings about them. The suffix says which kind of file it is.

    `wanted` holds the plain names of columns that are known to be there, which helps to find the header.
    Raises UsageError.
    """
    if path.suffix.lower() not in JSON_SUFFIXES:
        table, _ = read_table_file(path, sheet, encoding, wanted)
        return table.items(), table.warnings
    rows, warnings = parse_json_items(read_item_text(path, encoding), str(path))
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise UsageError(f"{path}: item {number} is no JSON object. Give each row its columns by name.")
    return rows, warnings


def read_table_file(path: Path, sheet: str, encoding: str, wanted: Set[str]) -> tuple[Table, str]:
    """Gives the table of a workbook or a CSV file, and the text of the latter."""
    if holds_document(path):
        from flowdeck.engine.steps.workbook_tables import read_workbook

        return read_workbook(path, sheet, wanted), ""
    text = read_item_text(path, encoding)
    table = parse_csv(text, str(path), wanted)
    if sheet:
        table.warnings.append(f"{path} is a CSV file, so `sheet` has no effect. Remove it, or name an .xlsx file.")
    return table, text


def read_item_text(path: Path, encoding: str) -> str:
    return read_text(path, most_bytes=MAX_ITEM_FILE_BYTES, encoding=encoding)
