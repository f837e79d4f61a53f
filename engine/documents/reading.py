"""Reads a file of any kind into text and pictures."""

import csv
import io

from flowdeck.engine.documents.content import Document
from flowdeck.engine.documents.files import DocumentError, kind_of


def read_document(data: bytes, name: str, *, pictures: bool = True) -> Document:
    """Raises DocumentError. Without `pictures`, nothing is drawn or decoded but the text."""
    match kind := kind_of(data, name):
        case "pdf" | "word":
            from flowdeck.engine.documents.reader_process import read_apart

            return read_apart(data, name, kind, pictures=pictures)
        case "workbook":
            return _read_workbook(data, name)
        case "image":
            from flowdeck.engine.documents.images import read_image

            return Document(pictures=read_image(data, name) if pictures else [])
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise DocumentError(f"{name} is no PDF, Word or Excel file, image or UTF-8 text. Save it as one of those.")
    if not text.strip():
        raise DocumentError(f"{name} is empty: it has no text.")
    return Document(text.replace("\r\n", "\n"))


def _read_workbook(data: bytes, name: str) -> Document:
    """Gives each sheet that is shown as CSV."""
    from flowdeck.engine.documents.workbooks import NO_RESULT, Workbook

    book, text, document = Workbook(data, name), io.StringIO(), Document()
    for sheet in map(book.sheet, book.visible):
        if sheet.rows:
            text.write(f"\n[Sheet {sheet.name}]\n")
            csv.writer(text, lineterminator="\n").writerows(sheet.rows.values())
        if sheet.uncalculated:
            document.warnings.append(
                f"{name}, sheet {sheet.name!r}: formulas with no saved result, such as in {sheet.uncalculated[0]}, "
                f"read {NO_RESULT}. Open the workbook in a spreadsheet program, recalculate it and save it."
            )
    document.text = text.getvalue().strip()
    if not document.text:
        raise DocumentError(f"{name} is empty: no cell has a value.")
    return document
