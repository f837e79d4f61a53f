"""Takes a table from one sheet of a workbook."""

from collections.abc import Iterator, Set
from pathlib import Path
from typing import TYPE_CHECKING

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import count
from flowdeck.engine.documents.files import kind_of, load
from flowdeck.engine.steps.table_cells import plain_name
from flowdeck.engine.steps.table_header import Row
from flowdeck.engine.steps.tables import Source, Table, read_table

if TYPE_CHECKING:
    from flowdeck.engine.documents.workbooks import Sheet, Workbook


def read_workbook(path: Path, sheet_name: str, wanted: Set[str]) -> Table:
    """`wanted` holds the plain names of the columns that the flow reads. Raises UsageError."""
    data = load(path, str(path))
    if kind_of(data, str(path)) != "workbook":
        raise UsageError(f"{path} is no table. Name a CSV file or an .xlsx workbook, or give it to a step by `attach`.")
    # Every run imports this package, and openpyxl is slow to load.
    from flowdeck.engine.documents.workbooks import Workbook

    book = Workbook(data, str(path))
    sheet = book.sheet(_named(book, sheet_name, path) if sheet_name else _only_sheet(book, path))
    source = Source(f"{path}, sheet {sheet.name!r}")
    if sheet.uncalculated:
        remedy = "Open the workbook in a spreadsheet program, recalculate it and save it."
        raise UsageError(f"{source.name}: the formula in {_first_of(sheet.uncalculated)} has no saved result. {remedy}")
    table = read_table(_rows(sheet), source, wanted)
    if sheet.errors:
        table.warnings.append(f"{source.name}: the error in {_first_of(sheet.errors)} is read as text. Mend the cell.")
    if hidden := [f"row {number}" for number in sheet.hidden_rows]:
        verdict = "is hidden or filtered out, and is read all the same. Delete it, or show it"
        table.warnings.append(f"{source.name}: {_first_of(hidden)} {verdict}.")
    return table


def _named(book: "Workbook", written: str, path: Path) -> str:
    alike = [name for name in book.names if plain_name(name) == plain_name(written)]
    if written in book.names:
        return written
    if len(alike) == 1:
        return alike[0]
    if written.isdecimal() and 1 <= int(written) <= len(book.visible):
        return book.visible[int(written) - 1]
    raise UsageError(f"{path} has no sheet {written!r}. Its sheets are: {', '.join(book.names)}.")


def _only_sheet(book: "Workbook", path: Path) -> str:
    filled = [name for name in book.visible if book.has_cells(name)]
    if len(filled) > 1:
        raise UsageError(f"{path} has several sheets: {', '.join(filled)}. Say which one with `sheet`.")
    if not filled:
        raise UsageError(f"{path} is empty. A table starts with a row of column names.")
    return filled[0]


def _rows(sheet: "Sheet") -> Iterator[Row]:
    """Leaves out the blank columns that many people keep as a margin."""
    starts = (next(column for column, cell in enumerate(cells) if cell) for cells in sheet.rows.values())
    margin = min(starts, default=0)
    width = max(map(len, sheet.rows.values()), default=0)
    for number, cells in sheet.rows.items():
        # As in a CSV file that the spreadsheet would save, a narrow table's rows are all of one length.
        padding = [""] * (min(width, 100) - len(cells))
        yield Row(number, cells[margin:] + padding, number > 1 and number - 1 not in sheet.rows)


def _first_of(places: list[str]) -> str:
    return places[0] + (f" (and {count(len(places) - 1, 'other')})" if len(places) > 1 else "")
