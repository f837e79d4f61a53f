"""Finds the row that names a table's columns, under whatever title stands above it."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from flowdeck.engine.steps.table_cells import Cells, count_filled, looks_like_data, looks_like_names, plain_name

_MOST_ROWS_ABOVE = 20
_ROWS_COMPARED = 50


class Row(NamedTuple):
    """A row that is not blank. Its cells are text, with no spaces around them."""

    # Its line in a file, or its number in a sheet.
    number: int
    cells: list[str]
    after_blank: bool = False


@dataclass(frozen=True)
class Header:
    row: Row
    # How many rows stand above it.
    index: int
    # How many of the columns that the flow reads it names.
    wanted: int
    looks_like_names: bool
    looks_like_data: bool
    # Whether the rows above it are plainly no part of the table.
    sure: bool = True

    @property
    def names(self) -> list[str]:
        names = list(self.row.cells)
        while not names[-1]:
            names.pop()
        return names


def find_header(rows: Sequence[Row], wanted: Set[str]) -> Header:
    """`rows` are the table's first, and `wanted` the plain names of the columns that the flow reads.

    The header is the first row, unless there is a reason to take that for a title.
    """
    first = _header_at(rows, 0, wanted)
    if first.wanted:
        return first
    later = list(range(1, min(len(rows), _MOST_ROWS_ABOVE + 1)))
    for index in later:
        if _count_wanted(rows[index].cells, wanted) and _names_the_columns(rows, index):
            return _header_at(rows, index, wanted)
    if _names_the_columns(rows, 0):
        # Details such as `Exported,today` may seem to, until a wider row starts the table afresh.
        later = [index for index in later if rows[index].after_blank and any(rows[index].cells[len(first.names) :])]
    index = next((index for index in later if _names_the_columns(rows, index)), 0)
    return _under_a_title(rows, index, wanted) or first


def _under_a_title(rows: Sequence[Row], index: int, wanted: Set[str]) -> Header | None:
    """A header that lacks a name, or a row with a stray separator, must not make a title of the rows above."""
    found = _header_at(rows, index, wanted)
    above = [row.cells for row in rows[:index]]
    if not above or found.looks_like_data or looks_like_names(above[0], []):
        return None
    titles = all(count_filled(cells) == 1 or cells[0].startswith("#") for cells in above)
    if not found.looks_like_names and (not titles or index + 1 == len(rows)):
        return None
    # A spreadsheet saves a title with as many cells as the table has.
    set_apart = found.row.after_blank or (titles and len(above[0]) == len(found.row.cells))
    signs = [titles, set_apart, found.looks_like_names]
    return _header_at(rows, index, wanted, sure=signs.count(True) >= 2)


def _header_at(rows: Sequence[Row], index: int, wanted: Set[str], *, sure: bool = True) -> Header:
    cells, below = rows[index].cells, _below(rows, index)
    named = _count_wanted(cells, wanted)
    is_data = not named and looks_like_data(cells, below)
    return Header(rows[index], index, named, looks_like_names(cells, below), is_data, sure)


def _below(rows: Sequence[Row], index: int) -> list[Cells]:
    return [row.cells for row in rows[index + 1 : index + 1 + _ROWS_COMPARED]]


def _count_wanted(cells: Cells, wanted: Set[str]) -> int:
    return len(wanted & {plain_name(cell[:200]) for cell in cells})


def _names_the_columns(rows: Sequence[Row], index: int) -> bool:
    """Whether most rows below it have values only where it has names. The first column may be an unnamed index."""
    named = {0} | {column for column, cell in enumerate(rows[index].cells) if cell}
    below = _below(rows, index)
    fitting = [cells for cells in below if all(column in named for column, cell in enumerate(cells) if cell)]
    return len(fitting) * 2 > len(below) or not below
