"""Loads a document's bytes, and tells from them what kind of file it is."""

import io
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Literal, TypeAlias

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_DOCUMENT_BYTES, MAX_UNPACKED_BYTES
from flowdeck.engine.base.wording import reason_of

Kind: TypeAlias = Literal["pdf", "word", "workbook", "image", "text"]

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".bmp")
_KINDS: dict[str, Kind] = {".pdf": "pdf", ".docx": "word", ".docm": "word", ".xlsx": "workbook", ".xlsm": "workbook"}
_KINDS.update(dict.fromkeys(_IMAGE_SUFFIXES, "image"))
_SAVE_AS = {
    **dict.fromkeys((".doc", ".odt", ".rtf", ".pages"), ".docx or PDF"),
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), ".xlsx"),
    **dict.fromkeys((".ppt", ".pptx", ".odp"), "PDF"),
    **dict.fromkeys((".heic", ".heif", ".avif"), "JPEG"),
}
_IMAGE_STARTS = (b"\x89PNG\r\n", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*")
# The container of the older Office formats, in which the newer ones are put when they get a password.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


class DocumentError(UsageError):
    """A file cannot be read. The message names the file and the cause."""


def damaged(name: str, cause: object) -> DocumentError:
    return DocumentError(f"{name} is damaged, or is not what its name says ({cause}). Save or fetch it again.")


def encrypted(name: str) -> DocumentError:
    return DocumentError(f"{name} is encrypted. Save a copy of it without the password.")


def kind_by_name(name: str) -> Kind | None:
    return _KINDS.get(PurePath(name).suffix.lower())


def is_document(name: str) -> bool:
    """Says whether the name is that of a document or an image, in a format that is read or not."""
    suffix = PurePath(name).suffix.lower()
    return suffix in _KINDS or suffix in _SAVE_AS


def is_image(data: bytes) -> bool:
    return data.startswith(_IMAGE_STARTS) or (data.startswith(b"RIFF") and data[8:12] == b"WEBP")


def holds_document(path: Path) -> bool:
    """Says whether the file starts as a document or an image does. Many an .xls file is really text."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(12)
            return start.startswith((b"%PDF-", b"PK\3\4", _COMPOUND_FILE)) or is_image(start)
    return False


def load(path: Path, name: str) -> bytes:
    try:
        size = path.stat().st_size
        # Opening a pipe or a device could wait for ever.
        if not path.is_file():
            raise DocumentError(f"{name} is {'a folder' if path.is_dir() else 'not an ordinary file'}. Name a file.")
        if size > MAX_DOCUMENT_BYTES:
            raise DocumentError(f"{name} is too large: the limit is {MAX_DOCUMENT_BYTES >> 20} MB. Split it.")
        return path.read_bytes()
    except (OSError, ValueError) as error:
        raise DocumentError(f"{name} cannot be read: {reason_of(error)}.") from None


def kind_of(data: bytes, name: str) -> Kind:
    """Goes by the content, since downloads and scanners often give a wrong suffix or none."""
    suffix, named = PurePath(name).suffix.lower(), kind_by_name(name)
    if not data:
        raise DocumentError(f"{name} is empty: it has 0 bytes.")
    if data.startswith(b"%PDF-"):
        return "pdf"
    if is_image(data):
        return "image"
    if data.startswith(b"PK\3\4") and (kind := _kind_of_archive(data, name)):
        return kind
    if data.startswith(_COMPOUND_FILE) and "EncryptedPackage".encode("utf-16-le") in data:
        raise encrypted(name)
    if suffix in _SAVE_AS:
        raise DocumentError(f"{name} is in a format that Flowdeck does not read. Save it as {_SAVE_AS[suffix]}.")
    if data.startswith(_COMPOUND_FILE):
        raise DocumentError(f"{name} is encrypted or in an older Office format. Save it as .docx, .xlsx or PDF.")
    if named in ("word", "workbook"):
        raise damaged(name, f"it is no {suffix} file")
    return named or "text"


def _kind_of_archive(data: bytes, name: str) -> Kind | None:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts = archive.infolist()
            is_word = any(part.filename.startswith("word/document") for part in parts)
            if not is_word and not any(part.filename == "xl/workbook.xml" for part in parts):
                return None
            if (size := sum(part.file_size for part in parts)) > MAX_UNPACKED_BYTES:
                sizes = f"it unpacks to {size >> 20:,} MB, and the limit is {MAX_UNPACKED_BYTES >> 20} MB"
                raise DocumentError(f"{name} is too large: {sizes}. Split it.")
            if any(part.flag_bits & 1 for part in parts):
                raise encrypted(name)
            # This also finds a part that is larger than it claims, without holding it in memory.
            if broken := archive.testzip():
                raise damaged(name, f"{broken} in it fails its checksum")
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, ValueError) as error:
        raise damaged(name, error) from None
    return "word" if is_word else "workbook"
