"""Writes a file so that a kill, a full disk or a power cut leaves the old content or the new, and never a part."""

import errno
import fcntl
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from flowdeck.engine.base.data import digest

_AS_IT_IS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


def write_atomically(
    path: Path, content: bytes, *, draft: Path | None = None, check: Callable[[], None] = lambda: None
) -> None:
    """Makes missing folders, writes through a symbolic link, and keeps a file's mode and owner. Raises OSError.

    `draft` names the file that is renamed into place. `check` is called just before that, and may raise to stop it.
    """
    try:
        before = path.stat()
    except FileNotFoundError:
        before = None
    if before and (not stat.S_ISREG(before.st_mode) or _is_an_open_stream(path)):
        # A device or a pipe has no content to keep, and must stay what it is.
        path.write_bytes(content)
        return
    target = path.resolve()
    if before and not os.access(target, os.W_OK):
        # Renaming would get around a file's being read-only.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    if before and not os.access(target.parent, os.W_OK):
        # The folder has no room for a draft, so this is the only way to write the file.
        check()
        target.write_bytes(content)
        return
    # Every write of a file has the same draft, so the next one clears away what a kill has left.
    draft = draft or target.with_name(f".flowdeck-{digest(os.fsencode(f'{os.getuid()} {target.name}'))[:12]}.tmp")
    with _new_draft(draft) as file:
        _fill(file, content, before)
        check()
        _put_in_place(draft, target, content)


def _is_an_open_stream(path: Path) -> bool:
    return str(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))


@contextmanager
def _new_draft(draft: Path) -> Iterator[BinaryIO]:
    """A draft is locked for as long as its writer lives. So one in the way is waited for, and then removed."""
    while True:
        try:
            file = draft.open("xb")
        except FileExistsError:
            with suppress(FileNotFoundError), os.fdopen(os.open(draft, _AS_IT_IS), "rb") as other:
                _lock(other)
                _remove_if_in_place(draft, other)
            continue
        with file:
            try:
                _lock(file)
                # Another writer may have taken it for a leftover before it was locked.
                if _is_in_place(draft, file):
                    yield file
                    return
            finally:
                _remove_if_in_place(draft, file)


def _lock(file: BinaryIO) -> None:
    with suppress(OSError):  # Some file systems have no locks.
        fcntl.flock(file, fcntl.LOCK_EX)


def _is_in_place(draft: Path, file: BinaryIO) -> bool:
    try:
        return os.path.samestat(draft.lstat(), os.fstat(file.fileno()))
    except FileNotFoundError:
        return False


def _remove_if_in_place(draft: Path, file: BinaryIO) -> None:
    if _is_in_place(draft, file):
        draft.unlink()


def _fill(file: BinaryIO, content: bytes, before: os.stat_result | None) -> None:
    if before:
        with suppress(PermissionError):
            os.fchown(file.fileno(), before.st_uid, before.st_gid)
        with suppress(PermissionError):  # Some file systems have no modes.
            os.fchmod(file.fileno(), stat.S_IMODE(before.st_mode))
    file.write(content)
    file.flush()
    os.fsync(file.fileno())


def _put_in_place(draft: Path, target: Path, content: bytes) -> None:
    try:
        draft.replace(target)
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
        # A file that is mounted on its own, as into a container, cannot be replaced.
        target.write_bytes(content)
