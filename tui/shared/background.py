"""Runs a coroutine on a loop of its own, so that its imports and parsing do not hold up the console's."""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


async def on_own_loop(work: Coroutine[Any, Any, T]) -> T:
    """Cancelling this cancels the work, and the program never waits for it at exit."""
    loop = asyncio.new_event_loop()
    result = asyncio.run_coroutine_threadsafe(work, loop)
    result.add_done_callback(lambda _: loop.call_soon_threadsafe(loop.stop))

    def serve() -> None:
        # Closing the runner lets cancelled work close its connections.
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.get_loop().run_forever()

    threading.Thread(target=serve, daemon=True).start()
    return await asyncio.wrap_future(result)
