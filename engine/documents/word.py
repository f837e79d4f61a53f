"""Reads a Word file as Markdown, with its tables, notes, headers and footers."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import mammoth
import msgspec
from markdownify import markdownify

from flowdeck.engine.base.limits import MAX_DOCUMENT_IMAGES
from flowdeck.engine.documents.content import Document
from flowdeck.engine.documents.files import DocumentError, damaged, is_image
from flowdeck.engine.documents.images import read_image

_MARGIN_PART = re.compile(r"word/(header|footer)\d*\.xml")
_PICTURE_MARK = re.compile(r"!\[[^\]]*\]\(picture:(\d+)\)")
# With less text than this, the pictures are what the file is about.
_FEW_CHARS = 100


def read_word(data: bytes, name: str, *, pictures: bool) -> Document:
    images: list[bytes] = []

    def keep(image: Any) -> dict[str, str]:
        with image.open() as file:
            images.append(file.read())
        return {"src": f"picture:{len(images)}", "alt": ""}

    try:
        html = mammoth.convert_to_html(io.BytesIO(data), convert_image=mammoth.images.img_element(keep)).value
        body = markdownify(
            html,
            heading_style="ATX",
            escape_underscores=False,
            escape_asterisks=False,
            table_infer_header=True,
            keep_inline_images_in=["p", "td", "th"],
        ).strip()
        text = "\n\n".join(filter(None, (body, *dict.fromkeys(_margins(data)))))
    except MemoryError:
        raise
    except Exception as error:  # mammoth has no error of its own for a malformed part.
        raise damaged(name, error) from None
    if not text:
        raise DocumentError(f"{name} has no text and no picture.")
    document = Document(_PICTURE_MARK.sub(r"[Picture \1]", text))
    if pictures:
        _add_pictures(document, images, name, optional=len(_PICTURE_MARK.sub("", text).strip()) >= _FEW_CHARS)
    return document


def _add_pictures(document: Document, images: list[bytes], name: str, *, optional: bool) -> None:
    left_out = []
    for number, image in enumerate(images, 1):
        if is_image(image) and len(document.pictures) < MAX_DOCUMENT_IMAGES:
            picture = read_image(image, f"{name}, picture {number}")[0]
            document.pictures.append(msgspec.structs.replace(picture, optional=optional))
        else:
            left_out.append(number)
    if left_out:
        cause = f"is left out: it is a drawing, or past the limit of {MAX_DOCUMENT_IMAGES}"
        document.warnings.append(f"{name}, picture {left_out[0]} {cause}. To send all that it shows, save it as PDF.")


def _margins(data: bytes) -> Iterator[str]:
    """mammoth passes over headers and footers, where a letter often has its sender and its number."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for part in filter(None, map(_MARGIN_PART.fullmatch, sorted(archive.namelist(), reverse=True))):
            paragraphs = ElementTree.fromstring(archive.read(part[0])).iterfind(".//{*}p")
            lines = ("".join(map(_text_in, paragraph.iterfind(".//{*}r/*"))).strip() for paragraph in paragraphs)
            if text := "\n".join(dict.fromkeys(filter(None, lines))):
                yield f"[Page {part[1]}]\n{text}"


def _text_in(element: ElementTree.Element) -> str:
    tag = element.tag.rpartition("}")[2]
    return {"t": element.text or "", "tab": " ", "br": " "}.get(tag, "")
