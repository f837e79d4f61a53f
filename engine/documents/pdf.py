"""Reads a PDF file page by page. A page whose content is not text is drawn as a picture."""

import re

import pypdfium2 as pdfium
from pypdfium2 import raw

from flowdeck.engine.base.limits import MAX_DOCUMENT_IMAGES, MAX_IMAGE_SIDE, MAX_PDF_PAGES
from flowdeck.engine.documents.content import Document
from flowdeck.engine.documents.files import DocumentError, damaged, encrypted
from flowdeck.engine.documents.images import picture_of, require_few_pixels, too_many_images

# Images that cover this share of a page are more than a logo.
_LARGE_SHARE = 0.15
# A scanner's stamp or a page number is shorter than this.
_FEW_CHARS = 100
# A font that does not say what its shapes mean gives these.
_NO_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")


def read_pdf(data: bytes, name: str, *, pictures: bool) -> Document:
    try:
        pdf = pdfium.PdfDocument(data)
        if len(pdf) > MAX_PDF_PAGES:
            sizes = f"it has {len(pdf):,} pages, and the limit is {MAX_PDF_PAGES:,}"
            raise DocumentError(f"{name} is too long: {sizes}. Split it.")
        pdf.init_forms()
        return _read_pages(pdf, name, pictures)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise encrypted(name) from None
        raise damaged(name, "it cannot be opened as a PDF file") from None


def _read_pages(pdf: pdfium.PdfDocument, name: str, pictures: bool) -> Document:
    document = Document(pages=len(pdf))
    texts, blank, illustrated = [], [], []
    for number in range(1, len(pdf) + 1):
        page = _with_form_values(pdf, number - 1)
        text = _text_of(page)
        is_illustrated = _share_of_images(page) >= _LARGE_SHARE
        if not text and not raw.FPDFPage_CountObjects(page) and not raw.FPDFPage_GetAnnotCount(page):
            blank.append(number)
            texts.append(f"[Page {number} is blank]")
        elif not text or (is_illustrated and len(text) < _FEW_CHARS):
            document.scanned_pages.append(number)
            texts.append(f"[Page {number} is a scan or a picture]\n{text}".strip())
        else:
            illustrated += [number] if is_illustrated else []
            texts.append(f"[Page {number}]\n{text}")
        page.close()
    if len(blank) == len(pdf):
        raise DocumentError(f"{name} has no text and no picture on any page. It is blank or damaged.")
    if blank:
        document.warnings.append(f"{name} shows nothing on {_listed(blank)}. Check it, or take out what is blank.")
    document.text = "\n\n".join(texts)
    if pictures:
        _draw(pdf, document, illustrated, name)
    return document


def _draw(pdf: pdfium.PdfDocument, document: Document, illustrated: list[int], name: str) -> None:
    if (room := MAX_DOCUMENT_IMAGES - len(document.scanned_pages)) < 0:
        raise too_many_images(name)
    if left := illustrated[room:]:
        document.warnings.append(
            f"{name} has too many pictures, so only the text of {_listed(left)} is read. Split it."
        )
    for number in sorted(document.scanned_pages + illustrated[:room]):
        page, label = pdf[number - 1], f"{name}, page {number}"
        for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
            require_few_pixels(image.get_px_size(), label)
        drawn = page.render(scale=(MAX_IMAGE_SIDE - 1) / max(page.get_size())).to_pil()
        if number in document.scanned_pages and drawn.convert("L").getextrema() == (255, 255):
            document.warnings.append(f"{name} shows nothing on page {number}. Check it, or take out what is blank.")
        document.pictures.append(picture_of(drawn, label, optional=number not in document.scanned_pages))
        page.close()


def _with_form_values(pdf: pdfium.PdfDocument, index: int) -> pdfium.PdfPage:
    """What was typed into a form or onto a page is no part of its text until the page is flattened."""
    page = pdf[index]
    if raw.FPDFPage_GetAnnotCount(page) and raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) == raw.FLATTEN_SUCCESS:
        page.close()
        return pdf[index]
    return page


def _text_of(page: pdfium.PdfPage) -> str:
    """Gives nothing for text that would come out garbled."""
    # PDFium puts one of these two where a hyphen broke a word at the end of a line.
    text = re.sub("[\x02\ufffe]", "-", page.get_textpage().get_text_range()).replace("\r\n", "\n").strip()
    cleaned, unknown = _NO_CHARACTER.subn("\ufffd", text)
    return "" if unknown * 5 > len(text) else cleaned


def _share_of_images(page: pdfium.PdfPage) -> float:
    covered = 0.0
    for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]):
        left, bottom, right, top = image.get_bounds()
        covered += (right - left) * (top - bottom)
    width, height = page.get_size()
    return float(covered / max(width * height, 1))


def _listed(pages: list[int]) -> str:
    more = f" and {len(pages) - 5} more" if len(pages) > 5 else ""
    return f"page{'s' if len(pages) > 1 else ''} {', '.join(map(str, pages[:5]))}{more}"
