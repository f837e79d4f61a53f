"""Whether an output is what a cell expects."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal

from flowdeck.engine.agents.structured import InvalidOutputError, conform
from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.base.schemas import parse_json

_WORDS = {"true": True, "yes": True, "false": False, "no": False}
_DIGITS = {"1": True, "0": False}
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?")
# `1,234` could be either of these, and is neither.
_GROUPED = re.compile(r"[+-]?\d{1,3}((,\d{3})+\.\d+|(,\d{3}){2,})")
_DECIMAL_COMMA = re.compile(r"[+-]?(\d{1,3}(\.\d{3})+,\d+|0,\d+|\d+,(?!\d{3}$)\d+)")
_SPACED = re.compile(r"[+-]?\d{1,3}([ '’]\d{3})+([.,]\d+)?")
_SIGNS = str.maketrans("−－．，", "--.,")
_SPACES = str.maketrans(dict.fromkeys("\u00a0\u2009\u202f", " "))
# What a spreadsheet program, or pandas, leaves in a cell that has no value.
_NO_VALUE = re.compile(r"#(N/A|REF!|DIV/0!|VALUE!|NAME\?|NUM!|NULL!)|NaN")
# A postcode or an id, whose zeros count.
_CODE = re.compile(r"0\d+")


class CannotCompareError(Exception):
    """The row is an error, since to call it wrong would hide a fault of the eval's own."""


def is_blank(cell: Data) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def has_no_answer(cell: Data) -> bool:
    return is_blank(cell) or (isinstance(cell, str) and bool(_NO_VALUE.fullmatch(cell.strip())))


def field_of(output: Data, path: str) -> Data:
    """Gives the value at a path such as `customer.name` or `lines.0`. Text is searched for JSON first."""
    value = output
    if isinstance(value, str):
        try:
            value = conform(value, {"type": ["object", "array"]}, from_model=False)
        except InvalidOutputError:
            raise CannotCompareError(f"the output is text, so it has no field {path!r}") from None
    if isinstance(value, dict) and path in value:
        return value[path]
    for name in path.split("."):
        fields = {str(place): item for place, item in enumerate(value)} if isinstance(value, list) else value
        if not isinstance(fields, dict) or name not in fields:
            others = f". It has: {shorten(', '.join(fields), 200)}" if isinstance(fields, dict) and fields else ""
            raise CannotCompareError(f"the output has no field {path!r}{others}")
        value = fields[name]
    return value


def matches(output: Data, expected: Data) -> bool:
    """Raises CannotCompareError where the cell cannot be read as the kind of value that the output is."""
    if _same(output, expected):
        return True
    cell = shorten(as_text(expected), 40)
    if isinstance(output, dict) and not isinstance(_structure(expected), dict):
        fields = shorten(", ".join(output), 200)
        raise CannotCompareError(f"the output has fields, and {cell!r} is one value. Give --field one of: {fields}")
    if isinstance(output, list) and not isinstance(_structure(expected), list):
        raise CannotCompareError(f'the output is a list, and {cell!r} is not. Write it as JSON, such as ["a", "b"]')
    if isinstance(output, bool):
        if _plain(expected) not in _WORDS | _DIGITS:
            raise CannotCompareError(f"the output is true or false, and {cell!r} is neither. Write true or false")
    elif isinstance(output, int | float) and _number(expected) is None and re.search(r"\d", as_text(expected)):
        raise CannotCompareError(f"the output is a number, and {cell!r} is not plainly one. Write it as 1234.5")
    return False


def _same(output: Data, expected: Data) -> bool:
    one, other = _structure(output), _structure(expected)
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    texts = _plain(output), _plain(expected)
    if texts[0] == texts[1]:
        return True
    truths = _WORDS | _DIGITS if isinstance(output, bool) or isinstance(expected, bool) else _WORDS
    if all(text in truths for text in texts):
        return truths[texts[0]] == truths[texts[1]]
    if isinstance(output, str) and isinstance(expected, str) and any(map(_CODE.fullmatch, texts)):
        return False
    number = _number(output)
    return number is not None and number == _number(expected)


def _plain(value: Data) -> str:
    text = "null" if value is None else as_text(value)
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").translate(_SPACES).strip().casefold())


def _structure(value: Data) -> Data:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError):
            return parse_json(value)
    return value


def _number(value: Data) -> Decimal | None:
    text = _plain(value).translate(_SIGNS)
    if _SPACED.fullmatch(text):
        text = re.sub("[ '’]", "", text).replace(",", ".")
    elif _GROUPED.fullmatch(text):
        text = text.replace(",", "")
    elif _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(".", "").replace(",", ".")
    return Decimal(text) if _PLAIN.fullmatch(text) else None
