"""What Ctrl+C, SIGTERM and a lost terminal mean for a run that this process hosts."""

import asyncio
import os
import signal
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from types import FrameType
from typing import NoReturn, Self, TypeVar

from flowdeck.engine.api.locations import log_path
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.streams import redirect, say, terminal_descriptors

T = TypeVar("T")

# How long the run has to stop by itself. User code that blocks the event loop never would.
_PATIENCE_SECONDS = 0.5


class Interruption:
    def __init__(self, run_id: str, report: Callable[[], None]) -> None:
        self._run_id, self._report = run_id, report
        self._number = 0
        self._cancel: Callable[[], object] | None = None
        self._concluding = threading.Lock()
        # Asked now, since a terminal that has hung up no longer says that it is one.
        self._on_terminal = terminal_descriptors()

    def __enter__(self) -> Self:
        handlers = {signal.SIGINT: self._stop, signal.SIGTERM: self._stop, signal.SIGHUP: self._hang_up}
        self._before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    async def around(self, work: Awaitable[T]) -> T:
        """Raises CancelledError after a signal."""
        task = asyncio.ensure_future(work)
        self._cancel = partial(asyncio.get_running_loop().call_soon_threadsafe, task.cancel)
        if self._number:
            self._cancel()
        result = await task
        if self._number:
            raise asyncio.CancelledError
        return result

    def conclude(self) -> NoReturn:
        """Ends the process, without waiting for threads that user code has left."""
        with self._concluding:
            try:
                _end_children(self._run_id)
                if self._on_terminal:
                    say()  # Past the ^C that the terminal has echoed.
                self._report()
            finally:
                os._exit(exit_codes.of_signal(self._number))

    def _stop(self, number: int, _: FrameType | None) -> None:
        if self._number:
            return
        self._number = number
        threading.Timer(_PATIENCE_SECONDS, self.conclude).start()
        if self._cancel:
            with suppress(RuntimeError):  # The loop has just closed.
                self._cancel()

    def _hang_up(self, _number: int, _frame: FrameType | None) -> None:
        """The run goes on, and what would have reached the terminal goes to its log."""
        redirect(self._on_terminal, log_path(self._run_id))


def _end_children(run_id: str) -> None:
    """The runner ends its own commands. These are what a function started, or what a stuck runner still holds."""
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            # A background runner that keeps a review's deadline is meant to outlive this process.
            if run_id not in child.cmdline():
                child.kill()
