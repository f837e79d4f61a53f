"""The default store: one SQLite file in WAL mode, and a lock file for each run."""

import fcntl
import getpass
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.journal import events as ev
from flowdeck.engine.store.base import OpenPauses, format_is_newer, run_is_gone

FORMAT_VERSION = 1
_BUSY_SECONDS = 20
_PAGE = 5_000
_MOST_IN_A_STATEMENT = 16
# Events that touch no table but their own while nothing streams.
_PLAIN = frozenset((ev.NodeStarted, ev.NodeEnded, ev.Noted, ev.EffectStarted, ev.EffectEnded))
_SCHEMA = (
    "CREATE TABLE runs (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, summary BLOB)",
    """CREATE TABLE events (position INTEGER PRIMARY KEY, run INTEGER NOT NULL, data BLOB NOT NULL,
                            is_command INTEGER NOT NULL DEFAULT 0, stream TEXT)""",
    "CREATE INDEX events_of_run ON events (run)",
    "CREATE INDEX commands_of_run ON events (run) WHERE is_command",
    "CREATE INDEX streams ON events (run, stream) WHERE stream IS NOT NULL",
    "CREATE TABLE pauses (id TEXT PRIMARY KEY, run INTEGER NOT NULL, state TEXT NOT NULL, data BLOB NOT NULL)",
    "CREATE INDEX pauses_of_run ON pauses (run)",
    "CREATE INDEX open_pauses ON pauses (state) WHERE state = 'open'",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_REMEDIES = {
    "SQLITE_FULL": "The disk is full. Free some space, then resume",
    "SQLITE_IOERR": "The disk may be full or failing",
    "SQLITE_BUSY": "Another program keeps it locked. Close that program, then try again",
    "SQLITE_READONLY": "It is read-only. Make it writable, or set FLOWDECK_HOME to another folder",
    "SQLITE_CANTOPEN": "Check its folder's permissions, or set FLOWDECK_HOME to another folder",
    "SQLITE_CORRUPT": "It is damaged, and has been left as it is. Move it aside to start a new one",
    "SQLITE_NOTADB": "It is damaged, and has been left as it is. Move it aside to start a new one",
}
_PAUSES = "SELECT runs.id, data, state FROM pauses JOIN runs ON runs.number = run"


class SqliteStore:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "flowdeck.db"
        self._locks = folder / "locks"
        self._mutex = threading.RLock()
        self._numbers: dict[str, int] = {}
        self._open = OpenPauses(self)
        with self._explained():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._locks.mkdir(mode=0o700, exist_ok=True)
            if not self._path.exists():
                self._path.touch(mode=0o600)
            self._db = sqlite3.connect(self._path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            self._prepare()

    def create(self, run_id: str, created: ev.RunCreated) -> None:
        with self._transaction():
            number = self._db.execute("INSERT INTO runs (id) VALUES (?)", (run_id,)).lastrowid
            self._db.execute("INSERT INTO events (run, data) VALUES (?, ?)", (number, ev.encode_event(created)))

    def send(self, run_id: str, command: ev.Command) -> bool:
        command.by = command.by or _user()
        with self._transaction(sync=True):
            number = self._number(run_id)
            if isinstance(command, ev.Answered):
                claim = "UPDATE pauses SET state = 'answered' WHERE id = ? AND state = 'open'"
                if not self._db.execute(claim, (command.id,)).rowcount:
                    return False
            insert = "INSERT INTO events (run, data, is_command) VALUES (?, ?, 1)"
            self._db.execute(insert, (number, ev.encode_event(command)))
            self._db.execute("UPDATE runs SET summary = NULL WHERE number = ?", (number,))
        return True

    def read(self, run_id: str, after: int = 0) -> Iterator[tuple[int, ev.Event]]:
        query = f"SELECT position, data FROM events WHERE run = ? AND position > ? ORDER BY position LIMIT {_PAGE}"
        while page := self._events(query, run_id, after):
            yield from page
            after = page[-1][0]

    def read_commands(self, run_id: str, after: int) -> list[tuple[int, ev.Event]]:
        query = """SELECT position, data FROM events INDEXED BY commands_of_run
                   WHERE run = ? AND position > ? AND is_command ORDER BY position"""
        return self._events(query, run_id, after)

    def wait(self, run_id: str, timeout: float) -> bool:
        if timeout:
            time.sleep(min(timeout, 0.05))
        return True

    def created(self, run_id: str) -> ev.RunCreated:
        query = "SELECT position, data FROM events WHERE run = ? AND position > ? ORDER BY position LIMIT 1"
        [(_, event)] = self._events(query, run_id, 0)
        assert isinstance(event, ev.RunCreated)
        return event

    def runs(self, prefix: str = "", limit: int | None = None) -> list[tuple[str, bytes | None]]:
        where = "WHERE id >= ?1 AND id < ?1 || 'g'" if prefix else ""
        return self._rows(f"SELECT id, summary FROM runs {where} ORDER BY number DESC LIMIT ?2", prefix, limit or -1)

    def open_pauses(self) -> list[tuple[str, ev.PauseOpened]]:
        rows = self._rows("SELECT id FROM pauses WHERE state = 'open' ORDER BY rowid")
        return self._open.with_ids([pause_id for (pause_id,) in rows])

    def find_pauses(self, prefix: str) -> list[tuple[str, ev.PauseOpened, bool]]:
        return self._pauses("WHERE pauses.id >= ?1 AND pauses.id < ?1 || 'g'", prefix)

    def lease(self, run_id: str) -> "_SqliteLease | None":
        # Waits out the moment that another process's `is_leased` holds the file.
        give_up = time.monotonic() + 0.05
        while (lock := self._lock(run_id, fcntl.LOCK_EX)) is None:
            if time.monotonic() > give_up:
                return None
            time.sleep(0.005)
        return _SqliteLease(self, run_id, lock)

    def is_leased(self, run_id: str) -> bool:
        # Shared, so that two who only look never take each other for a runner.
        if (lock := self._lock(run_id, fcntl.LOCK_SH)) is not None:
            os.close(lock)
        return lock is None

    def delete(self, run_id: str) -> None:
        with self._transaction():
            number = self._number(run_id)
            for table, column in (("events", "run"), ("pauses", "run"), ("runs", "number")):
                self._db.execute(f"DELETE FROM {table} WHERE {column} = ?", (number,))
            (self._locks / run_id).unlink(missing_ok=True)
            del self._numbers[run_id]

    def close(self) -> None:
        with self._mutex:
            self._db.close()

    def append(
        self, run_id: str, events: Sequence[ev.Event], streams: set[str], sync: bool, summary: bytes | None
    ) -> None:
        """`streams` holds the addresses that have streamed text in the store, and is kept up to date."""
        number = self._number(run_id)
        if not (sync or streams) and len(events) < _MOST_IN_A_STATEMENT and _PLAIN.issuperset(map(type, events)):
            # One statement is its own transaction, at half the cost. Most commits are of this kind.
            values = ", ".join(["(?1, ?)"] * len(events))
            self._rows(f"INSERT INTO events (run, data) VALUES {values}", number, *map(ev.encode_event, events))
            return
        with self._transaction(sync):
            rows = [
                (number, ev.encode_event(event), event.address if type(event) is ev.Streamed else None)
                for event in events
            ]
            self._db.executemany("INSERT INTO events (run, data, stream) VALUES (?, ?, ?)", rows)
            for event in events:
                self._index(number, event, streams, summary)

    def _index(self, number: int, event: ev.Event, streams: set[str], summary: bytes | None) -> None:
        run = self._db.execute
        if type(event) is ev.Streamed:
            streams.add(event.address)
        elif type(event) is ev.EffectEnded and event.address in streams:
            streams.discard(event.address)
            run("DELETE FROM events WHERE run = ? AND stream = ?", (number, event.address))
        elif type(event) is ev.PauseOpened:
            upsert = """INSERT INTO pauses VALUES (?, ?, 'open', ?) ON CONFLICT (id)
                        DO UPDATE SET state = 'open', data = excluded.data WHERE state = 'withdrawn'"""
            run(upsert, (event.id, number, ev.encode_event(event)))
        elif type(event) is ev.PauseWithdrawn:
            run("UPDATE pauses SET state = 'withdrawn' WHERE id = ? AND state = 'open'", (event.id,))
        elif type(event) is ev.RunnerStarted:
            run("UPDATE runs SET summary = NULL WHERE number = ?", (number,))
        elif type(event) is ev.RunStopped:
            count = "SELECT count(*) FROM events INDEXED BY commands_of_run WHERE run = ? AND is_command"
            if run(count, (number,)).fetchone()[0] == event.commands_seen:
                run("UPDATE runs SET summary = ? WHERE number = ?", (summary, number))
            if event.status in ev.FINAL_STATUSES:
                run("UPDATE pauses SET state = 'withdrawn' WHERE run = ? AND state = 'open'", (number,))

    def _prepare(self) -> None:
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version == 0:
            # Switching to WAL does not wait for other connections, so those that meet a new store take turns.
            with (self._locks / "setup").open("w") as turn:
                fcntl.flock(turn, fcntl.LOCK_EX)
                # Most commits are of a few hundred bytes, and each writes whole pages.
                self._db.execute("PRAGMA page_size = 2048")
                self._db.execute("PRAGMA journal_mode = WAL")
                with self._transaction():
                    if self._db.execute("PRAGMA user_version").fetchone()[0] == 0:
                        for statement in _SCHEMA:
                            self._db.execute(statement)
        elif version > FORMAT_VERSION:
            raise format_is_newer(self._path, version, FORMAT_VERSION)
        self._db.execute("PRAGMA synchronous = NORMAL")

    def _number(self, run_id: str) -> int:
        if run_id not in self._numbers:
            if not (rows := self._rows("SELECT number FROM runs WHERE id = ?", run_id)):
                raise run_is_gone(run_id)
            self._numbers[run_id] = rows[0][0]
        return self._numbers[run_id]

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        with self._mutex, self._explained():
            return self._db.execute(query, parameters).fetchall()

    def _events(self, query: str, run_id: str, after: int) -> list[tuple[int, ev.Event]]:
        rows = self._rows(query, self._number(run_id), after)
        with self._explained():
            return [(position, ev.decode_event(data)) for position, data in rows]

    def _pauses(self, clause: str, *parameters: object) -> list[tuple[str, ev.PauseOpened, bool]]:
        rows = self._rows(f"{_PAUSES} {clause}", *parameters)
        with self._explained():
            return [(run, msgspec.json.decode(data, type=ev.PauseOpened), state == "open") for run, data, state in rows]

    def _lock(self, run_id: str, mode: int) -> int | None:
        with self._explained():
            lock = os.open(self._locks / run_id, os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            return None
        return lock

    @contextmanager
    def _transaction(self, sync: bool = False) -> Iterator[None]:
        with self._mutex, self._explained():
            if sync:
                self._db.execute("PRAGMA synchronous = FULL")
            try:
                self._db.execute("BEGIN IMMEDIATE")
                yield
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")
                if sync:
                    self._db.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, msgspec.DecodeError) as error:
            code = "SQLITE_CORRUPT" if isinstance(error, msgspec.DecodeError) else "SQLITE_CANTOPEN"
            code = "_".join(getattr(error, "sqlite_errorname", code).split("_")[:2])
            remedy = _REMEDIES.get(code, "Nothing that it holds was changed")
            raise StoreError(f"The store {self._path} cannot be used: {error}. {remedy}.") from error


class _SqliteLease:
    def __init__(self, store: SqliteStore, run_id: str, lock: int) -> None:
        self._store, self._run_id, self._lock = store, run_id, lock
        self._streams: set[str] = set()

    def append(self, events: Sequence[ev.Event], *, sync: bool = False, summary: bytes | None = None) -> None:
        self._store.append(self._run_id, events, self._streams, sync, summary)

    def release(self) -> None:
        # A child that user code forked shares the lock, and closing alone would leave it held.
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        os.close(self._lock)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"
