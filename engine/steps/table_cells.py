"""Judges by the look of its cells whether a row of a table holds column names, data or totals."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

Cells = Sequence[str]

_NUMBER = re.compile(r"(?=[a-f-]*\d)[\da-f-]{8,36}|-?\d[\d.,]*")
_ADDRESS = re.compile(r"(https?://|[^\s@]+@)\S+")
_YEAR = re.compile(r"(19|20)\d\d(-\d\d){0,2}")
_LETTER = re.compile(r"[^\W\d_]")
_TOTAL = re.compile(
    r"\W*((grand |sub-? ?)?total[se]?|totaal|sum(me|ma)?|gesamt(summe)?|итого|всего|合计|总计|合計|總計|합계)\b",
    re.IGNORECASE,
)
_USUAL_NAMES = """id name title subject description message body text content comment note notes topic question answer
    prompt input email url date status category priority customer company city country amount price"""
_USUAL = frozenset(_USUAL_NAMES.split())
_LONGEST_CODE = 80


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Gives one spelling for `First name`, `FIRST_NAME` and `first-name`."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def count_filled(cells: Cells) -> int:
    return len(cells) - cells.count("")


def pattern_of(cell: str) -> str:
    """Gives what numbers, dates, codes or addresses of one kind share: `T9` for `T101`. Plain words give nothing."""
    if len(cell) > _LONGEST_CODE:
        return ""
    if _ADDRESS.fullmatch(cell):
        return "@"
    masked, numbers = _NUMBER.subn("9", cell)
    return masked if numbers else ""


def column_patterns(rows: Sequence[Cells]) -> dict[int, str]:
    """Gives, by column, the pattern that most of its values have."""
    patterns = {}
    for column in range(max(map(len, rows), default=0)):
        values = _values(rows, column)
        for pattern, times in Counter(map(pattern_of, values)).most_common(1):
            if pattern and times * 2 > len(values):
                patterns[column] = pattern
    return patterns


def compare(cells: Cells, patterns: dict[int, str]) -> tuple[int, int]:
    """Counts the cells that have their column's pattern, and those that hold something else."""
    alike = [pattern_of(cell) == patterns[at] for at, cell in enumerate(cells) if cell and at in patterns]
    return alike.count(True), alike.count(False)


def looks_like_names(cells: Cells, below: Sequence[Cells]) -> bool:
    alike, unlike = compare(_without_periods(cells), column_patterns(below))
    return unlike > alike or (not alike and _has_usual_name(cells))


def looks_like_data(cells: Cells, below: Sequence[Cells]) -> bool:
    alike, unlike = compare(_without_periods(cells), column_patterns(below))
    if alike or unlike:
        return alike >= unlike
    if _has_usual_name(cells):
        return False
    others = [row for row in below if row != cells]
    return any(_is_like(cell, _values(others, column)) for column, cell in enumerate(cells) if cell)


def looks_like_totals(cells: Cells, *, is_last: bool = False) -> bool:
    """`Total` is one whatever stands beside it, and `Total tickets` only at the end, with just numbers."""
    first = cells[0] or next(filter(None, cells))
    if not (word := _TOTAL.match(first)):
        return False
    if not _LETTER.search(first, word.end()):
        return True
    return is_last and any(map(_NUMBER.search, cells)) and sum(bool(_LETTER.search(cell)) for cell in cells) == 1


def _values(rows: Sequence[Cells], column: int) -> list[str]:
    return [row[column] for row in rows if column < len(row) and row[column]]


def _has_usual_name(cells: Cells) -> bool:
    return any(plain_name(cell) in _USUAL for cell in cells if len(cell) <= _LONGEST_CODE)


def _without_periods(cells: Cells) -> Cells:
    """A run of years or months after the first column is a usual way to name columns."""
    periods = [cell for cell in cells[1:] if _YEAR.fullmatch(cell)]
    if len(periods) < 2 or len(periods) < count_filled(cells) - 2:
        return cells
    return [cell if cell not in periods else "" for cell in cells]


def _is_like(cell: str, values: list[str]) -> bool:
    """Whether it comes again in its column, or is a statement above others. A survey names columns by questions."""
    if cell in values:
        return True
    sentences = [value for value in values if value.count(" ") >= 2]
    is_statement = cell.count(" ") >= 2 and not cell.endswith("?") and not cell.islower()
    return is_statement and len(sentences) * 2 >= len(values) > 0
