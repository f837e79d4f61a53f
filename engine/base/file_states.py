"""What a file holds, as a digest, and which files an effect says that it uses."""

import os
import stat
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from flowdeck.engine.base.data import digest

# A larger file goes by its size and its time of change.
_MOST_BYTES_READ = 16 << 20
# A file can change twice within one tick of its timestamp, so the digest of one this new is not remembered.
_SETTLED_SECONDS = 2
DEPENDENCY_FOLDERS = frozenset({"node_modules", "__pycache__", "venv"})


class FileState(NamedTuple):
    digest: str
    size: int = 0


NO_FILE = FileState("")


@dataclass(frozen=True, slots=True)
class FileUse:
    """The files that an effect is known to use before it runs."""

    # It may read or change these, as a command does with its arguments.
    names: tuple[Path, ...] = ()
    # It only adds to these, as `>>` does.
    appends: tuple[Path, ...] = ()
    # For a built-in write: the one file that it changes, and the whole new content if that is known beforehand.
    writes: Path | None = None
    content: bytes | None = None


def state_of(path: Path) -> FileState:
    """Gives `NO_FILE` for all but an ordinary file that can be read."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            return NO_FILE
        if status.st_size > _MOST_BYTES_READ:
            return FileState(f"{status.st_size}@{status.st_mtime_ns}", status.st_size)
        if time.time() - status.st_ctime < _SETTLED_SECONDS:
            return state_holding(_read(path))
        return _settled_state(path, status.st_ino, status.st_ctime_ns)
    except (OSError, ValueError):
        return NO_FILE


def state_holding(content: bytes) -> FileState:
    return FileState(digest(content), len(content))


def has_only_grown(path: Path, before: FileState, after: FileState) -> bool:
    """Says whether the file still begins with all that it held before, as a log does."""
    if not 0 < before.size < after.size <= _MOST_BYTES_READ:
        return False
    try:
        return digest(_read(path)[: before.size]) == before.digest
    except OSError:
        return False


def files_under(folder: Path) -> Iterator[Path]:
    """Yields the files at any depth, those near the top first. Hidden and dependency folders are left out."""
    pending = [folder]
    for parent in pending:
        _, folders, files = next(os.walk(parent), ("", [], []))
        yield from (parent / name for name in sorted(files) if not name.startswith("."))
        inner = (parent / name for name in sorted(folders) if name[0] != "." and name not in DEPENDENCY_FOLDERS)
        pending += [path for path in inner if not path.is_symlink()]


@lru_cache(maxsize=8192)
def _settled_state(path: Path, inode: int, changed_at: int) -> FileState:
    return state_holding(_read(path))


def _read(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.readall()
