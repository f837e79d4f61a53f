"""Concurrency. Knows exactly which work can still move without a person, which is what frees the slot of a
waiting branch, stops a step's clock, and tells the runner that it may leave."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from flowdeck.engine.execution.exceptions import SELF_CANCELLED, RunEnded

_OVERSLEPT_SECONDS = 0.05


class Strand:
    """Moving while it, or any strand below it, is not waiting for a person."""

    def __init__(self, parent: "Strand | None" = None, on_change: Callable[[bool], None] | None = None) -> None:
        self.parent = parent
        self.on_change = on_change
        self.moving = 1

    def shift(self, change: int) -> None:
        was_moving = self.moving > 0
        self.moving += change
        if (self.moving > 0) != was_moving:
            if self.on_change:
                self.on_change(not was_moving)
            if self.parent:
                self.parent.shift(change)

    async def acquire_slot(self) -> None:
        if self.parent:
            await self.parent.acquire_slot()


class Wakeup:
    """One wait for a person. `fire` counts the strand as moving at once, before its task gets to run."""

    def __init__(self, strand: Strand) -> None:
        self._strand = strand
        self._future: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting = False

    async def wait(self) -> None:
        self._waiting = True
        self._strand.shift(-1)
        try:
            await self._future
        finally:
            self.fire()
        await self._strand.acquire_slot()

    def fire(self) -> None:
        if self._waiting:
            self._waiting = False
            self._strand.shift(1)
            if not self._future.done():
                self._future.set_result(None)


class Clock(Strand):
    """A strand with a time limit, which stands still while the strand waits for a person."""

    def __init__(self, parent: Strand, timeout: asyncio.Timeout, seconds: float) -> None:
        super().__init__(parent, self.set_going)
        self._timeout, self._seconds, self._left = timeout, seconds, seconds
        self._loop = asyncio.get_running_loop()
        self._alarm: asyncio.TimerHandle | None = None
        self._has_overslept = self._is_over = False
        self.set_going(True)

    def restart(self) -> None:
        """Gives it all of its time again."""
        self.set_going(False)
        self._left = self._seconds
        self.set_going(self.moving > 0)

    def stop(self) -> None:
        self.set_going(False)
        self._is_over = True

    def set_going(self, moving: bool) -> None:
        if self._alarm:
            self._left = self._alarm.when() - self._loop.time()
            self._alarm.cancel()
        self._alarm = self._loop.call_later(self._left, self._ring) if moving and not self._is_over else None

    def _ring(self) -> None:
        self.set_going(False)
        late = -self._left
        if late > _OVERSLEPT_SECONDS and not self._has_overslept:
            # The runner was suspended, and has yet to see what finished meanwhile. It gets that time back, once.
            self._has_overslept, self._left = True, min(late, self._seconds)
            self.set_going(True)
        else:
            self._is_over = True
            self._timeout.reschedule(self._loop.time())


@asynccontextmanager
async def time_limit(strand: Strand, seconds: float) -> AsyncIterator[Clock]:
    """Like `asyncio.timeout`, but waits for a person, by the strand that it yields, do not count."""
    async with asyncio.timeout(None) as timeout:
        clock = Clock(strand, timeout, seconds)
        try:
            yield clock
        finally:
            clock.stop()


@contextmanager
def clocks_stopped(strand: Strand | None) -> Iterator[None]:
    """Keeps the engine's own tidying up from counting against the timeouts around it."""
    clocks = []
    while strand:
        clocks += [strand] if isinstance(strand, Clock) else []
        strand = strand.parent
    for clock in clocks:
        clock.set_going(False)
    try:
        yield
    finally:
        for clock in clocks:
            clock.set_going(clock.moving > 0)


Job = Callable[[int, Strand], Awaitable[None]]
PoolMaker = Callable[[Strand, int, int, Job], "FanOut"]


class _Worker(Strand):
    def __init__(self, pool: "FanOut") -> None:
        super().__init__(pool.strand, self._changed)
        self._pool = pool
        self._has_slot = False
        self._turn = asyncio.Lock()

    def _changed(self, moving: bool) -> None:
        if not moving:
            self.release_slot()
            self._pool.add_worker()

    async def acquire_slot(self) -> None:
        await super().acquire_slot()
        # Two strands below may wake together, and they share this one slot.
        async with self._turn:
            if not self._has_slot:
                await self._pool.slots.acquire()
                self._has_slot = True

    def release_slot(self) -> None:
        if self._has_slot:
            self._has_slot = False
            self._pool.slots.release()


class FanOut:
    """Runs jobs 0 to count-1 in order, `width` at a time.

    A job that raises cancels the rest. One that reaches a limit or a `stop` lets those that have started finish:
    calls already sent are paid for, and the outcome must not depend on which job was quicker.
    """

    def __init__(self, strand: Strand, count: int, width: int, job: Job) -> None:
        self.strand = strand
        self.slots = asyncio.Semaphore(width)
        self._count, self._width, self._job = count, width, job
        self._next = 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._over = Wakeup(strand)
        self._errors: list[BaseException] = []
        self.endings: dict[int, RunEnded] = {}

    def start_no_more(self) -> None:
        self._next = self._count

    async def run(self) -> None:
        for _ in range(min(self._width, self._count)):
            self.add_worker()
        try:
            if self._tasks:
                await self._over.wait()
        finally:
            await self._cancel_workers()
        if self._errors:
            raise self._errors[0]
        if self.endings:
            raise self.endings[min(self.endings)]

    def add_worker(self) -> None:
        if self._next < self._count:
            self.strand.shift(1)
            self._tasks.add(task := asyncio.create_task(self._work(_Worker(self))))
            task.add_done_callback(self._worker_ended)

    async def _work(self, worker: _Worker) -> None:
        try:
            await worker.acquire_slot()
            while self._next < self._count:
                index, self._next = self._next, self._next + 1
                try:
                    await self._job(index, worker)
                except RunEnded as ending:
                    if ending.status not in ("limit", "completed"):
                        raise
                    self.endings[index] = ending
                    self.start_no_more()
                # A job that is back from a pause has its turn before a new one starts.
                if len(self._tasks) > self._width:
                    worker.release_slot()
                    await worker.acquire_slot()
        except BaseException:
            self.start_no_more()
            raise
        finally:
            worker.release_slot()

    def _worker_ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if task.cancelled():
            # Where the pool cancelled it, an earlier error is the one that is raised.
            self._errors.append(RuntimeError(SELF_CANCELLED))
        elif error := task.exception():
            self._errors.append(error)
        if self._errors or not self._tasks:
            self._over.fire()
        self.strand.shift(-1)

    async def _cancel_workers(self) -> None:
        self.start_no_more()
        for task in self._tasks:
            task.cancel()
        interrupted = None
        while self._tasks:
            try:
                await asyncio.wait(self._tasks)
            except asyncio.CancelledError as again:
                interrupted = again
        if interrupted:
            raise interrupted
