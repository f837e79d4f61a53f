"""Small documents for tests, and what a request to the model server holds of them."""

import base64
import io
import zipfile
from pathlib import Path

import pypdfium2 as pdfium
from PIL import Image, ImageDraw

SAMPLES = Path(__file__).parents[2] / "flows/samples/invoices"
FIXTURES = Path(__file__).parents[1] / "fixtures/documents"


def image_bytes(size=(40, 30), image_format="PNG", colour="red", **settings):
    image, file = Image.new("RGB", size, colour), io.BytesIO()
    ImageDraw.Draw(image).text((2, 2), "scan", fill="black")
    image.save(file, image_format, **settings)
    return file.getvalue()


def pdf_bytes(*pages):
    """Each page is a sample's name, "scan" or "blank"."""
    pdf, file = pdfium.PdfDocument.new(), io.BytesIO()
    for page in pages:
        if page == "blank":
            pdf.new_page(200, 200)
        else:
            pdf.import_pages(pdfium.PdfDocument(image_bytes((200, 300), "PDF") if page == "scan" else SAMPLES / page))
    pdf.save(file)
    return file.getvalue()


def zip_bytes(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return file.getvalue()


def binaries_in(value):
    """Gives the images and files in a request of any protocol, decoded."""
    if isinstance(value, list):
        return [found for each in value for found in binaries_in(each)]
    if isinstance(value, str):
        return [base64.b64decode(value.partition(",")[2], validate=True)] if value.startswith("data:") else []
    if not isinstance(value, dict):
        return []
    encoded = [value["data"]] if value.get("type") == "base64" else value.get("images", [])
    return [base64.b64decode(each, validate=True) for each in encoded] + binaries_in(list(value.values()))
