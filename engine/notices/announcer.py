"""Sends a run's notices beside its work, and records those that arrived."""

import asyncio
import time
from functools import partial
from importlib import import_module
from typing import NamedTuple

from flowdeck.engine.base.ambient import applied
from flowdeck.engine.base.notice_addresses import AddressError, filled
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.journal.events import Sent
from flowdeck.engine.notices.receivers import Receiver
from flowdeck.engine.notices.subjects import Subject, unannounced
from flowdeck.engine.notices.wording import Notice, compose
from flowdeck.engine.store.writer import Journal

# While the run works, reviews gather for a time that doubles with each notice, so that a long loop sends few.
_FIRST_GATHERING_SECONDS, _LONGEST_GATHERING_SECONDS = 2.0, 300.0
# While they still open in quick succession, they gather for this much longer at most.
_LONGEST_BURST_SECONDS = 15
_PATIENCE_SECONDS = 10


class _Sending(NamedTuple):
    subject: Subject
    # Each gives a warning, or None once its receiver has the notice.
    tasks: list[asyncio.Task[str | None]]


class Announcer:
    """A notice is recorded after it is sent, so a kill can repeat one but never lose it."""

    def __init__(self) -> None:
        self.receivers: list[Receiver] = []
        self.environment: dict[str, str] = {}
        self._under_way: list[_Sending] = []
        # What reached nobody is left to the next runner.
        self._tried: set[str] = set()
        self._pauses_seen = 0
        self._due: float | None = None
        self._quiet_at = 0.0
        self._gathering = _FIRST_GATHERING_SECONDS

    @property
    def occasions(self) -> set[str]:
        return {occasion for receiver in self.receivers for occasion in receiver.occasions}

    @property
    def is_busy(self) -> bool:
        return bool(self._under_way)

    def unusable(self) -> list[str]:
        """Warns of each address that lacks a variable, before there is anything to send to it."""
        warnings = []
        for receiver in self.receivers:
            try:
                filled(receiver.address, self.environment)
            except AddressError as error:
                warnings.append(_not_sent(receiver, str(error)))
        return warnings

    def tick(self, journal: Journal, *, at_once: bool) -> None:
        """Records the notices that are done with, and starts the next if it is due. It never waits."""
        for sending in [sending for sending in self._under_way if all(task.done() for task in sending.tasks)]:
            self._under_way.remove(sending)
            warnings = [warning for task in sending.tasks if (warning := task.result())]
            has_arrived = len(warnings) < len(sending.tasks)
            journal.record_sent(Sent(announced=sending.subject.keys if has_arrived else []), warnings)
        if not self.receivers or not (at_once or self._has_gathered(len(journal.view.pauses))):
            return
        self._due = None
        if at_once:
            self._gathering = _FIRST_GATHERING_SECONDS
        if subject := unannounced(journal.stored_view, self.occasions, self._tried):
            self._start(journal, subject)
            self._gathering = min(self._gathering * 2, _LONGEST_GATHERING_SECONDS)

    def abandon(self) -> None:
        for sending in self._under_way:
            for task in sending.tasks:
                task.cancel()

    def _has_gathered(self, pauses: int) -> bool:
        now = time.monotonic()
        if pauses != self._pauses_seen:
            self._pauses_seen, self._due = pauses, self._due or now + self._gathering
            self._quiet_at = min(now + _FIRST_GATHERING_SECONDS, self._due + _LONGEST_BURST_SECONDS)
        return self._due is not None and now >= max(self._due, self._quiet_at)

    def _start(self, journal: Journal, subject: Subject) -> None:
        self._tried.update(subject.keys)
        tasks = []
        for receiver in (receiver for receiver in self.receivers if subject.occasion in receiver.occasions):
            site = self.environment.get("FLOWDECK_URL", "")
            notice = compose(journal.stored_view, subject, journal.secrets, site, with_content=receiver.with_content)
            tasks.append(asyncio.create_task(self._send(receiver, notice)))
        self._under_way.append(_Sending(subject, tasks))

    async def _send(self, receiver: Receiver, notice: Notice) -> str | None:
        # The import is slow, and is not the receiver's time.
        await in_thread(partial(import_module, "flowdeck.engine.notices.delivery"))
        from flowdeck.engine.notices.delivery import deliver

        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                with applied(self.environment):
                    reason = await in_thread(partial(deliver, filled(receiver.address, self.environment), notice))
        except AddressError as error:
            reason = str(error)
        except TimeoutError:
            reason = f"it did not answer in {_PATIENCE_SECONDS} seconds"
        except Exception as error:
            # No notice is worth failing a run for. The error's own text may quote the address.
            reason = f"Apprise raised {type(error).__name__}"
        return reason and _not_sent(receiver, reason)


def _not_sent(receiver: Receiver, reason: str) -> str:
    return f"A notice cannot be sent to {receiver.label}: {reason}."
