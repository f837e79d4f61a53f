"""Reads the sheets of an Excel workbook as rows of text."""

import io
import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from flowdeck.engine.base.limits import MAX_WORKBOOK_CELLS
from flowdeck.engine.documents.cells import cell_text
from flowdeck.engine.documents.files import DocumentError, damaged

NO_RESULT = "#NOT CALCULATED"
# A program that cannot work formulas out stores 0 for each, and asks for this.
_TO_RECALCULATE = re.compile(rb'fullCalcOnLoad="(1|true)"')

# It warns of each feature that it would lose if it saved the file.
warnings.filterwarnings("ignore", module="openpyxl")


@dataclass
class Sheet:
    name: str
    # The rows that are not blank, by their number.
    rows: dict[int, list[str]] = field(default_factory=dict)
    hidden_rows: list[int] = field(default_factory=list)
    # Cells such as D2: those whose formula has no saved result, and those that show an error.
    uncalculated: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """Unlike openpyxl's own rows, this tells of hidden rows, merged cells and formulas in one pass."""

    def parse_cell(self, element: Any) -> dict[str, Any]:
        cell: dict[str, Any] = super().parse_cell(element)
        # A formula of the type `str` may have given empty text.
        cell["is_formula"] = element.find(FORMULA_TAG) is not None and element.get("t") != "str"
        return cell


class Workbook:
    def __init__(self, data: bytes, name: str) -> None:
        self._name, self._cells = name, 0
        with self._reporting():
            reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            reader.read()
            self._is_stale = bool(_TO_RECALCULATE.search(reader.archive.read("xl/workbook.xml")))
        self._book = reader.wb
        self.names: list[str] = [sheet.title for sheet in self._book.worksheets]
        self.visible = [name for name in self.names if self._book[name].sheet_state == "visible"]

    def has_cells(self, name: str) -> bool:
        with self._reporting():
            return any(cell["value"] is not None for _, cells in self._parser(name).parse() for cell in cells)

    def sheet(self, name: str) -> Sheet:
        sheet = Sheet(name)
        with self._reporting():
            parser = self._parser(name)
            for number, cells in parser.parse():
                if row := self._row(sheet, cells):
                    sheet.rows[number] = row
                self._count(max(len(row), len(cells)))
                if parser.row_dimensions.pop(str(number), {}).get("hidden") in ("1", "true") and row:
                    sheet.hidden_rows.append(number)
            if parser.merged_cells:
                self._fill_down(sheet, parser.merged_cells.mergeCell)
        return sheet

    def _parser(self, name: str) -> _Parser:
        book, source = self._book, self._book[name]
        return _Parser(
            source._get_source(), source._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats
        )

    def _row(self, sheet: Sheet, cells: list[dict[str, Any]]) -> list[str]:
        texts, source = {}, self._book[sheet.name]
        for cell in cells:
            value = cell["value"]
            if cell.pop("is_formula") and (value is None or (self._is_stale and value == 0)):
                value = NO_RESULT
                sheet.uncalculated.append(_reference(cell))
            elif cell["data_type"] == "e" and value:
                sheet.errors.append(f"{_reference(cell)} ({value})")
            is_styled = cell["data_type"] == "n" and cell["style_id"]
            if text := cell_text(value, ReadOnlyCell(source, **cell).number_format if is_styled else ""):
                texts[cell["column"]] = text
        return [texts.get(column, "") for column in range(1, max(texts, default=0) + 1)]

    def _fill_down(self, sheet: Sheet, merged: list[Any]) -> None:
        """Gives the value of a cell that is merged down a column to each of its rows."""
        numbers = sorted(sheet.rows)
        for area in merged:
            top, column = sheet.rows.get(area.min_row, []), area.min_col
            if column > len(top):
                continue
            for number in numbers[bisect_right(numbers, area.min_row) : bisect_right(numbers, area.max_row)]:
                row = sheet.rows[number]
                self._count(max(1, column - len(row)))
                row += [""] * (column - len(row))
                row[column - 1] = top[column - 1]

    def _count(self, cells: int) -> None:
        self._cells += cells
        if self._cells > MAX_WORKBOOK_CELLS:
            limit = f"the limit is {MAX_WORKBOOK_CELLS:,} cells"
            raise DocumentError(f"{self._name} is too large: {limit}. Split it, or save it as CSV.")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except DocumentError:
            raise
        except Exception as error:  # openpyxl has no error of its own for a malformed part.
            raise damaged(self._name, error.__cause__ or error) from None


def _reference(cell: dict[str, Any]) -> str:
    return f"{get_column_letter(cell['column'])}{cell['row']}"
