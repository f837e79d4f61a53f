"""The right to write in PostgreSQL. The server checks it at every write, so a holder that was replaced cannot."""

import uuid
from collections.abc import Sequence
from contextlib import suppress

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.journal import events as ev
from flowdeck.engine.store.packing import Packer
from flowdeck.engine.store.postgres_blobs import save_blobs
from flowdeck.engine.store.postgres_connection import Session

_CLAIM = """
    UPDATE flowdeck.leases SET holder = %s, granted = %s, appends = 0, calls_in_flight = 0
    WHERE run = %s AND part = %s AND {} RETURNING true"""


class LeaseLostError(StoreError):
    def __init__(self) -> None:
        super().__init__("Another runner has taken this run over, so this one has stopped.")


class PostgresLease:
    """For a whole run, or with `part`, for one batch of its loop items."""

    def __init__(self, session: Session, run: int, part: str = "") -> None:
        self.session, self.run, self.part = session, run, part
        self.holder = uuid.uuid4()
        self._locked = False
        self._appends = 0
        self._streams: set[str] = set()
        self._failure: StoreError | None = None

    def take(self) -> bool:
        """Unless a living process or a Temporal worker holds it."""
        self._locked = self.session.lock(self.run)
        if self._locked and not self._claim(None, "(holder IS NULL OR granted IS NULL)"):
            self.release()
        return self._locked

    def seize(self, granted: float) -> bool:
        """From any holder but one to whom Temporal gave the work later than `granted`."""
        return self._claim(granted, "(holder IS NULL OR coalesce(granted, 0) <= %s)", granted)

    def append(self, events: Sequence[ev.Event], *, sync: bool = False, summary: bytes | None = None) -> None:
        """Every commit is synced, so `sync` adds nothing."""
        # A failed append may have been committed after all, and then another would double its events.
        if self._failure:
            raise self._failure
        self._appends += 1
        marks = [self._mark(event) for event in events]
        paid = (event for event in events if type(event) is ev.EffectEnded and not event.reused_from)
        spent = sum((event.usage for event in paid if event.usage), ev.Usage())
        packer = Packer()
        rows = [packer.pack_event(event) for event in events]
        try:
            # Blobs go first, so no event is ever without its values. If the run is gone, so is the lease.
            save_blobs(self.session, self.run, packer)
            if not self.session.value(
                "SELECT flowdeck.append(%s, %s, %s, %s, %b, %b, %b, %s, %s, %s, %s)",
                *(self.run, self.part, self.holder, self._appends),
                rows,
                [kind for kind, _ in marks],
                [key.encode() for _, key in marks],
                *(summary, spent.calls, spent.tokens, spent.priced_cost),
            ):
                raise LeaseLostError
        except StoreError as error:
            self._failure = error
            raise

    def release(self) -> None:
        if self._locked:
            self._locked = False
            self.session.unlock(self.run)
        elif not self._failure:
            # Whoever comes next seizes it anyway.
            with suppress(StoreError):
                free = "UPDATE flowdeck.leases SET holder = NULL WHERE run = %s AND holder = %s"
                self.session.rows(free, self.run, self.holder)

    def _claim(self, granted: float | None, condition: str, *parameters: object) -> bool:
        return bool(self.session.rows(_CLAIM.format(condition), self.holder, granted, self.run, self.part, *parameters))

    def _mark(self, event: ev.Event) -> tuple[str, str]:
        """What the server must do for the event besides storing it, and to what."""
        match event:
            case ev.Streamed():
                self._streams.add(event.address)
                return "stream", event.address
            case ev.EffectEnded() if event.address in self._streams:
                self._streams.discard(event.address)
                return "stream_end", event.address
            case ev.PauseOpened():
                return "open", event.id
            case ev.PauseWithdrawn():
                return "withdraw", event.id
            case ev.RunnerStarted():
                return "start", ""
            case ev.RunStopped():
                return "end" if event.status in ev.FINAL_STATUSES else "stop", str(event.commands_seen)
            case ev.Sent() if event.commands_seen is not None:
                return "stop", str(event.commands_seen)
        return "", ""
