"""One connection to the SQLite file, for any thread, whose errors say what to do."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flowdeck.engine.base.errors import StoreError

_BUSY_SECONDS = 20
_REMEDIES = {
    "SQLITE_FULL": "The disk is full. Free some space, then resume",
    "SQLITE_IOERR": "The disk may be full or failing",
    "SQLITE_BUSY": "Another program keeps it locked. Close that program, then try again",
    "SQLITE_READONLY": "It is read-only. Make it writable, or set FLOWDECK_HOME to another folder",
    "SQLITE_CANTOPEN": "Check its folder's permissions, or set FLOWDECK_HOME to another folder",
    "SQLITE_CORRUPT": "It is damaged, and has been left as it is. Move it aside to start a new one",
    "SQLITE_NOTADB": "It is damaged, and has been left as it is. Move it aside to start a new one",
}


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.locks = path.parent / "locks"
        self._mutex = threading.RLock()
        with self.explained():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.locks.mkdir(mode=0o700, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            self._connection = sqlite3.connect(
                path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        # For use inside `transaction`.
        self.execute, self.executemany = self._connection.execute, self._connection.executemany

    def rows(self, query: str, *parameters: object) -> list[Any]:
        with self._mutex:
            try:
                return self.execute(query, parameters).fetchall()
            except sqlite3.Error as error:
                raise self._failure(error) from error

    def value(self, query: str, *parameters: object) -> Any:
        """Gives the first column of the first row, or None if there is no row."""
        rows = self.rows(query, *parameters)
        return rows[0][0] if rows else None

    def read_data(self, table: str, row: int) -> bytes:
        """Reads a row's `data` with one copy in memory, where a query would make two. It needs an open transaction."""
        with self._connection.blobopen(table, "data", row, readonly=True) as blob:
            return blob.read()

    @contextmanager
    def transaction(self, sync: bool = False) -> Iterator[None]:
        with self._mutex, self.explained():
            if sync:
                self.execute("PRAGMA synchronous = FULL")
            try:
                self.execute("BEGIN IMMEDIATE")
                yield
                self.execute("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self.execute("ROLLBACK")
                if sync:
                    self.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._failure(error) from error

    def close(self) -> None:
        with self._mutex:
            self._connection.close()

    def _failure(self, error: Exception) -> StoreError:
        code = "_".join(getattr(error, "sqlite_errorname", "SQLITE_CANTOPEN").split("_")[:2])
        remedy = _REMEDIES.get(code, "Nothing that it holds was changed")
        return StoreError(f"The store {self.path} cannot be used: {error}. {remedy}.")
