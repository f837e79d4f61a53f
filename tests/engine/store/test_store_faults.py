import os
import resource
import sqlite3
import stat
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from flowdeck.engine import AgentFlow, StoreError, get_run, list_runs, loop
from flowdeck.engine.store import sqlite, sqlite_database
from flowdeck.engine.store.base import home

NOBODY = 65534


def greet(context):
    return "hello"


@pytest.fixture
def stored():
    return AgentFlow(steps=[greet]).run()


def database():
    return home() / "flowdeck.db"


def test_only_its_owner_can_read_the_store(monkeypatch, tmp_path):
    monkeypatch.setenv("FLOWDECK_HOME", str(tmp_path / "new"))
    AgentFlow(steps=[greet]).run()

    assert [stat.S_IMODE(path.stat().st_mode) for path in (home(), database())] == [0o700, 0o600]


@contextmanager
def files_capped_at(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_stops_the_run_and_it_resumes_with_all_that_was_stored(stored):
    ran = []

    def large(context):
        ran.append(context.variables["item"])
        return os.urandom(50_000).hex()

    flow = AgentFlow(steps=[loop(large, over=list(range(40)))])
    with files_capped_at(2_000_000), pytest.raises(StoreError, match=r"disk (is|may be) full"):
        flow.run()
    cut, earlier = list_runs()

    assert (cut.status, earlier.output) == ("interrupted", "hello")
    assert flow.resume(cut.id).status == "completed"
    assert (set(ran), len(ran) <= 41) == (set(range(40)), True)


@contextmanager
def without_privileges():
    """File modes mean nothing to root."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_read_only_store_says_so(monkeypatch):
    flow = AgentFlow(steps=[greet])
    flow.run()
    monkeypatch.chdir("/")
    with without_privileges(), tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("FLOWDECK_HOME", folder)
        sqlite.SqliteStore(Path(folder)).close()
        database().chmod(0o400)
        before = database().read_bytes()

        with pytest.raises(StoreError, match="It is read-only"):
            flow.run()
        assert database().read_bytes() == before


def test_a_locked_store_says_so_and_can_still_be_read(stored, monkeypatch):
    monkeypatch.setattr(sqlite_database, "_BUSY_SECONDS", 0.05)
    with closing(sqlite3.connect(database(), isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")

        with pytest.raises(StoreError, match="Another program keeps it locked"):
            AgentFlow(steps=[greet]).run()
        assert get_run(stored.id).output == "hello"


@pytest.mark.parametrize("start", [0, 2048], ids=["every page", "all but the first"])
def test_a_damaged_store_is_left_as_it_is(stored, start):
    content = database().read_bytes()
    database().write_bytes(damaged := content[:start] + b"\xff" * (len(content) - start))

    with pytest.raises(StoreError, match="It is damaged"):
        list_runs()
    assert database().read_bytes() == damaged


def test_a_run_whose_summary_is_damaged_is_listed_from_its_journal(stored):
    with closing(sqlite3.connect(database())) as store, store:
        store.execute("UPDATE runs SET summary = ?", [b'{"id": "\xff'])

    assert [run.output for run in list_runs()] == ["hello"]


def test_a_store_from_a_newer_version_is_refused(stored):
    with closing(sqlite3.connect(database())) as newer:
        newer.execute(f"PRAGMA user_version = {sqlite.FORMAT_VERSION + 1}")

    with pytest.raises(StoreError, match="newer version of Flowdeck"):
        AgentFlow(steps=[greet]).run()


TWENTY = """
import os
from flowdeck.engine.api import functions as api
from flowdeck.engine import AgentFlow, loop

flow = AgentFlow(steps=[loop(lambda context: context.variables["item"], over=list(range(50)))])
for _ in range(20):
    if os.fork() == 0:
        flow.run()
        os._exit(0)
assert not any(os.wait()[1] for _ in range(20))
"""


def test_twenty_processes_share_one_new_store():
    subprocess.run([sys.executable, "-c", TWENTY], check=True)

    assert [run.variables["loop_outputs"] for run in list_runs()] == [list(range(50))] * 20
