"""Writes a file so that a kill, a full disk or a power cut leaves the old content or the new, and never a part."""

import errno
import os
import secrets
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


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
    draft = draft or target.with_name(f".flowdeck-{secrets.token_hex(6)}.tmp")
    try:
        _write_draft(draft, content, before)
        check()
        _put_in_place(draft, target, content)
    finally:
        draft.unlink(missing_ok=True)


def _is_an_open_stream(path: Path) -> bool:
    return str(path).startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/"))


def _write_draft(draft: Path, content: bytes, before: os.stat_result | None) -> None:
    with draft.open("xb") as file:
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
