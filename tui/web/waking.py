"""Gets runs a runner after their answers, without starting a process for every answer of a burst."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakValueDictionary

from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.journal.events import RunStopped
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.web.backend import Backend

_STARTS_AT_ONCE = 4
# How long a response waits to be able to say whether the run could go on.
_PATIENCE_SECONDS = 2
_LOOK_SECONDS = 0.05


class Waker:
    def __init__(self, backend: Backend, report: Callable[[str], None]) -> None:
        self._backend, self._report = backend, report
        self._starts = asyncio.Semaphore(_STARTS_AT_ONCE)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        # By run: the wake that has yet to look at it, and so covers each answer that is recorded until then.
        self._next: dict[str, asyncio.Event] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def wake(self, run_id: str) -> None:
        """Returns once a runner has been asked for. If that is under way or takes long, it goes on meanwhile."""
        is_under_way = run_id in self._turns
        if (asked := self._next.get(run_id)) is None:
            asked = self._next[run_id] = asyncio.Event()
            self._tasks.add(task := asyncio.create_task(self._take_turn(run_id)))
            task.add_done_callback(self._tasks.discard)
        if not is_under_way:
            with suppress(TimeoutError):
                await asyncio.wait_for(asked.wait(), _PATIENCE_SECONDS)

    async def finish(self) -> None:
        """Waits until every answer so far has its runner."""
        await asyncio.gather(*self._tasks)

    async def _take_turn(self, run_id: str) -> None:
        async with self._turns.setdefault(run_id, asyncio.Lock()), self._starts:
            asked = self._next.pop(run_id)
            try:
                has_work, stopped = await self._backend.read_run(run_id, lambda view: (view.has_work, view.stopped))
                if has_work:
                    await self._backend.wake(run_id)
                    asked.set()
                    while await self._backend.read_run(run_id, lambda view: _runner_is_starting(view, stopped)):
                        await asyncio.sleep(_LOOK_SECONDS)
            except (FlowdeckError, OSError) as error:
                self._report(f"The answer is recorded, but the run {run_id} cannot go on yet. {error}")
            finally:
                asked.set()


def _runner_is_starting(view: RunView, stopped_before: RunStopped | None) -> bool:
    """A run whose runner never arrives shows as interrupted after some seconds, which ends this too."""
    if view.stopped != stopped_before:
        # It has come, and may have left again between two looks.
        return False
    return view.status == "running" and not view.runner_alive and not view.created.options.temporal
