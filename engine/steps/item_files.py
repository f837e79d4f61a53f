"""Reads the files that a loop takes its items from. What could be read in two ways is refused or flagged."""

import csv
import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import islice

from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.steps.table_cells import plain_name
from flowdeck.engine.steps.table_header import Header, Row, find_header
from flowdeck.engine.steps.tables import SAMPLE_ROWS, Source, Table, read_table

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
# Excel writes and reads this as a file's first line.
_DECLARED = re.compile(r'"?sep=([^\w\s"]|\t)"? *(?=\n)', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
_FIRST_ROW = re.compile(r'^(?=.*[^\s,;|"])(?:"[^"]*"|[^\n])+', re.MULTILINE)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
# An amount with a decimal comma, such as `-1.234,50 €`, or a line with no comma.
_ONE_VALUE = re.compile(r"[^\w,]*\d[\d. ]*,\d+[^\d,]*|[^,]*")
# Such as `Müller, Hans`.
_ONE_NAME = re.compile(r"[^,]+, [^,\d]+")
_CHARS_SAMPLED = 20_000


def parse_lines(text: str, name: str) -> tuple[list[str], list[str]]:
    """Gives each line that is not blank, trimmed, and the warnings about them."""
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    if len(lines) > 1 and lines[0].startswith("```") and lines[-1] == "```":
        return lines, [f"{name} starts and ends with a code fence, and those lines are taken as items. Delete them."]
    return lines, []


def parse_csv(text: str, name: str, wanted: Set[str] = frozenset()) -> Table:
    """`wanted` holds the plain names of the columns that the flow reads. Raises UsageError."""
    if declared := _DECLARED.match(text):
        return _read_split_by(declared[1], text[declared.end() :], name, wanted)
    separator = _find_separator(text, name, wanted)
    table = _read_split_by(separator, text, name, wanted)
    lines = [line.strip() for line in text[:_CHARS_SAMPLED].split("\n")]
    header = ", ".join(table.columns)
    if separator != "," or len(table.columns) < 2 or header not in lines:
        return table
    # The header's commas have a space after them, as in prose: `Amount, EUR` or `Surname, Name;Town`.
    other = next((mark for mark in ";\t|" if mark in header), "")
    is_read_split = bool(wanted & set(map(plain_name, table.columns)))
    if not is_read_split and (other or plain_name(header) in wanted):
        return _read_split_by(other or ";", text, name, wanted)
    rows = lines[lines.index(header) + 1 :]
    if other or (table.rows and not is_read_split and _may_be_one_column(rows, len(table.columns))):
        mark = other or ";"
        whole = shorten(next(part for part in header.split(mark) if "," in part), 60)
        table.warnings.append(
            f"{name} is read as {len(table.columns)} columns, but `{whole}` may be the name of one. "
            f"If it is, add the first line sep={mark} and if not, sep=,"
        )
    return table


def _read_split_by(separator: str, text: str, name: str, wanted: Set[str]) -> Table:
    remedy = f"Put quotes around a cell with {separator!r} in it, and give each column a name."
    return read_table(_rows(text, name, separator), Source(name, "line", remedy), wanted)


def _may_be_one_column(lines: list[str], columns: int) -> bool:
    """Says whether no row plainly has several cells."""
    rows = (_QUOTED.sub("", line)[:200] for line in lines)
    return all(_ONE_VALUE.fullmatch(row) or (columns == 2 and _ONE_NAME.fullmatch(row)) for row in rows)


@dataclass(frozen=True)
class _Reading:
    """The start of a file, as one separator splits it."""

    separator: str
    header: Header
    # Whether each row has just the cells that the header names.
    even: bool

    @property
    def merit(self) -> tuple[int, ...]:
        header = self.header
        if self.even and header.index == 0 and len(header.names) > 1:
            return (1,)
        return (0, header.wanted, header.looks_like_names, header.sure, self.even)


def _find_separator(text: str, name: str, wanted: Set[str]) -> str:
    """Raises UsageError where several fit equally well."""
    first_row = _first_row(text)
    likeliest = max(_SEPARATORS, key=first_row.count)
    in_use = {likeliest, *first_row, *_QUOTED.sub("", text[:_CHARS_SAMPLED])}
    candidates = [mark for mark in _SEPARATORS if mark in in_use]
    if len(candidates) == 1:
        return likeliest
    readings = filter(None, (_try_reading(text, name, mark, wanted) for mark in candidates))
    best = _best_separators(_plausible(readings, likeliest, first_row))
    if len(best) > 1 and "\n" in text.strip():
        either = " or by ".join(_SEPARATORS[separator] for separator in best)
        raise UsageError(f"{name} could be split by {either}. Say which in a first line such as sep={best[0]}")
    return best[0] if best else likeliest


def _first_row(text: str) -> str:
    """Leaves out its quoted cells."""
    found = _FIRST_ROW.search(text)
    return _QUOTED.sub("", found[0]) if found else ""


def _plausible(readings: Iterable[_Reading], likeliest: str, first_row: str) -> list[_Reading]:
    # A separator that the first row lacks can only be that of a table under a title.
    expected = {likeliest, *first_row}
    kept = [reading for reading in readings if reading.separator in expected or _is_under_a_title(reading.header)]
    if any(reading.separator == likeliest for reading in kept):
        return kept
    # The likeliest one has a fault, which is to be reported unless another separator plainly fits.
    return [reading for reading in kept if reading.even]


def _best_separators(readings: list[_Reading]) -> list[str]:
    most = max((reading.merit for reading in readings), default=())
    return [reading.separator for reading in readings if reading.merit == most]


def _is_under_a_title(header: Header) -> bool:
    return header.index > 0 and header.sure and len(header.names) > 1


def _try_reading(text: str, name: str, separator: str, wanted: Set[str]) -> _Reading | None:
    try:
        rows = list(islice(_rows(text, name, separator), SAMPLE_ROWS))
    except UsageError:
        return None
    if not rows:
        return None
    header = find_header(rows, wanted)
    width = len(header.names)
    even = all(len(row.cells) >= width and not any(row.cells[width:]) for row in rows[header.index :])
    return _Reading(separator, header, even)


def _rows(text: str, name: str, separator: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    if '" ' in text:
        # The reader passes over spaces before an opening quote, but not those after a closing one.
        mark = re.escape(separator)
        text = re.sub(rf'((?:^|{mark}) *+"(?:[^"]++|"")*+")(?: ++(?={mark}|$))?', r"\1", text, flags=re.MULTILINE)
    # StringIO would hold a second copy of the text, at four bytes a character.
    lines = (line[0] for line in _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line, after_blank = 1, False
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield Row(line, cells, after_blank)
            line, after_blank = reader.line_num + 1, not any(cells)
    except csv.Error:
        message = 'a quoted cell is not closed, or goes on after its closing quote. Write a quote inside a cell as "".'
        raise UsageError(f"{name}, line {line}: {message}") from None
