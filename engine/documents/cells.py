"""Gives the value of a workbook's cell as text."""

import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal

from openpyxl.utils.escape import unescape

# As for a postcode or a phone number: 00000, or 000-0000.
_DIGITS_MASK = re.compile(r"0[0 -]*0")
_LITERALS = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]')


def cell_text(value: object, number_format: str) -> str:
    """Dates are ISO. A number keeps its digits, its leading zeros and its percent sign, and loses any other styling."""
    match value:
        case None:
            return ""
        case bool():
            return "TRUE" if value else "FALSE"
        case int() | float():
            return _number(value, number_format)
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case datetime() | time():
            return value.isoformat(timespec="seconds")
        case date():
            return value.isoformat()
        case timedelta():
            minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
            return f"{'-' if value < timedelta() else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(unescape(str(value))).replace("\r\n", "\n").strip()


def _number(value: float, number_format: str) -> str:
    # A spreadsheet shows 15 digits, so 0.1 + 0.2 is 0.3 there.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    if "%" in _LITERALS.sub("", number_format):
        return f"{(number * 100).normalize():f}%"
    text = f"{number:f}"
    mask = re.sub(r'["\\]', "", number_format.partition(";")[0])
    if not text.isdecimal() or not _DIGITS_MASK.fullmatch(mask) or len(text) > mask.count("0"):
        return text
    digits = iter(text.zfill(mask.count("0")))
    return "".join(next(digits) if mark == "0" else mark for mark in mask)
