"""The default store: one SQLite file in WAL mode, and a lock file for each run."""

import fcntl
import getpass
import os
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.journal import events as ev
from flowdeck.engine.store.base import FORMAT_VERSION, RunGoneError, Store
from flowdeck.engine.store.blobs import chunks_of, names_a_blob
from flowdeck.engine.store.packing import LARGE, Packer
from flowdeck.engine.store.sqlite_database import Database
from flowdeck.engine.store.sqlite_schema import prepare
from flowdeck.engine.store.tokens import TokenTables

_PAGE = 5_000
# By how many events they insert.
_INSERTS = {n: "INSERT INTO events (run, data) VALUES " + ", ".join(["(?1, ?)"] * n) for n in range(1, 16)}
# Events that touch no table but their own while nothing streams.
_PLAIN = frozenset((ev.NodeStarted, ev.NodeEnded, ev.Noted, ev.EffectStarted, ev.EffectEnded))
_LAST_POSITION = "(SELECT max(position) FROM events WHERE run = number)"
_LISTED = f"SELECT id, CASE WHEN summary_position = {_LAST_POSITION} THEN summary END FROM runs"
_WORTH_RECLAIMING_BYTES = 2**20
_HANDOVER_SECONDS, _LONGEST_LOOK_SECONDS = 0.05, 10


class SqliteStore(Store):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._db = Database(folder / "flowdeck.db")
        self._numbers: dict[str, int] = {}
        try:
            prepare(self, self._db)
        except BaseException:
            self._db.close()
            raise

    def create(self, run_id: str, created: ev.RunCreated, blobs: Sequence[bytes] = ()) -> None:
        packer = Packer(blobs)
        data = packer.pack(ev.encode_event(created))
        with self._db.transaction():
            insert = "INSERT INTO runs (id, format, eval) VALUES (?, ?, ?)"
            number = self._db.execute(insert, (run_id, FORMAT_VERSION, created.options.eval_id)).lastrowid
            assert number
            self.save_blobs(number, packer)
            self._db.execute("INSERT INTO events (run, data) VALUES (?, ?)", (number, data))

    def read_commands(self, run_id: str, after: int) -> list[tuple[int, ev.Event]]:
        query = """SELECT position, data FROM events INDEXED BY commands_of_run
                   WHERE run = ? AND position > ? AND is_command ORDER BY position"""
        return list(self._unpacker(run_id).events(self._db.rows(query, self._number(run_id), after)))

    def wait(self, run_id: str, timeout: float) -> bool:
        if timeout:
            time.sleep(min(timeout, 0.05))
        return True

    def runs(self, prefix: str = "", limit: int | None = None) -> list[tuple[str, bytes | None]]:
        which = "id >= ?1 AND id < ?1 || 'g' ORDER BY eval NOT IN ('', id)," if prefix else "eval = '' ORDER BY"
        return self._db.rows(f"{_LISTED} WHERE {which} number DESC LIMIT ?2", prefix, limit or -1)

    def evals(self, limit: int | None = None) -> list[tuple[str, bytes | None]]:
        return self._db.rows(f"{_LISTED} WHERE eval = id ORDER BY number DESC LIMIT ?", limit or -1)

    def runs_of_eval(self, eval_id: str) -> list[str]:
        return [run_id for (run_id,) in self._db.rows("SELECT id FROM runs WHERE eval = ?1 AND id != ?1", eval_id)]

    @property
    def tokens(self) -> TokenTables:
        def read(query: str, *parameters: object) -> list[Any]:
            return self._db.rows(query.format(schema=""), *parameters)

        def write(query: str, *parameters: object) -> list[Any]:
            # A power cut must not bring a revoked token back.
            with self._db.transaction(sync=True):
                return read(query, *parameters)

        return TokenTables(read, write)

    def lease(self, run_id: str) -> "_SqliteLease | None":
        started = time.monotonic()
        while (lock := self._lock(run_id, fcntl.LOCK_EX)) is None:
            # Another process's `is_leased` holds the file too, and in a busy one for longer than a moment.
            waited = time.monotonic() - started
            if waited > _LONGEST_LOOK_SECONDS or (waited > _HANDOVER_SECONDS and self.is_leased(run_id)):
                return None
            time.sleep(0.005)
        return _SqliteLease(self, run_id, lock)

    def is_leased(self, run_id: str) -> bool:
        # Shared, so that two who only look never take each other for a runner.
        if (lock := self._lock(run_id, fcntl.LOCK_SH)) is not None:
            os.close(lock)
        return lock is None

    def delete(self, run_id: str) -> None:
        with self._db.transaction():
            number = self._number(run_id)
            # Triggers free the blobs that no other run refers to.
            for table, column in (("events", "run"), ("pauses", "run"), ("runs", "number")):
                self._db.execute(f"DELETE FROM {table} WHERE {column} = ?", (number,))
            (self._db.locks / run_id).unlink(missing_ok=True)
            del self._numbers[run_id]

    def reclaim_space(self) -> None:
        # Free pages are used again anyway, so a failure loses nothing.
        with suppress(StoreError):
            free, pages, size = (self._db.value(f"PRAGMA {n}") for n in ("freelist_count", "page_count", "page_size"))
            if free * size < _WORTH_RECLAIMING_BYTES or free * 4 < pages:
                return
            # A rewrite of the file would keep a runner waiting.
            if not any(self.is_leased(run_id) for run_id, summary in self.runs() + self.evals() if not summary):
                self._db.rows("VACUUM")
                self._db.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._db.close()

    def append(
        self, run_id: str, events: Sequence[ev.Event], streams: set[str], sync: bool, summary: bytes | None
    ) -> None:
        """`streams` holds the addresses that have streamed text in the store, and is kept up to date."""
        number = self._number(run_id)
        if not (sync or streams) and len(events) in _INSERTS and _PLAIN.issuperset(map(type, events)):
            encoded = list(map(ev.encode_event, events))
            together = b"".join(encoded)
            is_small = len(together) < LARGE or max(map(len, encoded)) < LARGE
            if is_small and not names_a_blob(together):
                # One statement is its own transaction, at half the cost. Most commits are of this kind.
                self._db.rows(_INSERTS[len(encoded)], number, *encoded)
                return
        packer = Packer()
        rows = [
            (number, packer.pack_event(event), event.address if type(event) is ev.Streamed else None)
            for event in events
        ]
        with self._db.transaction(sync):
            self.save_blobs(number, packer)
            self._db.executemany("INSERT INTO events (run, data, stream) VALUES (?, ?, ?)", rows)
            for event, (_, data, _) in zip(events, rows, strict=True):
                self._index(number, event, data, streams, summary)

    def save_blobs(self, number: int, packer: Packer) -> None:
        """Stores the blobs that are new, and records that the run refers to all. It needs an open transaction."""
        run = self._db.execute
        for key in (*packer.blobs, *packer.named):
            if not run("SELECT 1 FROM blob_chunks WHERE blob = ? LIMIT 1", (key,)).fetchall():
                if key not in packer.blobs:
                    continue
                for place, (chunk, data) in enumerate(chunks_of(packer.blobs[key])):
                    run("INSERT OR IGNORE INTO chunks VALUES (?, ?)", (chunk, data))
                    run("INSERT INTO blob_chunks VALUES (?, ?, ?)", (key, place, chunk))
            run("INSERT OR IGNORE INTO run_blobs VALUES (?, ?)", (number, key))

    def save_summary(self, number: int, summary: bytes | None) -> None:
        update = f"UPDATE runs SET summary = ?, summary_position = {_LAST_POSITION} WHERE number = ?"
        self._db.execute(update, (summary, number))

    def _index(self, number: int, event: ev.Event, data: bytes, streams: set[str], summary: bytes | None) -> None:
        run = self._db.execute
        if type(event) is ev.Streamed:
            streams.add(event.address)
        elif type(event) is ev.EffectEnded and event.address in streams:
            streams.discard(event.address)
            run("DELETE FROM events WHERE run = ? AND stream = ?", (number, event.address))
        elif type(event) is ev.PauseOpened:
            upsert = """INSERT INTO pauses VALUES (?, ?, 'open', ?) ON CONFLICT (id)
                        DO UPDATE SET state = 'open', data = excluded.data WHERE state = 'withdrawn'"""
            run(upsert, (event.id, number, data))
        elif type(event) is ev.PauseWithdrawn:
            run("UPDATE pauses SET state = 'withdrawn' WHERE id = ? AND state = 'open'", (event.id,))
        elif type(event) is ev.RunStopped or type(event) is ev.Sent:
            count = "SELECT count(*) FROM events INDEXED BY commands_of_run WHERE run = ? AND is_command"
            if run(count, (number,)).fetchone()[0] == event.commands_seen:
                self.save_summary(number, summary)
            if type(event) is ev.RunStopped and event.status in ev.FINAL_STATUSES:
                run("UPDATE pauses SET state = 'withdrawn' WHERE run = ? AND state = 'open'", (number,))
        elif type(event) is ev.RunnerStarted:
            run("UPDATE runs SET summary = NULL WHERE number = ?", (number,))

    def _send(self, commands: Sequence[tuple[str, ev.Command]]) -> list[bool]:
        with self._db.transaction(sync=True):
            return [self._add_command(run_id, command) for run_id, command in commands]

    def _add_command(self, run_id: str, command: ev.Command) -> bool:
        command.by = command.by or current_user()
        number, run_format = self._number(run_id), self._format(run_id)
        if isinstance(command, ev.Answered):
            claim = "UPDATE pauses SET state = 'answered' WHERE id = ? AND state = 'open'"
            if not self._db.execute(claim, (command.id,)).rowcount:
                return False
        packer = Packer()
        data = packer.pack(ev.encode_event(command), whole=run_format == 1)
        self.save_blobs(number, packer)
        self._db.execute("INSERT INTO events (run, data, is_command) VALUES (?, ?, 1)", (number, data))
        self._db.execute("UPDATE runs SET summary = NULL WHERE number = ?", (number,))
        return True

    def _commands_holding(self, run_id: str, text: bytes) -> list[ev.Event]:
        query = """SELECT data FROM events INDEXED BY commands_of_run
                   WHERE run = ? AND is_command AND instr(data, ?) ORDER BY position"""
        return [self._unpacker(run_id).event(data) for (data,) in self._db.rows(query, self._number(run_id), text)]

    def _put(self, run_id: str, packer: Packer) -> None:
        with self._db.transaction():
            self._format(run_id)
            self.save_blobs(self._number(run_id), packer)

    def _blob_chunks(self, keys: Collection[bytes]) -> Iterator[tuple[bytes, list[bytes]]]:
        query = "SELECT CAST(data AS BLOB) FROM blob_chunks JOIN chunks ON digest = chunk WHERE blob = ? ORDER BY place"
        for key in keys:
            yield key, [data for (data,) in self._db.rows(query, key)]

    def _pages(self, run_id: str, after: int) -> Iterator[list[tuple[int, bytes]]]:
        query = f"SELECT position, data FROM events WHERE run = ? AND position > ? ORDER BY position LIMIT {_PAGE}"
        while page := self._db.rows(query, self._number(run_id), after):
            yield page
            after = page[-1][0]

    def _end_row(self, run_id: str, *, last: bool, before: int = sys.maxsize) -> tuple[int, bytes] | None:
        order = "DESC" if last else "ASC"
        query = f"""SELECT position, data FROM events WHERE run = ? AND position < ? AND NOT is_command
                    ORDER BY position {order} LIMIT 1"""
        return next(iter(self._db.rows(query, self._number(run_id), before)), None)

    def _open_pause_ids(self) -> list[str]:
        return [pause_id for (pause_id,) in self._db.rows("SELECT id FROM pauses WHERE state = 'open' ORDER BY rowid")]

    def _pause_rows(self, prefix: str) -> list[tuple[str, bytes, str]]:
        query = """SELECT runs.id, data, state FROM pauses JOIN runs ON runs.number = run
                   WHERE pauses.id >= ?1 AND pauses.id < ?1 || 'g'"""
        return self._db.rows(query, prefix)

    def _number(self, run_id: str) -> int:
        if run_id not in self._numbers:
            if (number := self._db.value("SELECT number FROM runs WHERE id = ?", run_id)) is None:
                raise RunGoneError(run_id)
            self._numbers[run_id] = number
        return self._numbers[run_id]

    def _format(self, run_id: str) -> int:
        """Also raises if another process has deleted the run, which `_number` would not notice."""
        if (found := self._db.value("SELECT format FROM runs WHERE id = ?", run_id)) is None:
            raise RunGoneError(run_id)
        return int(found)

    def _lock(self, run_id: str, mode: int) -> int | None:
        with self._db.explained():
            lock = os.open(self._db.locks / run_id, os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            return None
        return lock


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


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"
