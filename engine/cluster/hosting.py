"""What a worker does with a job: hosts a run with the usual runner, or runs one batch of its loop items."""

import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from temporalio.client import Client

from flowdeck.engine.base.ambient import applied
from flowdeck.engine.base.data import Data
from flowdeck.engine.base.environment import Environment
from flowdeck.engine.base.errors import CannotContinueError, StoreError, UsageError
from flowdeck.engine.cluster.batch_offers import Offers, Setting, Taken
from flowdeck.engine.cluster.batches import run_batch
from flowdeck.engine.cluster.ledger import SharedLedger
from flowdeck.engine.cluster.needs import enter, runs_code, settle
from flowdeck.engine.cluster.spreading import Spread, can_spread
from flowdeck.engine.cluster.stores import BatchStore, SeizingStore
from flowdeck.engine.cluster.workflow import Job
from flowdeck.engine.execution.exceptions import StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.run import Run
from flowdeck.engine.execution.strands import FanOut, PoolMaker
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.journal.events import RunCreated
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.runner.host import has_deadline, host
from flowdeck.engine.runner.readiness import require_tools
from flowdeck.engine.store.postgres import PostgresStore
from flowdeck.engine.store.postgres_lease import LeaseLostError
from flowdeck.engine.store.writer import Journal

# Past this, the run itself is probably what kills its workers.
_MOST_WORKERS_LOST = 10
_RETRY_SECONDS = 2.0


class _FolderInUseError(Exception):
    """A process has one working folder, and the functions of a run from another folder are using it."""


@dataclass
class _Common:
    """What all the jobs of one run share on one worker, so that its flow loads and its MCP servers start once."""

    jobs: int = 0
    settled: tuple[RunCreated, AgentFlow, Environment] | None = None
    first: Run | None = None
    # Its functions need the working folder to be this one.
    folder: str | None = None
    settings: dict[str, Setting] = field(default_factory=dict)


class _WorkerRun(Run):
    def __init__(self, journal: Journal, store: SeizingStore, client: Client, common: _Common) -> None:
        assert common.settled
        _, flow, environment = common.settled
        super().__init__(journal, flow, environment)
        assert store.latest_lease
        self._store, self._client, self._offers = store, client, Offers(store.latest_lease)
        self.is_batch = bool(store.part)
        self.ledger = SharedLedger(journal, store.latest_lease)
        first = common.first = common.first or self
        self.gateway, self.toolbox, self.throttle = first.gateway, first.toolbox, first.throttle
        self.windows = first.windows

    def pool_for(self, frame: Frame, items: list[Data]) -> PoolMaker:
        # A loop inside a batch stays where that batch is.
        if self._store.part or not can_spread(frame):
            return FanOut
        return partial(Spread, self._client, self._store, self._offers, frame, items)

    async def aclose(self) -> None:
        """The run's last job on this worker closes what they share."""


class Host:
    def __init__(
        self, client: Client, store: PostgresStore, folder: Path | None, report: Callable[[str], None]
    ) -> None:
        self._client, self._session, self._folder, self._report = client, store.session, folder, report
        self._started_in = Path.cwd()
        self._commons: dict[str, _Common] = {}

    async def work(self, job: Job, granted: float, attempt: int) -> float | None:
        """In how many seconds the job must be given out again, if at all. `granted` is when Temporal gave it out."""
        try:
            async with self._sharing(job.run_id) as common:
                if job.part:
                    await self._help(job.run_id, BatchStore(self._session, granted, job.part), common, attempt)
                    return None
                return await self._host(job.run_id, SeizingStore(self._session, granted), common, attempt)
        except _FolderInUseError:
            # The runner does a batch that nobody did, and it must not wait for a worker that may be waiting for it.
            return None if job.part else _RETRY_SECONDS
        except CannotContinueError as error:
            self._report(f"run {job.run_id}: {error}")
            return None
        except StoreError as error:
            if job.part and isinstance(error, LeaseLostError):
                return None
            self._report(f"run {job.run_id}: {error}")
            return None if self._was_deleted(job.run_id) else _RETRY_SECONDS

    async def _host(self, run_id: str, store: SeizingStore, common: _Common, attempt: int) -> float | None:
        def prepare(journal: Journal, _: AgentFlow | None) -> Run:
            try:
                run = self._prepare(journal, store, common, attempt)
            except UsageError as error:
                raise UsageError(f"{_refusal(error)}\nWhen that is mended: flowdeck resume {run_id}") from error
            self._report(f"run {run_id}: started")
            return run

        view = await host(store, run_id, stay=lambda view: _until_deadline(view) == 0, prepare=prepare)
        if view is None:
            return _RETRY_SECONDS
        self._report(f"run {run_id}: {view.status}")
        return _until_deadline(view)

    async def _help(self, run_id: str, store: BatchStore, common: _Common, attempt: int) -> None:
        if (lease := store.lease(run_id)) is None:
            return
        taken = Taken(lease)
        try:
            batch = taken.batch()
            if batch.setting not in common.settings:
                common.settings = {batch.setting: taken.setting(batch.setting)}
            setting = common.settings[batch.setting]
            run = self._prepare(Journal(store, lease, run_id), store, common, attempt)
            with applied(run.environment):
                await require_tools(run, run.flow)
                await run_batch(run, taken, batch, setting)
        except (UsageError, StepFailed) as error:
            taken.refuse(_refusal(error))
        finally:
            lease.release()

    def _prepare(self, journal: Journal, store: SeizingStore, common: _Common, attempt: int) -> Run:
        if attempt > _MOST_WORKERS_LOST:
            raise UsageError(f"{_MOST_WORKERS_LOST} workers were lost while they ran it. See why in their logs.")
        view = journal.view
        common.settled = common.settled or settle(view.id, view.created, self._folder, self._started_in)
        created, flow, environment = common.settled
        if not common.first and created.options.script is None and runs_code(flow):
            self._enter(created.folder)
            common.folder = created.folder
        # Only a loop that reuses nothing is spread, so a batch has no need of the earlier run.
        view.created = replace(created, options=replace(created.options, rerun_of="")) if store.part else created
        journal.secrets = environment.secrets(created.key_names)
        return _WorkerRun(journal, store, self._client, common)

    def _enter(self, folder: str) -> None:
        if any(other.folder not in (None, folder) for other in self._commons.values()):
            raise _FolderInUseError
        enter(Path(folder))

    def _was_deleted(self, run_id: str) -> bool:
        try:
            return not PostgresStore(self._session).runs(run_id)
        except StoreError:
            return False

    @asynccontextmanager
    async def _sharing(self, run_id: str) -> AsyncIterator[_Common]:
        common = self._commons.setdefault(run_id, _Common())
        common.jobs += 1
        try:
            yield common
        finally:
            common.jobs -= 1
            if not common.jobs:
                del self._commons[run_id]
                if common.first:
                    await Run.aclose(common.first)


def _until_deadline(view: RunView) -> float | None:
    if not has_deadline(view):
        return None
    return max(0, min(pause.deadline for pause in view.open_pauses if pause.deadline is not None) - time.time())


def _refusal(error: Exception) -> str:
    return f"The worker on {socket.gethostname()} cannot run this flow. {error}"
