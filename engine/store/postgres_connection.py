"""Connections to PostgreSQL that come back when they are lost, and whose errors never show the password."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from flowdeck.engine.base.errors import StoreError

# The first half of every advisory lock's key, which keeps them apart from other programs'. A run's number is the other.
LOCK_SPACE = 0x666C6F77
_PATIENCE_SECONDS = 30
_LISTEN_SECONDS = 0.1
# Both ends notice within half a minute that the other's machine is gone, and that frees its locks.
_CLIENT_SETTINGS = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 25_000}
_SERVER_SETTINGS = "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_user_timeout = 25000"
# The timeout frees the locks of a client that has frozen.
_BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '60s'"
_BAD_URL = (
    "FLOWDECK_STORE is not a valid URL. Write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
    "with %40 for any other @, %2F for a / in the password, and %25 for %."
)


class Server:
    """Where the store is. It prints without its password."""

    def __init__(self, url: str) -> None:
        user, _, _ = url.partition("://")[2].rpartition("@")
        # libpq would take part of such a password for the host, and repeat it in its errors.
        if "@" in user or "/" in user:
            raise StoreError(_BAD_URL)
        try:
            given = conninfo_to_dict(url)
        except (psycopg.Error, ValueError):
            raise StoreError(_BAD_URL) from None
        self._settings: dict[str, Any] = {"application_name": "flowdeck", **_CLIENT_SETTINGS, **given}

    def __str__(self) -> str:
        user, host, port, name = (self._settings.get(key, "") for key in ("user", "host", "port", "dbname"))
        return f"postgresql://{user and f'{user}@'}{host}{port and f':{port}'}/{name}"

    def connect(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(**self._settings, autocommit=True)
        connection.execute(_SERVER_SETTINGS)
        return connection

    def failure(self, error: Exception, remedy: str) -> StoreError:
        reason = " ".join(str(error).partition("\n")[0].split()).rstrip(".")
        return StoreError(f"The store {self} cannot be used: {reason}. {remedy}.")


class Session:
    """One connection for any thread. A statement that loses it is sent again, so each must be safe to repeat."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self.mutex = threading.RLock()
        # The advisory locks that it should hold, and those of them that went with a lost connection.
        self._locks: set[int] = set()
        self._dropped: set[int] = set()
        self._closed = False
        self._in_transaction = False
        # Kept until the server is back, so that one outage is waited out only once.
        self._give_up: float | None = None
        try:
            self._connection = server.connect()
        except psycopg.Error as error:
            raise server.failure(error, "Check FLOWDECK_STORE, and that the server is running") from None

    def rows(self, query: str, *parameters: object) -> list[Any]:
        with self.mutex:
            delay = 0.0
            while not self._closed:
                try:
                    return self._execute(query, parameters)
                except psycopg.Error as error:
                    if self._in_transaction or not self._connection.closed:
                        raise self.server.failure(error, _remedy(error)) from None
                    self._give_up = self._give_up or time.monotonic() + _PATIENCE_SECONDS
                    if time.monotonic() > self._give_up:
                        remedy = f"It was tried for {_PATIENCE_SECONDS} s. When it is back, resume"
                        raise self.server.failure(error, remedy) from None
                time.sleep(delay)
                delay = min(delay + 0.1, 1)
            raise StoreError(f"The store {self.server} has been closed.")

    def value(self, query: str, *parameters: object) -> Any:
        """The first column of the first row; None if there is no row."""
        rows = self.rows(query, *parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits the statements inside as one. A lost connection fails them all, and nothing is sent again."""
        with self.mutex:
            self.rows(_BEGIN)
            self._in_transaction = True
            try:
                yield
                self.rows("COMMIT")
            except BaseException:
                with suppress(psycopg.Error):
                    self._connection.execute("ROLLBACK")
                raise
            finally:
                self._in_transaction = False

    def lock(self, number: int) -> bool:
        """Takes a lock that the server frees when this process dies."""
        with self.mutex:
            if number in self._locks or not self.value("SELECT pg_try_advisory_lock(%s, %s)", LOCK_SPACE, number):
                return False
            self._locks.add(number)
            return True

    def unlock(self, number: int) -> None:
        with self.mutex:
            self._locks.discard(number)
            self._dropped.discard(number)
            # If this fails the connection is gone, and the lock with it.
            with suppress(psycopg.Error):
                self._connection.execute("SELECT pg_advisory_unlock(%s, %s)", (LOCK_SPACE, number))

    def close(self) -> None:
        self._closed = True
        with self.mutex:
            self._connection.close()

    def _execute(self, query: str, parameters: tuple[object, ...]) -> list[Any]:
        if self._connection.closed:
            self._connection = self.server.connect()
            self._dropped = set(self._locks)
        # The server may take a while to see that the old connection is gone, so these are tried until they succeed.
        for number in list(self._dropped):
            taken = self._connection.execute("SELECT pg_try_advisory_lock(%s, %s)", (LOCK_SPACE, number))
            if taken.fetchone() == (True,):
                self._dropped.discard(number)
        # Only text mode takes several statements, as the schema is.
        cursor = self._connection.execute(query.encode(), parameters or None, binary=bool(parameters))
        self._give_up = None
        return cursor.fetchall() if cursor.description else []


def _remedy(error: psycopg.Error) -> str:
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        if str(error).startswith("must be owner"):
            return "Ask the schema's owner to run `flowdeck runs` once with this version"
        return "Ask the database's owner to grant it to your role"
    if isinstance(error, psycopg.errors.DiskFull):
        return "Free some space on the server, then resume"
    return "Nothing that it holds was changed"


class Notifications:
    """Hears of new events by LISTEN, on a connection and a thread of its own that start with the first `wait`."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._changed = threading.Condition()
        self._heard: Counter[str] = Counter()
        self._waiters = threading.local()
        self._closed = False

    def wait(self, number: int, timeout: float) -> bool:
        """Returns at once if there has been news since this thread last waited."""
        channel = f"flowdeck_{number}"
        seen = vars(self._waiters)
        with self._changed:
            if not self._heard:
                threading.Thread(target=self._keep_listening, daemon=True).start()
            self._heard.setdefault(channel, 0)
            self._changed.wait_for(lambda: self._closed or self._heard[channel] > seen.get(channel, 0), timeout)
            before, seen[channel] = seen.get(channel, 0), self._heard[channel]
            return bool(seen[channel] > before)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _keep_listening(self) -> None:
        while not self._closed:
            # Meanwhile waits end by their timeouts, and the reads after them report the fault.
            with suppress(psycopg.Error), self._server.connect() as connection:
                self._listen(connection)
            time.sleep(5 * _LISTEN_SECONDS)

    def _listen(self, connection: psycopg.Connection[Any]) -> None:
        listening: set[str] = set()
        while not self._closed:
            with self._changed:
                new = self._heard.keys() - listening
            for channel in new:
                connection.execute(f"LISTEN {channel}".encode())
                listening.add(channel)
                # Anything may have happened while nobody listened.
                self._announce(channel)
            for notice in connection.notifies(timeout=_LISTEN_SECONDS):
                self._announce(notice.channel)

    def _announce(self, channel: str) -> None:
        with self._changed:
            self._heard[channel] += 1
            self._changed.notify_all()
