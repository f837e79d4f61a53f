"""Tells which files a user's function opens, through Python's audit hook."""

import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any

# Is told each path just before this task, or a thread that works for it, opens, replaces or removes the file.
on_open: ContextVar[Callable[[str], None] | None] = ContextVar("flowdeck_on_open", default=None)
# The events, each with how many of its first arguments are paths.
_PATHS_IN = {"open": 1, "os.remove": 1, "os.rename": 2}


@cache
def start_listening() -> None:
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _PATHS_IN or (listener := on_open.get()) is None:
        return
    # The listener opens files too.
    token = on_open.set(None)
    try:
        for path in arguments[: _PATHS_IN[event]]:
            if isinstance(path, str | bytes | os.PathLike):
                listener(os.fsdecode(path))
    finally:
        on_open.reset(token)
