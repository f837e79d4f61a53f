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
_idle: list["queue.SimpleQueue[_Call]"] = []


class _Call:
    def __init__(self, function: Callable[[], Any]) -> None:
        self.function = function
        self.context = contextvars.copy_context()
        self.result: Any = None
        self.error: BaseException | None = None
        self.notify: Callable[[], object] | None = None
        self.unfinished = threading.Lock()
        self.unfinished.acquire()


def _serve(inbox: "queue.SimpleQueue[_Call]") -> None:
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


async def in_thread(function: Callable[[], T]) -> T:
    """If cancelled, the function is left to finish on its own and its result is dropped."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), daemon=True).start()
    inbox.put(call := _Call(function))
    if not call.unfinished.acquire(timeout=_QUICK_SECONDS):
        loop, finished = asyncio.get_running_loop(), asyncio.Event()
        call.notify = lambda: loop.call_soon_threadsafe(finished.set)
        if not call.unfinished.acquire(blocking=False):
            await finished.wait()
    if call.error:
        raise call.error
    return cast(T, call.result)
