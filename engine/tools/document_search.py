"""`search_documents`: keeps a folder's index up to date, and words what it finds."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from flowdeck.engine.base.data import digest, shorten
from flowdeck.engine.base.file_states import DEPENDENCY_FOLDERS
from flowdeck.engine.base.home import home
from flowdeck.engine.base.wording import count, reason_of
from flowdeck.engine.documents.files import DocumentError, is_document, kind_by_name, load
from flowdeck.engine.documents.folder_watch import FolderWatch
from flowdeck.engine.documents.index import VERSION, Index, Reading
from flowdeck.engine.documents.passages import Passage
from flowdeck.engine.documents.reading import read_document
from flowdeck.engine.tools.base import ToolContext, ToolError
from flowdeck.engine.tools.paths import inside

_TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst", ".org", ".csv", ".tsv", ".html", ".eml")
_MOST_PROBLEMS = 5
_LOCK = threading.Lock()
# The folder that was searched last, by its index's file.
_open: dict[Path, "_Folder"] = {}


def search(context: ToolContext, query: str, under: str, most: int) -> str:
    root = context.folder.resolve()
    file = home() / "indexes" / f"{digest(str(root))}-{VERSION}.db"
    with _LOCK:
        try:
            if file not in _open or not file.exists():
                _close()
                _open[file] = _Folder(root, file)
            index = _open[file].up_to_date(context)
            found, problems = index.search(query, most, under), index.problems()
        except (sqlite3.Error, OSError) as error:
            _close()
            raise ToolError(f"the index {file} cannot be used: {reason_of(error)}. It is safe to delete") from error
    passages = "\n\n".join(f"[{_place(name, passage)}]\n{passage.text}" for name, passage in found)
    unread = [problem for name, problem in problems.items() if not under or Path(name).is_relative_to(under)]
    return (passages or "No passage matches. Try other words.") + _note_on(unread)


class _Folder:
    def __init__(self, root: Path, file: Path) -> None:
        self._root, self.index = root, Index(file)
        self.watch: FolderWatch | None = None

    def up_to_date(self, context: ToolContext) -> Index:
        if self.watch and self.watch.is_quiet():
            return self.index
        if self.watch:
            self.watch.close()
        watch = self.watch = FolderWatch()
        try:
            self.index.update(dict(_stamps(str(self._root), "", watch, str(home()))), partial(self._read, context))
        except BaseException:
            watch.close()
            raise
        return self.index

    def _read(self, context: ToolContext, name: str) -> Reading:
        try:
            path = inside(self._root, name)
        except ValueError:
            return Reading("")
        if kind_by_name(name) == "image":
            return Reading("", f"{name} is an image.")
        try:
            document = read_document(load(path, name), name, pictures=False)
        except DocumentError as error:
            is_meant_to_be_read = is_document(name) or name.lower().endswith(_TEXT_SUFFIXES)
            return Reading("", str(error) if is_meant_to_be_read else "")
        scans = document.scanned_pages
        return Reading(
            context.keys.hide(document.text), f"{name} has {count(len(scans), 'scanned page')}." if scans else ""
        )


def _stamps(folder: str, prefix: str, watch: FolderWatch, own_folder: str) -> Iterator[tuple[str, str]]:
    """Yields each file's name, with what changes when it is written, even if its time is then set back."""
    watch.add(folder)
    entries = []
    with suppress(OSError):
        entries = list(os.scandir(folder))
    for entry in entries:
        name = entry.name
        if name.startswith((".", "~$")) or not _is_text(name):
            continue
        try:
            if not entry.is_dir(follow_symlinks=False):
                about = entry.stat()
                yield prefix + name, f"{about.st_size} {about.st_mtime_ns} {about.st_ctime_ns}"
            elif name not in DEPENDENCY_FOLDERS and entry.path != own_folder:
                yield from _stamps(entry.path, f"{prefix}{name}/", watch, own_folder)
        except OSError:
            continue


def _close() -> None:
    while _open:
        _, folder = _open.popitem()
        folder.index.close()
        if folder.watch:
            folder.watch.close()


def _place(name: str, passage: Passage) -> str:
    return ", ".join(filter(None, (name, passage.part, f"line {passage.line}")))


def _note_on(problems: list[str]) -> str:
    if not problems:
        return ""
    listed = " ".join(shorten(problem, 200) for problem in problems[:_MOST_PROBLEMS])
    return f"\n\n[{count(len(problems), 'file')} could not be searched in full. {listed}]"


def _is_text(name: str) -> bool:
    """A name whose bytes are not UTF-8 can neither be stored nor be told to a model."""
    return name.isascii() or name.encode(errors="replace").decode() == name
