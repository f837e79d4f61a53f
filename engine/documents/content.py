"""What a file holds, in the forms that a model can be sent."""

import msgspec


class Picture(msgspec.Struct, frozen=True):
    """An image that every provider takes."""

    data: bytes
    media_type: str
    # Such as "scan.pdf, page 2".
    name: str
    # The text around it can be read without it.
    optional: bool = False


class Document(msgspec.Struct):
    # Pages are marked in it, and so are the places of the pictures.
    text: str = ""
    pictures: list[Picture] = []
    warnings: list[str] = []
    # Of a PDF file.
    pages: int = 0
    # The pages that have no text to read or search.
    scanned_pages: list[int] = []
