"""Runs a coroutine for a caller that is not async, whether or not its thread has an event loop."""

import asyncio
import contextvars
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def blocking(work: Coroutine[Any, Any, T]) -> T:
    """Runs it to its end. Inside a running loop, as in a notebook, it gets a loop of its own on another thread."""
    return _on_another_thread(work) if in_event_loop() else asyncio.run(work)


def _on_another_thread(work: Coroutine[Any, Any, T]) -> T:
    running: Future[asyncio.Task[T]] = Future()

    async def main() -> None:
        running.set_result(task := asyncio.create_task(work))
        await asyncio.wait([task])

    thread = threading.Thread(target=contextvars.copy_context().run, args=(asyncio.run, main()), daemon=True)
    thread.start()
    task = running.result()
    try:
        thread.join()
    except KeyboardInterrupt:
        with suppress(RuntimeError):
            task.get_loop().call_soon_threadsafe(task.cancel)
        raise
    return task.result()
