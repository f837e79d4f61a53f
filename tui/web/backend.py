"""How requests reach the engine's client: always on another thread, so that the server goes on meanwhile."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TypeVar

from flowdeck.engine.api.client import Client
from flowdeck.engine.api.history import Follower
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.journal.view import RunView

T = TypeVar("T")

_READS_AT_ONCE = 8
_WRITES_AT_ONCE = 4
_RUNS_KEPT = 32


@dataclass
class _Followed:
    lock: threading.Lock = field(default_factory=threading.Lock)
    follower: Follower | None = None


class Backend:
    """Reads and writes have a connection each, since a write may wait long for another program's lock."""

    def __init__(self, reader: Client, writer: Client) -> None:
        self._reader, self._writer = reader, writer
        self._reads, self._writes = asyncio.Semaphore(_READS_AT_ONCE), asyncio.Semaphore(_WRITES_AT_ONCE)
        self._followed: Callable[[str], _Followed] = lru_cache(_RUNS_KEPT)(lambda _: _Followed())

    async def read(self, function: Callable[[Client], T]) -> T:
        async with self._reads:
            return await in_thread(lambda: function(self._reader))

    async def write(self, function: Callable[[Client], T], *, by: str = "") -> T:
        async with self._writes:
            return await in_thread(lambda: function(replace(self._writer, by=by)))

    async def read_run(self, run_id: str, function: Callable[[RunView], T]) -> T:
        def look(_: Client) -> T:
            with self.view(run_id) as view:
                return function(view)

        return await self.read(look)

    async def wake(self, run_id: str) -> None:
        # It takes no place among the writes, as a cluster may need many seconds to answer.
        await in_thread(lambda: self._writer.runs.wake(run_id))

    @contextmanager
    def view(self, run_id: str) -> Iterator[RunView]:
        """Gives the run as it is now, having read only what is new. It blocks, so use it inside `read`."""
        followed = self._followed(run_id)
        with followed.lock:
            # One whose poll fails has skipped an event, and is not kept.
            follower, followed.follower = followed.follower or self._reader.history.follow(run_id), None
            follower.poll()
            followed.follower = follower
            yield follower.view
