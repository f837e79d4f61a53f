"""What `read_file` gives for a PDF, Word or Excel file, or an image."""

import re
from collections.abc import Callable
from pathlib import Path

from flowdeck.engine.documents.content import Document, Picture
from flowdeck.engine.documents.files import DocumentError, load
from flowdeck.engine.documents.reading import read_document
from flowdeck.engine.language import prompts
from flowdeck.engine.tools.base import ToolError


def page_of_document(path: Path, name: str, page_of: Callable[[str], str]) -> Document:
    """Gives the part of the text that `page_of` picks, with the pictures that belong in that part."""
    try:
        document = read_document(load(path, name), name)
    except DocumentError as error:
        raise ToolError(str(error)) from None
    if not document.text:
        return Document(prompts.IMAGE, document.pictures)
    text = page_of(document.text)
    return Document(text, [each for each in document.pictures if _is_marked(each, text)], document.warnings)


def _is_marked(picture: Picture, text: str) -> bool:
    """A picture named "a.pdf, page 2" belongs at the mark "[Page 2]"."""
    return bool(re.search(rf"\[{picture.name.rpartition(', ')[2]}\b", text, re.IGNORECASE))
