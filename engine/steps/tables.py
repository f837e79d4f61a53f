"""Turns rows of cells into a loop's items, whatever kind of file they come from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import count
from flowdeck.engine.steps.table_cells import column_patterns, compare, count_filled, looks_like_totals, plain_name
from flowdeck.engine.steps.table_header import Header, Row, find_header

# How many rows are enough to tell how a table is laid out.
SAMPLE_ROWS = 200


class Record(dict[str, str]):
    """A row by column. `subject` also finds `SUBJECT`, and `first_name` finds `First name`, if only one column fits."""

    __slots__ = ()

    def _column(self, name: object) -> str | None:
        wanted = plain_name(name) if isinstance(name, str) else None
        found = [column for column in self if plain_name(column) == wanted]
        return found[0] if len(found) == 1 else None

    def __missing__(self, name: str) -> str:
        if (column := self._column(name)) is None:
            raise KeyError(name)
        return self[column]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or self._column(name) is not None

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401


@dataclass
class Table:
    columns: list[str]
    # A row may lack its last cells.
    rows: list[list[str]] = field(default_factory=list)
    # What may have been meant in another way, each with its remedy.
    warnings: list[str] = field(default_factory=list)

    def items(self) -> list[dict[str, str]]:
        blank = dict.fromkeys(self.columns, "")
        return [blank | dict(zip(self.columns, cells, strict=False)) for cells in self.rows]


@dataclass(frozen=True)
class Source:
    """How messages speak of where the rows come from."""

    name: str
    # What a row's number counts.
    unit: str = "row"
    # What to do about a row that has too many cells.
    remedy: str = "Give each column a name."

    def at(self, row: Row) -> str:
        return f"{self.name}, {self.unit} {row.number}"


def read_table(rows: Iterable[Row], source: Source, wanted: Set[str] = frozenset()) -> Table:
    """`wanted` holds the plain names of the columns that the flow reads. Raises UsageError."""
    rest = iter(rows)
    sample = list(islice(rest, SAMPLE_ROWS))
    if not sample:
        raise UsageError(f"{source.name} is empty. A table starts with a row of column names.")
    header = find_header(sample, wanted)
    names, body = header.names, sample[header.index + 1 :]
    if twice := next((name for name, times in Counter(names).items() if name and times > 1), None):
        remedy = "Rename one of them, or add a row of column names if this is not one."
        raise UsageError(f"{source.at(header.row)}: two columns are named {shorten(twice)!r}. {remedy}")
    table = Table([name for name in names if name], warnings=list(_doubts_about(header, body, source)))
    unnamed = [column for column, name in enumerate(names) if not name]
    strays = _Strays(body, len(names))
    for row in chain(body, rest):
        cells = row.cells
        # Exports that were joined end to end have the header again.
        if len(names) > 1 and cells == header.row.cells:
            continue
        if unnamed or len(cells) > len(names):
            _require_names(row, header, unnamed, source)
            cells = [cell for name, cell in zip(names, cells, strict=False) if name]
        strays.look_at(row)
        table.rows.append(cells)
    table.warnings += strays.warnings(source)
    return table


def _require_names(row: Row, header: Header, unnamed: list[int], source: Source) -> None:
    width = len(header.names)
    if any(row.cells[width:]):
        sizes = f"this row has {len(row.cells)} cells, and the header on {source.unit} {header.row.number}"
        raise UsageError(f"{source.at(row)}: {sizes} names {width}. {source.remedy}")
    for column in unnamed:
        cell = row.cells[column] if column < len(row.cells) else ""
        # pandas and R number the rows in a first column with no name.
        if cell and not (column == 0 and cell.isdecimal()):
            raise UsageError(f"{source.at(header.row)}: column {column + 1} has values and no name. Give it one.")


def _doubts_about(header: Header, body: Sequence[Row], source: Source) -> Iterator[str]:
    taken = f"{source.at(header.row)} ({_shown(header.row)}) is taken for the column names"
    if header.looks_like_data:
        yield f"{taken}, so it is no item, but it looks like data. If it is, add a row of column names above it."
    elif not header.sure:
        yield f"{taken}, and what is above it for a title. If it is one, delete it. If not: {source.remedy}"
    elif body and not header.wanted and not header.looks_like_names:
        later = [index for index, row in enumerate(body[:5]) if row.after_blank]
        if later and (other := find_header(body[later[0] :], frozenset())).looks_like_names:
            yield f"{taken}. If they are on {source.unit} {other.row.number}, delete what is above that."


class _Strays:
    """Collects the rows that may be no data: totals, units, a note under the table, or half of a broken row."""

    def __init__(self, sample: Sequence[Row], width: int) -> None:
        self._width = width
        self._patterns = column_patterns([row.cells for row in sample])
        self._usually_full = sum(count_filled(row.cells) < 3 for row in sample) <= 1 < len(sample)
        self._totals: list[Row] = []
        self._odd: list[Row] = []
        self._unsplit: list[Row] = []
        self._last: Row | None = None

    def look_at(self, row: Row) -> None:
        self._last = row
        cells = row.cells
        if looks_like_totals(cells):
            self._totals.append(row)
        elif len(cells) == 1 < self._width and max(map(cells[0].count, ",;\t|")) >= self._width - 1:
            self._unsplit.append(row)
        elif len(cells) < self._width or not cells[0] or (self._width > 1 and count_filled(cells) == 1):
            alike, unlike = compare(cells, self._patterns)
            if unlike and not alike:
                self._odd.append(row)

    def warnings(self, source: Source) -> Iterator[str]:
        last = self._last
        if last and last not in self._totals[-1:] + self._unsplit[-1:]:
            others = [row for row in self._odd if row is not last]
            if looks_like_totals(last.cells, is_last=True):
                self._totals, self._odd = [*self._totals, last], others
            elif self._is_a_note(last):
                self._odd = [*others, last]
        kinds = (
            (self._unsplit, "is all in the first column. Split it as the header is, with no quotes around the whole"),
            (self._totals, "looks like a row of totals, and is taken as an item. If it is one, delete it"),
            (self._odd, "is unlike the other rows, and is taken as an item. Fill it in, or delete it if it is a note"),
        )
        for rows, verdict in kinds:
            if rows:
                more = f" The same goes for {count(len(rows) - 1, 'later row')}." if len(rows) > 1 else ""
                yield f"{source.at(rows[0])} ({_shown(rows[0])}) {verdict}.{more}"

    def _is_a_note(self, row: Row) -> bool:
        alike, _ = compare(row.cells, self._patterns)
        is_alone = self._width > 1 and count_filled(row.cells) == 1 and not alike
        return is_alone and (row.after_blank or self._usually_full)


def _shown(row: Row) -> str:
    return shorten(", ".join(filter(None, row.cells)), 40)
