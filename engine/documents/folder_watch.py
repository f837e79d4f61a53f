"""Tells at no cost whether anything in some folders may have changed. Off Linux, the answer is always yes."""

import ctypes
import os
import sys
import time

# inotify's events for a file that is written, changed in mode or time, moved, made or deleted, or the folder itself.
_CHANGES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200 | 0x400 | 0x800
# The kernel is not told what another machine writes to a shared folder.
_TRUSTED_SECONDS = 5


class FolderWatch:
    """The kernel queues an event before the write returns, so no change is missed for being recent."""

    def __init__(self) -> None:
        self._since = time.monotonic()
        self._libc = ctypes.CDLL(None)
        self._events = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1

    def add(self, folder: str) -> None:
        """Call it before the folder is listed."""
        if self._events >= 0 and self._libc.inotify_add_watch(self._events, os.fsencode(folder), _CHANGES) < 0:
            self.close()

    def is_quiet(self) -> bool:
        if self._events < 0 or time.monotonic() - self._since > _TRUSTED_SECONDS:
            return False
        try:
            os.read(self._events, 4096)
        except BlockingIOError:
            return True
        self.close()
        return False

    def close(self) -> None:
        if self._events >= 0:
            os.close(self._events)
        self._events = -1
