"""The shared store: journals in PostgreSQL, in the schema `flowdeck` that postgres.sql describes."""

import time
import uuid
from collections.abc import Iterator
from functools import cached_property
from importlib import resources

import msgspec

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.journal import events as ev
from flowdeck.engine.store.base import OpenPauses, format_is_newer, run_is_gone
from flowdeck.engine.store.postgres_connection import LOCK_SPACE, Notifications, Server, Session
from flowdeck.engine.store.postgres_lease import PostgresLease

FORMAT_VERSION = 1
_PAGE = 5_000
_EVENTS = "SELECT position, data FROM flowdeck.events WHERE run = %s AND position > %s AND ({}) ORDER BY position"
_PAUSES = "SELECT runs.id, data, state FROM flowdeck.pauses JOIN flowdeck.runs ON runs.number = run"
_IS_SET_UP = "SELECT true FROM pg_tables WHERE schemaname = 'flowdeck' AND tablename = 'about'"
_IS_LEASED = f"""
    SELECT CASE WHEN granted IS NOT NULL THEN holder IS NOT NULL ELSE EXISTS (
        SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = {LOCK_SPACE} AND objid = run::oid
        AND objsubid = 2 AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ) END FROM flowdeck.leases WHERE run = %s AND part = ''"""


class PostgresStore:
    def __init__(self, session: Session) -> None:
        self.session = session
        self._notifications = Notifications(session.server)
        self._numbers: dict[str, int] = {}
        self._open = OpenPauses(self)

    @cached_property
    def id(self) -> str:
        """Tells this store from others, whatever address it is reached by."""
        return str(self.session.value("SELECT id FROM flowdeck.about"))

    def create(self, run_id: str, created: ev.RunCreated) -> None:
        if not self.session.value("SELECT flowdeck.create_run(%s, %s)", run_id, ev.encode_event(created)):
            raise StoreError(f"The store already has a run {run_id}.")

    def send(self, run_id: str, command: ev.Command) -> bool:
        command.by = command.by or self.session.value("SELECT session_user::text")
        pause_id = command.id if isinstance(command, ev.Answered) else None
        query = "SELECT flowdeck.send(%s, %s, %s, %s)"
        sent = self.session.value(query, self.number(run_id), uuid.uuid4(), ev.encode_event(command), pause_id)
        if sent is None:
            raise run_is_gone(run_id)
        return bool(sent)

    def read(self, run_id: str, after: int = 0) -> Iterator[tuple[int, ev.Event]]:
        return self.select(run_id, after, "true")

    def read_commands(self, run_id: str, after: int) -> list[tuple[int, ev.Event]]:
        """With them comes what other workers wrote for the run's batches: the runner must take in both, in order."""
        return list(self.select(run_id, after, "command IS NOT NULL OR (part <> '' AND stream IS NULL)"))

    def wait(self, run_id: str, timeout: float) -> bool:
        return self._notifications.wait(self.number(run_id), timeout)

    def created(self, run_id: str) -> ev.RunCreated:
        query = "SELECT data FROM flowdeck.events WHERE run = %s AND position = 1"
        if (data := self.session.value(query, self.number(run_id))) is None:
            raise run_is_gone(run_id)
        event = self._decode(data)
        assert isinstance(event, ev.RunCreated)
        return event

    def runs(self, prefix: str = "", limit: int | None = None) -> list[tuple[str, bytes | None]]:
        query = "SELECT id, summary FROM flowdeck.runs WHERE starts_with(id, %s) ORDER BY number DESC LIMIT %s"
        return self.session.rows(query, prefix, limit or None)

    def open_pauses(self) -> list[tuple[str, ev.PauseOpened]]:
        rows = self.session.rows("SELECT id FROM flowdeck.pauses WHERE state = 'open' ORDER BY number")
        return self._open.with_ids([pause_id for (pause_id,) in rows])

    def find_pauses(self, prefix: str) -> list[tuple[str, ev.PauseOpened, bool]]:
        return self._pauses("WHERE starts_with(pauses.id, %s) ORDER BY pauses.id", prefix)

    def lease(self, run_id: str) -> PostgresLease | None:
        lease = PostgresLease(self.session, self.number(run_id))
        if lease.take():
            return lease
        self.created(run_id)  # Raises if the run was deleted, which is not the same as held.
        return None

    def is_leased(self, run_id: str) -> bool:
        return bool(self.session.value(_IS_LEASED, self.number(run_id)))

    def delete(self, run_id: str) -> None:
        self.session.rows("SELECT true FROM flowdeck.delete_run(%s)", self.number(run_id))
        del self._numbers[run_id]

    def close(self) -> None:
        self._notifications.close()
        self.session.close()

    def number(self, run_id: str) -> int:
        if run_id not in self._numbers:
            if (number := self.session.value("SELECT number FROM flowdeck.runs WHERE id = %s", run_id)) is None:
                raise run_is_gone(run_id)
            self._numbers[run_id] = number
        return self._numbers[run_id]

    def select(self, run_id: str, after: int, condition: str, *parameters: object) -> Iterator[tuple[int, ev.Event]]:
        """The run's events that meet an SQL condition."""
        query = f"{_EVENTS.format(condition)} LIMIT {_PAGE}"
        while True:
            page = self.session.rows(query, self.number(run_id), after, *parameters)
            for after, data in page:
                yield after, self._decode(data)
            if len(page) < _PAGE:
                return

    def _pauses(self, clause: str, *parameters: object) -> list[tuple[str, ev.PauseOpened, bool]]:
        rows = self.session.rows(f"{_PAUSES} {clause}", *parameters)
        found = ((run, self._decode(data), state == "open") for run, data, state in rows)
        return [(run, pause, is_open) for run, pause, is_open in found if isinstance(pause, ev.PauseOpened)]

    def _decode(self, data: bytes) -> ev.Event:
        try:
            event: ev.Event = ev.decode_event(data)
        except msgspec.DecodeError as error:
            raise self.session.server.failure(error, "An event is damaged, and has been left as it is") from error
        return event


def open_postgres(url: str) -> PostgresStore:
    session = Session(Server(url))
    try:
        _set_up(session)
        if (version := session.value("SELECT format FROM flowdeck.about")) > FORMAT_VERSION:
            raise format_is_newer(session.server, version, FORMAT_VERSION)
    except StoreError:
        session.close()
        raise
    return PostgresStore(session)


def _set_up(session: Session) -> None:
    # Those that meet a new store take turns, under a number that no run has.
    while not session.value(_IS_SET_UP):
        if not session.lock(0):
            time.sleep(0.05)
            continue
        if not session.value(_IS_SET_UP):
            session.rows(resources.files(__package__).joinpath("postgres.sql").read_text())
        session.unlock(0)
