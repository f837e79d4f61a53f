"""Follows a run's stored journal on a thread, sends the spans that have ended, and records how far it has come."""

import asyncio
import time
from collections import deque
from functools import partial
from importlib import import_module

from flowdeck.engine.base.ambient import applied
from flowdeck.engine.base.environment import Environment
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.base.user_code import describe_error
from flowdeck.engine.journal.events import Event, Sent
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.reading import Follower
from flowdeck.engine.store.writer import Journal
from flowdeck.engine.traces.settings import wants_content
from flowdeck.engine.traces.spans import Span, SpanReader

_EVERY_SECONDS = 5.0
# How long a runner that has nothing else to do waits for the collector to take one batch.
_PATIENCE_SECONDS = 2.0
_MOST_SPANS, _MOST_CHARACTERS = 512, 1_000_000


class Tracer:
    def __init__(self, journal: Journal, environment: Environment) -> None:
        self._store, self._run_id, self._environment = journal.store, journal.view.id, environment
        self._traced_to = self._recorded_to = journal.view.sent.traced_to
        self._follower: Follower | None = None
        # Each with the position of the event that ended it.
        self._unsent: deque[tuple[int, Span]] = deque()
        self._round: asyncio.Task[str | None] | None = None
        self._due = time.monotonic() + _EVERY_SECONDS
        # The stop of the run that the latest round began after.
        self._covers: object = None
        self._asked_at: float | None = None
        self.is_busy = False

    def tick(self, journal: Journal, *, at_once: bool) -> None:
        """Records what has been sent, and starts another round if one is due. It never waits."""
        now, stop, reason = time.monotonic(), journal.view.stopped, None
        if self._round and self._round.done():
            reason, self._round, self._due = self._round.result(), None, now + _EVERY_SECONDS
        if self._round is None and (self._covers is not stop if at_once else now > self._due):
            # A failure is warned of only once it has left the stopped run's trace short.
            self._round, self._covers, reason = asyncio.create_task(self._catch_up()), stop if at_once else None, None
        is_late = self._asked_at is not None and now > self._asked_at + _PATIENCE_SECONDS
        self.is_busy = self._round is not None and not is_late
        if is_late:
            reason = f"the collector did not answer in {_PATIENCE_SECONDS:g} seconds"
        warning = f"The trace was not sent in full: {reason}. To send the rest: flowdeck resume {self._run_id}"
        warnings = [warning] if reason and at_once and not journal.view.warnings.has("", warning) else []
        if warnings or self._traced_to > self._recorded_to:
            self._recorded_to = self._traced_to
            journal.record_sent(Sent(traced_to=self._traced_to), warnings)

    def abandon(self) -> None:
        if self._round:
            self._round.cancel()

    async def _catch_up(self) -> str | None:
        """Gives the reason if spans are left unsent."""
        try:
            await in_thread(partial(import_module, "flowdeck.engine.traces.exporting"))
            # What the collector has not taken goes first, so that no more piles up while it is down.
            if reason := await self._send():
                return reason
            await in_thread(self._read)
            return await self._send()
        except Exception as error:
            # Such as a setting that the exporter refuses. No trace is worth failing a run for.
            return describe_error(error)
        finally:
            self._asked_at = None

    def _read(self) -> None:
        if self._follower is None:
            self._follower = Follower(self._store, self._run_id)
            self._reader = SpanReader(self._follower.view, with_content=wants_content(self._environment))
        follower = self._follower

        def take(_: RunView, event: Event) -> None:
            spans = list(self._reader.read(event))
            if follower.position > self._traced_to:
                self._unsent += ((follower.position, span) for span in spans)

        follower.poll(take)

    async def _send(self) -> str | None:
        from flowdeck.engine.traces.exporting import export

        while self._follower and (batch := self._next_batch()):
            self._asked_at = time.monotonic()
            with applied(self._environment):
                if reason := await in_thread(partial(export, self._follower.view, batch)):
                    return reason
            self._asked_at = None
            position, _ = [self._unsent.popleft() for _ in batch][-1]
            # One event may end more spans than a batch holds.
            self._traced_to = self._unsent[0][0] - 1 if self._unsent else position
        return None

    def _next_batch(self) -> list[Span]:
        batch: list[Span] = []
        size = 0
        for _, span in self._unsent:
            size += sum(len(value) for value in span.description.attributes.values() if isinstance(value, str))
            if batch and (len(batch) == _MOST_SPANS or size > _MOST_CHARACTERS):
                break
            batch.append(span)
        return batch
