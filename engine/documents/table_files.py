"""Writes rows as CSV or as a workbook. Text in a cell never becomes a formula."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.base.errors import UsageError

# Excel's own limits.
MOST_ROWS, MOST_COLUMNS, MOST_CELL_CHARACTERS = 1_048_576, 16_384, 32_767
_MOST_EXACT_NUMBER = 10**15
_CUT_MARK = "… [cut]"
_COLUMN_WIDTHS = (8, 60)
_STARTS_A_FORMULA = re.compile(r"[\s\x00]*[=+\-@＝＋－＠]|[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)*")
# What XML cannot hold, and an underscore that would be read as the start of such a character's escape.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_NO_DATE = datetime(2000, 1, 1)


@dataclass(frozen=True)
class Sheet:
    columns: list[str]
    rows: list[list[Data]]

    @classmethod
    def of(cls, records: Iterable[Mapping[str, Data]], last: Iterable[str] = ()) -> "Sheet":
        """Has a column for each key, in the order first seen, and then those in `last`."""
        records, last = list(records), list(last)
        columns = [*dict.fromkeys(key for record in records for key in record if key not in last), *last]
        return cls(columns, [[record.get(column) for column in columns] for record in records])

    def workbook_warning(self) -> str | None:
        """Says which cells a workbook cannot hold whole."""
        cut = [
            f"{column!r} in row {number}"
            for number, row in enumerate(self.rows, 2)
            for column, value in zip(self.columns, row, strict=True)
            if _workbook_text(value) != _escaped(as_text(value))
        ]
        if not cut:
            return None
        others = f" and {len(cut) - 1} more" if len(cut) > 1 else ""
        limit = f"a workbook's cell holds {MOST_CELL_CHARACTERS:,} characters"
        return f"{limit}, so the text is cut under {cut[0]}{others}. For all of it, write CSV"


def looks_like_formula(text: str) -> bool:
    return bool(_STARTS_A_FORMULA.match(text)) and not _NEGATIVE_NUMBER.fullmatch(text)


def csv_text(sheet: Sheet) -> str:
    text = io.StringIO()
    if sheet.columns:
        csv.writer(text).writerows(map(_csv_cell, row) for row in (sheet.columns, *sheet.rows))
    return text.getvalue()


def csv_bytes(sheet: Sheet) -> bytes:
    """Excel reads UTF-8 only after a byte order mark, which plain ASCII does not need."""
    text = csv_text(sheet)
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", errors="replace")


def workbook_bytes(sheet: Sheet) -> bytes:
    """The same rows always give the same bytes, so that a rerun can tell that the file is as it was."""
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.writer.excel import ExcelWriter

    if len(sheet.rows) >= MOST_ROWS or len(sheet.columns) > MOST_COLUMNS:
        raise UsageError(f"a workbook holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns. Write CSV instead.")
    book = Workbook()
    book.properties.creator, book.properties.created, book.properties.modified = "Flowdeck", _NO_DATE, _NO_DATE
    page, bold, wrapped = book.worksheets[0], Font(bold=True), Alignment(vertical="top", wrap_text=True)
    narrowest, widest = _COLUMN_WIDTHS
    for place, values in enumerate(zip(sheet.columns, *sheet.rows, strict=True), 1):
        for number, value in enumerate(values, 1):
            cell = page.cell(number, place)
            cell.alignment = wrapped
            if isinstance(value, int | float) and abs(value) < _MOST_EXACT_NUMBER:
                cell.value = value
            elif text := _workbook_text(value):
                # The library takes "=1+1" for a formula and "#N/A" for an error.
                cell.value, cell.data_type = text, "s"
                cell.quotePrefix = looks_like_formula(text)
        page.cell(1, place).font = bold
        longest = max(len(as_text(value)) for value in values)
        page.column_dimensions[get_column_letter(place)].width = min(max(narrowest, longest + 4), widest)
    if sheet.columns:
        page.freeze_panes, page.auto_filter.ref = "A2", page.dimensions
    dated = io.BytesIO()
    ExcelWriter(book, zipfile.ZipFile(dated, "w")).save()
    return _without_dates(dated)


def _without_dates(archive: io.BytesIO) -> bytes:
    undated = io.BytesIO()
    with zipfile.ZipFile(archive) as source, zipfile.ZipFile(undated, "w") as target:
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
    return undated.getvalue()


def _csv_cell(value: Data) -> str:
    text = as_text(value)
    return f"'{text}" if isinstance(value, str) and looks_like_formula(text) else text


def _escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text.replace("\r\n", "\n"))


def _workbook_text(value: Data) -> str:
    text = _escaped(as_text(value))
    return text if len(text) <= MOST_CELL_CHARACTERS else text[: MOST_CELL_CHARACTERS - len(_CUT_MARK)] + _CUT_MARK
