"""The SQLite store's tables, and their migration from format 1."""

import fcntl
from contextlib import suppress
from typing import TYPE_CHECKING

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.store import migration
from flowdeck.engine.store.base import FORMAT_VERSION, format_is_newer, migration_failed
from flowdeck.engine.store.packing import LARGE
from flowdeck.engine.store.sqlite_database import Database

if TYPE_CHECKING:
    from flowdeck.engine.store.sqlite import SqliteStore

_FORMAT_1 = (
    "CREATE TABLE runs (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, summary BLOB)",
    """CREATE TABLE events (position INTEGER PRIMARY KEY, run INTEGER NOT NULL, data BLOB NOT NULL,
                            is_command INTEGER NOT NULL DEFAULT 0, stream TEXT)""",
    "CREATE INDEX events_of_run ON events (run)",
    "CREATE INDEX commands_of_run ON events (run) WHERE is_command",
    "CREATE INDEX streams ON events (run, stream) WHERE stream IS NOT NULL",
    "CREATE TABLE pauses (id TEXT PRIMARY KEY, run INTEGER NOT NULL, state TEXT NOT NULL, data BLOB NOT NULL)",
    "CREATE INDEX pauses_of_run ON pauses (run)",
    "CREATE INDEX open_pauses ON pauses (state) WHERE state = 'open'",
)
# It only adds, so that a runner of format 1 that holds a run can go on writing.
_FORMAT_2 = (
    "ALTER TABLE runs ADD COLUMN format INTEGER NOT NULL DEFAULT 1",
    # The last event that the summary covers.
    "ALTER TABLE runs ADD COLUMN summary_position INTEGER",
    # The eval that the run belongs to, or that it is.
    "ALTER TABLE runs ADD COLUMN eval TEXT NOT NULL DEFAULT ''",
    "CREATE INDEX runs_of_eval ON runs (eval)",
    "CREATE INDEX evals ON runs (number) WHERE eval = id",
    "CREATE INDEX runs_to_migrate ON runs (number) WHERE format = 1",
    "CREATE TABLE run_blobs (run INTEGER NOT NULL, blob BLOB NOT NULL, PRIMARY KEY (run, blob)) WITHOUT ROWID",
    "CREATE INDEX runs_of_blob ON run_blobs (blob)",
    """CREATE TABLE blob_chunks (blob BLOB NOT NULL, place INTEGER NOT NULL, chunk BLOB NOT NULL,
                                 PRIMARY KEY (blob, place)) WITHOUT ROWID""",
    "CREATE INDEX blobs_of_chunk ON blob_chunks (chunk)",
    "CREATE TABLE chunks (digest BLOB PRIMARY KEY, data BLOB NOT NULL)",
    "CREATE TRIGGER run_deleted AFTER DELETE ON runs BEGIN DELETE FROM run_blobs WHERE run = old.number; END",
    """CREATE TRIGGER blob_unused AFTER DELETE ON run_blobs
       WHEN NOT EXISTS (SELECT 1 FROM run_blobs WHERE blob = old.blob)
       BEGIN DELETE FROM blob_chunks WHERE blob = old.blob; END""",
    """CREATE TRIGGER chunk_unused AFTER DELETE ON blob_chunks
       WHEN NOT EXISTS (SELECT 1 FROM blob_chunks WHERE chunk = old.chunk)
       BEGIN DELETE FROM chunks WHERE digest = old.chunk; END""",
    "CREATE TABLE tokens (name TEXT PRIMARY KEY, digest BLOB NOT NULL UNIQUE) WITHOUT ROWID",
    "CREATE TABLE sessions (digest BLOB PRIMARY KEY, token BLOB NOT NULL, expires REAL NOT NULL) WITHOUT ROWID",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_RUNS_TO_MIGRATE = "SELECT number, id FROM runs WHERE format = 1"


def prepare(store: "SqliteStore", db: Database) -> None:
    """Creates the tables of a new store, or migrates an older one."""
    version = db.value("PRAGMA user_version")
    if version > FORMAT_VERSION:
        raise format_is_newer(db.path, version, FORMAT_VERSION)
    if version < FORMAT_VERSION:
        try:
            _upgrade(store, db)
        except StoreError as error:
            if version == 0:
                raise
            raise migration_failed(error) from error
    elif any(not store.is_leased(run_id) for _, run_id in db.rows(_RUNS_TO_MIGRATE)):
        # The migration left these for later. They can be read as they are, so this may fail.
        with suppress(StoreError):
            _upgrade(store, db)
    db.rows("PRAGMA synchronous = NORMAL")
    # Each checkpoint waits for the disk twice, and the default has one every 300 quick steps.
    db.rows("PRAGMA wal_autocheckpoint = 4000")
    # On macOS a plain sync stops at the disk's cache.
    db.rows("PRAGMA fullfsync = ON")


def _upgrade(store: "SqliteStore", db: Database) -> None:
    # Processes take turns: switching to WAL does not wait for others, and a migration may outlast their timeout.
    with db.explained(), (db.locks / "setup").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if db.value("PRAGMA user_version") == 0:
            # Most commits are of a few hundred bytes, and each writes whole pages.
            db.rows("PRAGMA page_size = 2048")
            db.rows("PRAGMA journal_mode = WAL")
        # Nothing is deleted here, and zeroing the pages that values move out of would double the disk needed.
        zeroing = db.value("PRAGMA secure_delete")
        db.rows("PRAGMA secure_delete = FAST")
        with db.transaction():
            for statements in (_FORMAT_1, _FORMAT_2)[db.value("PRAGMA user_version") :]:
                for statement in statements:
                    db.execute(statement)
            runs = db.rows(_RUNS_TO_MIGRATE)
            for number, run_id in migration.runs_to_migrate(store, runs):
                _migrate_run(store, db, number, run_id)
        db.rows(f"PRAGMA secure_delete = {zeroing}")
        if runs:
            store.reclaim_space()


def _migrate_run(store: "SqliteStore", db: Database, number: int, run_id: str) -> None:
    db.execute("UPDATE runs SET summary = NULL, format = ? WHERE number = ?", (FORMAT_VERSION, number))
    for table, condition in (("events", "stream IS NULL"), ("pauses", "true")):
        large = f"SELECT rowid FROM {table} WHERE run = ? AND length(data) >= {LARGE} AND {condition}"
        for (row,) in db.rows(large, number):
            data = migration.repack(db.read_data(table, row), lambda packer: store.save_blobs(number, packer))
            db.execute(f"UPDATE {table} SET data = ? WHERE rowid = ?", (data, row))
    store.save_summary(number, migration.summarize(store, run_id))
