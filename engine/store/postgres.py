"""The shared store: journals in PostgreSQL, in the schema `flowdeck` that postgres.sql describes."""

import sys
import uuid
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.journal import events as ev
from flowdeck.engine.store.base import RunGoneError, Store
from flowdeck.engine.store.packing import LARGE, Packer
from flowdeck.engine.store.postgres_blobs import BLOB_PARAMETERS, blob_arguments, fetch_chunks, save_blobs
from flowdeck.engine.store.postgres_connection import LOCK_SPACE, Notifications, Server, Session
from flowdeck.engine.store.postgres_lease import PostgresLease
from flowdeck.engine.store.postgres_schema import prepare
from flowdeck.engine.store.tokens import TokenTables

_PAGE = 5_000
_EVENTS = "SELECT position, data FROM flowdeck.events WHERE run = %s AND position > %s AND ({}) ORDER BY position"
# A summary of format 1 holds the run's outputs.
_LISTED = "SELECT id, CASE WHEN format > 1 THEN summary END FROM flowdeck.runs"
_IS_LEASED = f"""
    SELECT CASE WHEN granted IS NOT NULL THEN holder IS NOT NULL ELSE EXISTS (
        SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = {LOCK_SPACE} AND objid = run::oid
        AND objsubid = 2 AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ) END FROM flowdeck.leases WHERE run = %s AND part = ''"""


class PostgresStore(Store):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._notifications = Notifications(session.server)
        self._numbers: dict[str, int] = {}

    @cached_property
    def id(self) -> str:
        """Tells this store from others, whatever address it is reached by."""
        return str(self.session.value("SELECT id FROM flowdeck.about"))

    def create(self, run_id: str, created: ev.RunCreated, blobs: Sequence[bytes] = ()) -> None:
        packer = Packer(blobs)
        data = packer.pack_event(created)
        arguments = blob_arguments({*packer.blobs, *packer.named}, packer.blobs)
        create = f"SELECT flowdeck.create_run(%s, %s, %s, {BLOB_PARAMETERS})"
        if not self.session.value(create, run_id, data, created.options.eval_id, *arguments):
            raise StoreError(f"The store already has a run {run_id}.")

    def read_commands(self, run_id: str, after: int) -> list[tuple[int, ev.Event]]:
        """With them comes what other workers wrote for the run's batches: the runner must take in both, in order."""
        return list(self.select(run_id, after, "command IS NOT NULL OR (part <> '' AND stream IS NULL)"))

    def wait(self, run_id: str, timeout: float) -> bool:
        return self._notifications.wait(self.number(run_id), timeout)

    def runs(self, prefix: str = "", limit: int | None = None) -> list[tuple[str, bytes | None]]:
        if not prefix:
            return self.session.rows(f"{_LISTED} WHERE eval = '' ORDER BY number DESC LIMIT %s", limit or None)
        query = f"{_LISTED} WHERE id >= %s AND id < %s ORDER BY eval NOT IN ('', id), number DESC LIMIT %s"
        return self.session.rows(query, prefix, f"{prefix}~", limit or None)

    def evals(self, limit: int | None = None) -> list[tuple[str, bytes | None]]:
        return self.session.rows(f"{_LISTED} WHERE eval = id ORDER BY number DESC LIMIT %s", limit or None)

    def runs_of_eval(self, eval_id: str) -> list[str]:
        rows = self.session.rows("SELECT id FROM flowdeck.runs WHERE eval = %s AND id <> eval", eval_id)
        return [run_id for (run_id,) in rows]

    @property
    def tokens(self) -> TokenTables:
        def execute(query: str, *parameters: object) -> list[Any]:
            return self.session.rows(query.format(schema="flowdeck.").replace("?", "%s"), *parameters)

        return TokenTables(execute, execute)

    def lease(self, run_id: str) -> PostgresLease | None:
        lease = PostgresLease(self.session, self.number(run_id))
        if lease.take():
            return lease
        self.created(run_id, brief=True)  # Raises if the run was deleted, which is not the same as held.
        return None

    def is_leased(self, run_id: str) -> bool:
        return bool(self.session.value(_IS_LEASED, self.number(run_id)))

    def delete(self, run_id: str) -> None:
        self.session.rows("SELECT true FROM flowdeck.delete_run(%s)", self.number(run_id))
        del self._numbers[run_id]

    def reclaim_space(self) -> None:
        """Leaves it to the server's autovacuum."""

    def close(self) -> None:
        self._notifications.close()
        self.session.close()

    def number(self, run_id: str) -> int:
        if run_id not in self._numbers:
            if (number := self.session.value("SELECT number FROM flowdeck.runs WHERE id = %s", run_id)) is None:
                raise RunGoneError(run_id)
            self._numbers[run_id] = number
        return self._numbers[run_id]

    def select(self, run_id: str, after: int, condition: str, *parameters: object) -> Iterator[tuple[int, ev.Event]]:
        """Yields the run's events that meet an SQL condition."""
        unpacker = self._unpacker(run_id)
        for page in self._select_pages(run_id, after, condition, *parameters):
            yield from unpacker.events(page)

    def _select_pages(
        self, run_id: str, after: int, condition: str, *parameters: object
    ) -> Iterator[list[tuple[int, bytes]]]:
        query = f"{_EVENTS.format(condition)} LIMIT {_PAGE}"
        while True:
            yield (page := self.session.rows(query, self.number(run_id), after, *parameters))
            if len(page) < _PAGE:
                return
            after = page[-1][0]

    def _commands_holding(self, run_id: str, text: bytes) -> list[ev.Event]:
        return [event for _, event in self.select(run_id, 0, "command IS NOT NULL AND position(%s IN data) > 0", text)]

    def _pages(self, run_id: str, after: int) -> Iterator[list[tuple[int, bytes]]]:
        return self._select_pages(run_id, after, "true")

    def _end_row(self, run_id: str, *, last: bool, before: int = sys.maxsize) -> tuple[int, bytes] | None:
        order = "DESC" if last else "ASC"
        query = f"""SELECT position, data FROM flowdeck.events WHERE run = %s AND position < %s AND command IS NULL
                    ORDER BY position {order} LIMIT 1"""
        return next(iter(self.session.rows(query, self.number(run_id), before)), None)

    def _send(self, commands: Sequence[tuple[str, ev.Command]]) -> list[bool]:
        user = "" if all(command.by for _, command in commands) else self.session.value("SELECT session_user::text")
        for _, command in commands:
            command.by = command.by or user
        numbers = [self.number(run_id) for run_id, _ in commands]
        packed = [self._pack_command(run_id, command) for run_id, command in commands]
        pauses = [command.id if isinstance(command, ev.Answered) else None for _, command in commands]
        # Runs are locked in one order, so that two senders cannot wait for each other.
        query = """SELECT place, flowdeck.send(run, command, data, pause)
                   FROM unnest(%s::integer[], %s::uuid[], %s::bytea[], %s::text[])
                   WITH ORDINALITY AS given (run, command, data, pause, place) ORDER BY run, place"""
        rows = sorted(self.session.rows(query, numbers, [uuid.uuid4() for _ in commands], packed, pauses))
        for (run_id, _), (_, sent) in zip(commands, rows, strict=True):
            if sent is None:
                raise RunGoneError(run_id)
        return [sent for _, sent in rows]

    def _pack_command(self, run_id: str, command: ev.Command) -> bytes:
        data = ev.encode_event(command)
        if len(data) < LARGE:
            return data
        packer, run_format = Packer(), "SELECT format FROM flowdeck.runs WHERE number = %s"
        data = packer.pack(data, whole=self.session.value(run_format, self.number(run_id)) == 1)
        self._put(run_id, packer)
        return data

    def _put(self, run_id: str, packer: Packer) -> None:
        if not save_blobs(self.session, self.number(run_id), packer):
            raise RunGoneError(run_id)

    def _blob_chunks(self, keys: Collection[bytes]) -> Iterator[tuple[bytes, list[bytes]]]:
        return fetch_chunks(self.session, keys)

    def _open_pause_ids(self) -> list[str]:
        rows = self.session.rows("SELECT id FROM flowdeck.pauses WHERE state = 'open' ORDER BY number")
        return [pause_id for (pause_id,) in rows]

    def _pause_rows(self, prefix: str) -> list[tuple[str, bytes, str]]:
        query = """SELECT runs.id, data, state FROM flowdeck.pauses JOIN flowdeck.runs ON runs.number = run
                   WHERE pauses.id >= %s AND pauses.id < %s ORDER BY pauses.id"""
        return self.session.rows(query, prefix, f"{prefix}~")


def open_postgres(url: str) -> PostgresStore:
    store = PostgresStore(Session(Server(url)))
    try:
        prepare(store)
    except BaseException:
        store.close()
        raise
    return store
