"""Creates the schema of a new PostgreSQL store, and migrates one of format 1."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import resources
from typing import TYPE_CHECKING

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.store import migration
from flowdeck.engine.store.base import FORMAT_VERSION, format_is_newer, migration_failed
from flowdeck.engine.store.packing import LARGE
from flowdeck.engine.store.postgres_blobs import save_blobs
from flowdeck.engine.store.postgres_connection import Session

if TYPE_CHECKING:
    from flowdeck.engine.store.postgres import PostgresStore

_SCRIPTS = ("postgres.sql", "postgres_format_2.sql")
_IS_SET_UP = "SELECT true FROM pg_tables WHERE schemaname = 'flowdeck' AND tablename = 'about'"
_RUNS_TO_MIGRATE = "SELECT number, id FROM flowdeck.runs WHERE format = 1 ORDER BY number"


def prepare(store: "PostgresStore") -> None:
    session = store.session
    version = _version(session)
    if version > FORMAT_VERSION:
        raise format_is_newer(session.server, version, FORMAT_VERSION)
    if version < FORMAT_VERSION:
        try:
            _upgrade(store)
        except StoreError as error:
            if version == 0:
                raise
            raise migration_failed(error) from None
    elif any(not store.is_leased(run_id) for _, run_id in session.rows(_RUNS_TO_MIGRATE)):
        # The migration left these for later. They can be read as they are, so this may fail.
        with suppress(StoreError):
            _upgrade(store)


def _version(session: Session) -> int:
    return int(session.value("SELECT format FROM flowdeck.about")) if session.value(_IS_SET_UP) else 0


def _upgrade(store: "PostgresStore") -> None:
    session = store.session
    with _turn(session), session.transaction():
        for script in _SCRIPTS[_version(session) :]:
            session.rows(resources.files(__package__).joinpath(script).read_text())
        # Keeps writers out from the start, as taking their rows one by one could deadlock with them.
        session.rows("LOCK TABLE flowdeck.runs IN EXCLUSIVE MODE")
        for number, run_id in migration.runs_to_migrate(store, session.rows(_RUNS_TO_MIGRATE)):
            _migrate_run(store, number, run_id)


@contextmanager
def _turn(session: Session) -> Iterator[None]:
    """Makes processes take turns, under a lock number that no run has."""
    while not session.lock(0):
        time.sleep(0.05)
    try:
        yield
    finally:
        session.unlock(0)


def _migrate_run(store: "PostgresStore", number: int, run_id: str) -> None:
    session = store.session
    for table, key, condition in (("events", "position", "stream IS NULL"), ("pauses", "id", "true")):
        large = f"SELECT {key} FROM flowdeck.{table} WHERE run = %s AND length(data) >= {LARGE} AND {condition}"
        for (row,) in session.rows(large, number):
            data = session.value(f"SELECT data FROM flowdeck.{table} WHERE run = %s AND {key} = %s", number, row)
            data = migration.repack(data, lambda packer: save_blobs(session, number, packer))
            session.rows(f"UPDATE flowdeck.{table} SET data = %s WHERE run = %s AND {key} = %s", data, number, row)
    update = "UPDATE flowdeck.runs SET format = %s, summary = %s WHERE number = %s"
    session.rows(update, FORMAT_VERSION, migration.summarize(store, run_id), number)
