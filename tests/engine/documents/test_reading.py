import io

import pytest
from PIL import Image

from flowdeck.engine.documents import files
from flowdeck.engine.documents.files import DocumentError
from flowdeck.engine.documents.pdf import read_pdf
from flowdeck.engine.documents.reading import read_document
from tests.support.documents import FIXTURES, SAMPLES, image_bytes, pdf_bytes, zip_bytes


def vast_png():
    Image.new("1", (9000, 9000)).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.pdf", lambda: (SAMPLES / "alder-paper.pdf").read_bytes()[:900], "is damaged"),
        ("a.docx", lambda: (SAMPLES / "mueller-cleaning.docx").read_bytes()[:900], "is damaged"),
        ("a.xlsx", lambda: zip_bytes({"xl/workbook.xml": "<"}), "is damaged"),
        ("a.docx", lambda: b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
        ("a.xls", lambda: b"\xd0\xcf\x11\xe0", r"Save it as \.xlsx"),
        ("a.png", vast_png, "9,000 by 9,000 pixels"),
        ("a.png", bytes, "is empty"),
        ("a.mp3", lambda: b"ID3\xff\0", "is no PDF, Word or Excel file"),
    ],
)
def test_a_refusal_names_the_file_and_the_cause(name, make, cause):
    with pytest.raises(DocumentError, match=f"^{name} .*{cause}|^{name} {cause}"):
        read_document(make(), name)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        ((FIXTURES / "encrypted.pdf").read_bytes, "is encrypted"),
        (lambda: pdf_bytes("blank"), "no text and no picture"),
        (lambda: pdf_bytes(*["blank"] * 1001), "1,001 pages"),
        (lambda: pdf_bytes(*["scan"] * 51), "too many scanned pages"),
    ],
)
def test_a_pdf_file_that_cannot_be_sent_says_why(make, cause):
    with pytest.raises(DocumentError, match=cause):
        read_pdf(make(), "a.pdf", pictures=True)


def test_an_archive_is_measured_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(files, "MAX_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(DocumentError, match="it unpacks to 2 MB"):
        read_document(zip_bytes({"word/document.xml": bytes(2 << 20)}), "a.docx")


def test_a_photo_is_turned_upright_and_a_tiff_file_gives_each_page():
    exif = Image.Exif()
    exif[0x112] = 6
    [photo] = read_document(image_bytes((40, 30), "JPEG", exif=exif), "named.png").pictures
    assert (photo.media_type, Image.open(io.BytesIO(photo.data)).size) == ("image/jpeg", (30, 40))
    fax = image_bytes(image_format="TIFF", save_all=True, append_images=[Image.new("1", (9, 9))])
    assert [page.name for page in read_document(fax, "fax.tif").pictures] == ["fax.tif, page 1", "fax.tif, page 2"]
