"""Reads the files that a loop takes its items from. What could be read in two ways is refused."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_ITEM_FILE_BYTES
from flowdeck.engine.base.text_files import read_text

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
# Excel writes and reads this as a file's first line.
_DECLARED = re.compile(r'"?sep=([^\w\s"]|\t)"? *(?=\n)', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
_FIRST_ROW = re.compile(r'^(?=.*[^\s,;|"])(?:"[^"]*"|[^\n])+', re.MULTILINE)


def read_lines(path: Path) -> list[str]:
    lines = (line.strip() for line in read_text(path, most_bytes=MAX_ITEM_FILE_BYTES).split("\n"))
    return list(filter(None, lines))


def read_rows(path: Path) -> list[dict[str, str]]:
    """A map for each row under the header. Blank rows, and the spaces around a cell, are left out."""
    text = read_text(path, most_bytes=MAX_ITEM_FILE_BYTES)
    if declared := _DECLARED.match(text):
        return _table(path, text[declared.end() :], declared[1])
    header = _QUOTED.sub("", first[0]) if (first := _FIRST_ROW.search(text)) else ""
    candidates = sorted((mark for mark in _SEPARATORS if mark in header), key=header.count, reverse=True) or [","]
    readings, faults = {}, []
    for separator in candidates:
        try:
            readings[separator] = _table(path, text, separator)
        except UsageError as fault:
            faults.append(fault)
    if not readings:
        raise faults[0]
    if len(readings) > 1 and any(readings.values()):
        either = " or by ".join(_SEPARATORS[separator] for separator in readings)
        raise UsageError(f"{path} could be split by {either}. Say which in a first line such as sep={candidates[0]}")
    return next(iter(readings.values()))


def _table(path: Path, text: str, separator: str) -> list[dict[str, str]]:
    rows = _rows(path, text, separator)
    header_line, names = next(rows, (1, []))
    if not names:
        raise UsageError(f"{path} is empty. A CSV file starts with a row of column names.")
    while names and not names[-1]:
        names.pop()
    if twice := next((name for name, count in Counter(names).items() if name and count > 1), None):
        raise UsageError(f"{path}, line {header_line}: two columns are named {twice!r}. Rename one of them.")
    table = []
    for line, cells in rows:
        if len(cells) < len(names) or any(cells[len(names) :]):
            raise UsageError(
                f"{path}, line {line}: this row has {len(cells)} cells, and the header on line {header_line} names "
                f"{len(names)}. The header comes first, each row has every cell, and a cell with {separator!r} in it "
                "is in quotes."
            )
        if "" in names and (column := next((at for at, name in enumerate(names, 1) if cells[at - 1] and not name), 0)):
            raise UsageError(f"{path}, line {header_line}: column {column} has values and no name. Give it one.")
        table.append({name: cell for name, cell in zip(names, cells, strict=False) if name})
    return table


def _rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line that it starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    if '" ' in text:
        # The reader passes over spaces before an opening quote, but not those after a closing one.
        mark = re.escape(separator)
        text = re.sub(rf'((?:^|{mark}) *+"(?:[^"]++|"")*+")(?: ++(?={mark}|$))?', r"\1", text, flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        message = 'a quoted cell is not closed, or goes on after its closing quote. Write a quote inside a cell as "".'
        raise UsageError(f"{path}, line {line}: {message}") from None
