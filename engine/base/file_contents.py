"""Reads a file's bytes, and replaces them only while they are still the ones that were read."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from flowdeck.engine.base.atomic_files import write_atomically
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES


class FileChangedError(ValueError):
    """The file no longer holds what was expected."""


def require_file(path: Path) -> None:
    # Opening a pipe or a device could wait for ever.
    if not path.is_file():
        raise ValueError("it is a folder" if path.is_dir() else "it is not an ordinary file")


def content_of(path: Path) -> bytes | None:
    """Gives None if there is no file. Raises OSError or ValueError for one that cannot be read."""
    try:
        size = path.stat().st_size
    except FileNotFoundError:
        return None
    if size > MAX_OUTPUT_BYTES:
        raise ValueError(f"it is larger than {MAX_OUTPUT_BYTES >> 20} MB, the limit for one output")
    require_file(path)
    return path.read_bytes()


def require_writable(path: Path) -> None:
    if path.exists() and not os.access(path, os.W_OK):
        raise ValueError("it is read-only")


def replace_content(path: Path, expected: bytes | None, content: bytes | None, draft: Path | None = None) -> None:
    """Raises FileChangedError, and changes nothing, unless the file holds `expected`. None stands for no file."""

    def check() -> None:
        if path != path.resolve() or content_of(path) != expected:
            raise FileChangedError("it changed while it was being written, and was left as it is")

    check()
    path.parent.mkdir(parents=True, exist_ok=True)
    with _locked(path.parent):
        if content is None:
            check()
            path.unlink(missing_ok=True)
        else:
            write_atomically(path, content, draft=draft, check=check)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps other runs from writing between the last look and the rename. It leaves no lock file behind."""
    with ExitStack() as stack:
        with suppress(OSError):  # Some file systems have no locks.
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
