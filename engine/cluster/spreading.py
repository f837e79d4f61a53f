"""The runner's side of a parallel loop on a cluster.

Each of the loop's `max_workers` slots offers one batch at a time. Whichever worker takes it runs its items into the
journal, and the slot then replays them here. So outputs, failures, pauses and endings all take their usual road, and
whatever a batch leaves undone is simply done by that replay.
"""

import asyncio
from contextlib import suppress
from functools import cached_property
from math import ceil

from temporalio.client import Client, WorkflowFailureError
from temporalio.service import RPCError

from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.cluster.batch_offers import Batch, Offers, Setting
from flowdeck.engine.cluster.client import enqueue
from flowdeck.engine.cluster.workflow import Job
from flowdeck.engine.execution import strands
from flowdeck.engine.execution.exceptions import RunEnded
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.strands import FanOut, Strand
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.steps.loop import item_name
from flowdeck.engine.store.postgres import PostgresStore

# Small batches even out slow and quick items; large ones spare Temporal.
_BATCHES_FOR_A_SEAT = 4
_LARGEST_BATCH = 50


def can_spread(frame: Frame) -> bool:
    """A rehearsal's script, a rerun's cache and `requests_per_minute` are each kept in one process's memory."""
    run, scope = frame.run, frame.scope
    reuses = run.earlier is not None and not scope.fresh
    return not (run.script or reuses or frame.guards or scope.guards or run.flow.requests_per_minute)


class Spread(FanOut):
    def __init__(
        self,
        client: Client,
        store: PostgresStore,
        offers: Offers,
        frame: Frame,
        items: list[Data],
        strand: Strand,
        count: int,
        width: int,
        job: strands.Job,
    ) -> None:
        size = min(ceil(count / width / _BATCHES_FOR_A_SEAT), _LARGEST_BATCH) or 1
        self._batches = [range(first, min(first + size, count)) for first in range(0, count, size)]
        super().__init__(strand, len(self._batches), width, self._run_batch)
        self._client, self._store, self._offers = client, store, offers
        self._frame, self._items, self._run_item = frame, items, job
        # An earlier runner's, whose workers may still be at them.
        self._inherited = offers.standing()
        # The first item of each batch that is with a worker, by its name.
        self._away: dict[str, int] = {}
        self._item_endings: dict[int, RunEnded] = {}

    async def run(self) -> None:
        try:
            await super().run()
        except BaseException as ending:
            if not self._frame.run.leaving and not (isinstance(ending, RunEnded) and ending.status == "limit"):
                self._cancel_unfinished()
            raise
        finally:
            self.endings = self._item_endings

    async def _run_batch(self, number: int, strand: Strand) -> None:
        indexes, view = self._batches[number], self._frame.run.view
        part = digest([self._frame.address, indexes.start])
        # The debugger steps through items in one place, and one place chooses who gets a message with no address.
        stays_here = view.paused or view.breakpoints or any(not letter.sent.address for letter in view.mailbox.queued)
        if part in self._inherited or not (stays_here or any(map(self._node_of, indexes))):
            await self._delegate(part, indexes)
        await FanOut(strand, len(indexes), 1, lambda offset, slot: self._replay(indexes[offset], slot)).run()

    async def _replay(self, index: int, strand: Strand) -> None:
        if index > min(self._item_endings, default=index) and not self._node_of(index):
            return
        try:
            await self._run_item(index, strand)
        except RunEnded as ending:
            self._item_endings[index] = ending
            self.start_no_more()
            self._offers.wind_down([part for part, first in self._away.items() if first > index])
            raise

    async def _delegate(self, part: str, indexes: range) -> None:
        run = self._frame.run
        items = self._items[indexes.start : indexes.stop]
        # The loop's own start must be in the journal before its items'.
        run.journal.commit()
        self._offers.offer(part, Batch(setting=self._setting, first=indexes.start, items=items))
        self._away[part] = indexes.start
        try:
            await self._await_worker(Job(run.view.id, part))
        finally:
            del self._away[part]
            # A runner that only leaves lets the batch go on, for the next runner to collect.
            if not run.leaving:
                if refusal := self._offers.withdraw(part):
                    run.warn(f"{refusal}\nIts share of the items ran on the worker that hosts the run.")
                run.take_commands()

    async def _await_worker(self, job: Job) -> None:
        while True:
            # While Temporal is away the batch goes on, and asking again finds it.
            with suppress(RPCError):
                with suppress(WorkflowFailureError):
                    await (await enqueue(self._client, self._store, job)).result()
                return
            await asyncio.sleep(1)

    @cached_property
    def _setting(self) -> str:
        return self._offers.share(Setting.of(self._frame))

    def _node_of(self, index: int) -> Node | None:
        """None if the item has not been started."""
        node = self._frame.run.view.nodes.get(ev.join_address(self._frame.address, item_name(index)))
        return node if node and node.kind == "item" else None

    def _cancel_unfinished(self) -> None:
        """Records what the workers of withdrawn batches no longer can."""
        emit = self._frame.run.emit
        for node in reversed(list(self._frame.node.walk())[1:]):
            for pause in node.pauses:
                if pause.is_open:
                    emit(ev.PauseWithdrawn(id=pause.opened.id))
            if node.state == "running":
                emit(ev.NodeEnded(address=node.address, state="cancelled"))
