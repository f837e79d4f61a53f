"""Calls blocking code without stalling the event loop.

A standard executor will not do: its threads are joined at exit, so one stuck function would outlast Ctrl+C.
"""

import asyncio
import contextvars
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

T = TypeVar("T")

# A call that ends this soon is waited for in place, which costs far less than a trip through the event loop.
_QUICK_SECONDS = 0.0005
_IDLE_SECONDS = 30
_idle: list["queue.SimpleQueue[Call]"] = []


class Call:
    """One call of a function in a thread."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self.function = function
        self.context = contextvars.copy_context()
        self.result: Any = None
        self.error: BaseException | None = None
        self.notify: Callable[[], object] | None = None
        self.unfinished = threading.Lock()
        self.unfinished.acquire()

    async def has_ended(self, seconds: float | None) -> bool:
        """Waits up to that long for a call that was left to finish on its own."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.unfinished.locked():
                    await asyncio.sleep(0.01)
        return not self.unfinished.locked()


def _serve(inbox: "queue.SimpleQueue[Call]") -> None:
    while True:
        try:
            call = inbox.get(timeout=_IDLE_SECONDS)
        except queue.Empty:
            # If it is no longer listed, a caller has just taken this thread and its call is on the way.
            with suppress(ValueError):
                _idle.remove(inbox)
                return
            continue
        try:
            call.result = call.context.run(call.function)
        except BaseException as error:
            call.error = error
        _idle.append(inbox)
        call.unfinished.release()
        if call.notify:
            with suppress(RuntimeError):  # The loop closed while the call ran.
                call.notify()


async def in_thread(function: Callable[[], T], on_cancel: Callable[[Call], None] | None = None) -> T:
    """If cancelled, the function is left to finish on its own, and only `on_cancel` hears of it."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    inbox.put(call := Call(function))
    if not call.unfinished.acquire(timeout=_QUICK_SECONDS):
        loop, finished = asyncio.get_running_loop(), asyncio.Event()
        call.notify = lambda: loop.call_soon_threadsafe(finished.set)
        try:
            if call.unfinished.locked():
                await finished.wait()
        except asyncio.CancelledError:
            if on_cancel:
                on_cancel(call)
            raise
    if call.error:
        raise call.error
    return cast(T, call.result)
