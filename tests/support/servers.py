"""A real PostgreSQL and a real Temporal dev server on loopback, for the cluster's tests and its benchmark."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

PASSWORD = "tiger-lily-7391"


def wait_until(condition, seconds=90, what="the condition"):
    """The condition's first true value."""
    give_up = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < give_up, f"waited {seconds} s for {what}"
        time.sleep(0.05)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _program(name, package, *folders):
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", "")])
    found = shutil.which(name, path=path)
    assert found, f"`{name}` is not on the PATH. Install {package}, as .ci/run does."
    return found


class Postgres:
    def __init__(self, folder, fsync):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self.programs = Path(_program("initdb", "Debian's postgresql", *debian)).resolve().parent
        self._folder, self._fsync = folder, fsync
        self.port = free_port()
        # PostgreSQL refuses to run as root.
        self._as_owner = {"cwd": folder, "user": "nobody" if os.geteuid() == 0 else None}
        (folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:
            for path in (folder, folder / "password"):
                shutil.chown(path, "nobody")
        options = ["-D", "data", "-U", "owner", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-locale"]
        subprocess.run(
            [self.programs / "initdb", *options, "--no-sync"], stdout=subprocess.DEVNULL, check=True, **self._as_owner
        )

    def url(self, database="postgres", role="owner"):
        return f"postgresql://{role}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def start(self):
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", f"fsync={self._fsync}"]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen([self.programs / "postgres", *options], stderr=log, **self._as_owner)
        wait_until(self._answers, what="PostgreSQL to start")

    def crash(self):
        """Ends it at once, with no checkpoint."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def execute(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def new_database(self):
        self.execute(f"CREATE DATABASE {(name := f'flows_{secrets.token_hex(4)}')}")
        return self.url(name)

    def drop_connections(self):
        """How many of Flowdeck's it ended."""
        ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'flowdeck'"
        return len(self.execute(ending))

    def _answers(self):
        import psycopg

        assert self._process.poll() is None, (self._folder / "log").read_text()
        with suppress(psycopg.OperationalError):
            return self.execute("SELECT 1")


@contextmanager
def running_postgres(fsync="on"):
    # Not under pytest's folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="flowdeck-postgres-") as folder:
        server = Postgres(Path(folder), fsync)
        try:
            server.start()
            yield server
        finally:
            server.crash()


@contextmanager
def running_temporal():
    """Gives its HOST:PORT."""
    program = _program("temporal", "conda-forge's temporalio-cli", Path(sys.prefix, "temporal", "bin"))
    address = f"127.0.0.1:{(port := free_port())}"
    command = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    command += ["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = subprocess.Popen(command, env=os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}, **quiet)

    def answers():
        assert server.poll() is None, "the Temporal dev server ended"
        return subprocess.run([program, "workflow", "count", "--address", address], **quiet).returncode == 0

    try:
        wait_until(answers, what="Temporal to start")
        yield address
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="session")
def postgres():
    # The tests crash the server but never the machine, and syncing dozens of databases is slow.
    with running_postgres(fsync="off") as server:
        yield server


@pytest.fixture(scope="session")
def temporal():
    with running_temporal() as address:
        yield address


@pytest.fixture
def database(postgres, isolated):
    """Makes a new database the store of this test, and of the processes that it starts."""
    os.environ["FLOWDECK_STORE"] = postgres.new_database()
    return os.environ["FLOWDECK_STORE"]
