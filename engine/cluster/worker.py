"""`flowdeck worker`: takes jobs from Temporal until it is told to stop."""

import asyncio
import logging
import signal
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from typing import Any

from temporalio import activity
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from flowdeck.engine.base.environment import environment_in
from flowdeck.engine.cluster.client import connect, shared, task_queue
from flowdeck.engine.cluster.hosting import Host
from flowdeck.engine.cluster.needs import enter
from flowdeck.engine.cluster.workflow import ACTIVITY, HEARTBEAT_TIMEOUT, Job, JobWorkflow
from flowdeck.engine.store.base import open_store
from flowdeck.engine.store.postgres import PostgresStore

_BATCHES_AT_ONCE = 100
_BEAT = HEARTBEAT_TIMEOUT / 10
_LEAVING_SECONDS = 10


def serve(
    address: str, *, runs: int = 20, folder: Path | None = None, report: Callable[[str], None] = lambda _: None
) -> None:
    """Returns after SIGINT or SIGTERM, once its jobs are back in the queue. `folder` stands for every run's own."""
    if folder:
        enter(folder)
    # A `.env` that cannot be read stops the worker here, and not each of its runs.
    environment_in(Path.cwd())
    with closing(open_store()) as store:
        asyncio.run(_serve(address, shared(store), runs, folder and Path.cwd(), report))


async def _serve(
    address: str, store: PostgresStore, runs: int, folder: Path | None, report: Callable[[str], None]
) -> None:
    # The client's own log would otherwise go to stdout, in colour, with a line for every retry.
    logs = LoggingConfig(TelemetryFilter("ERROR", "ERROR"), LogForwardingConfig(logging.getLogger("temporalio")))
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=logs)), error_if_already_set=False)
    client = await connect(address)
    jobs = _Jobs(Host(client, store, folder, report))
    told_to_stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)

    def worker(places: int, *, for_batches: bool) -> Worker:
        return Worker(
            client,
            task_queue=task_queue(store, for_batches=for_batches),
            workflows=[JobWorkflow],
            activities=[jobs.work],
            max_concurrent_activities=places,
            max_heartbeat_throttle_interval=_BEAT,
            # A cached workflow waits for the worker that has it, even a dead one, and these cost little to replay.
            max_cached_workflows=0,
            # Each poll that a frozen worker has open swallows a task until that times out.
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
        )

    async with worker(runs, for_batches=False), worker(_BATCHES_AT_ONCE, for_batches=True):
        report(f"Serving the runs of {store.session.server} from Temporal at {address}. Ctrl+C stops.")
        await told_to_stop.wait()
        report("Stopping. Other workers take over what is under way.")


class _Jobs:
    """Runs jobs on a loop of their own, so that a slow import or a step that blocks cannot stop the heartbeats."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    @activity.defn(name=ACTIVITY)
    async def work(self, job: Job) -> float | None:
        about = activity.info()
        ended, cancel = self._start(self._host.work(job, about.started_time.timestamp(), about.attempt))
        try:
            while not ended.done():
                activity.heartbeat()
                await asyncio.wait([ended], timeout=_BEAT.total_seconds())
        except asyncio.CancelledError:
            cancel()
            await asyncio.wait([ended], timeout=_LEAVING_SECONDS)
            # Back into the queue at once, and not as a failed attempt. If another has it by now, Temporal ignores this.
            return 0
        return ended.result().result()

    def _start(
        self, work: Coroutine[Any, Any, float | None]
    ) -> tuple[asyncio.Future[asyncio.Task[float | None]], Callable[[], object]]:
        """A future that gives the task once it has really ended, and a way to cancel it."""
        ended: Future[asyncio.Task[float | None]] = Future()
        tasks = []

        def start() -> None:
            tasks.append(task := asyncio.create_task(work))
            task.add_done_callback(ended.set_result)

        self._loop.call_soon_threadsafe(start)
        return asyncio.wrap_future(ended), lambda: self._loop.call_soon_threadsafe(lambda: tasks[0].cancel())
