"""Format 1 becomes format 2 in one transaction, whatever happens meanwhile."""

import fcntl
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from flowdeck.engine import StoreError, list_runs
from flowdeck.engine.journal import events as ev
from flowdeck.engine.store import migration
from flowdeck.engine.store.base import home, open_store
from flowdeck.engine.store.listing import list_summaries
from tests.engine.store.test_store_faults import files_capped_at, without_privileges
from tests.support import released
from tests.support.servers import PASSWORD
from tests.support.stored import sql

LARGE_TEXT = os.urandom(100_000).hex()
KILLED_AT = """
import os, signal, sys
from flowdeck.engine.store import base, migration

name, calls = sys.argv[1], iter(range(int(sys.argv[2]) - 1))
original = getattr(migration, name)

def die_in_time(*arguments):
    if next(calls, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*arguments)

setattr(migration, name, die_in_time)
base.open_store()
"""


class OldSqlite:
    """The released fixture, as a process of that release sees it."""

    def __init__(self):
        released.install_wide_sqlite()
        (home() / "locks").mkdir(exist_ok=True)

    def execute(self, query):
        with closing(sqlite3.connect(home() / "flowdeck.db")) as database, database:
            return database.execute(query).fetchall()

    def format(self):
        return self.execute("PRAGMA user_version")[0][0]

    def append(self, number, data):
        self.execute(f"INSERT INTO events (run, data) VALUES ({number}, x'{data.hex()}')")

    @contextmanager
    def holding(self, number, run_id):
        with (home() / "locks" / run_id).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


class OldPostgres:
    def __init__(self, server, url):
        self.server, self.url = server, url
        released.install_wide_postgres(server, url)

    def execute(self, query):
        return self.server.execute(query, f"{self.url}?options=-csearch_path%3Dflowdeck")

    def format(self):
        return self.execute("SELECT format FROM about")[0][0]

    def append(self, number, data):
        [(position,)] = self.execute(f"UPDATE runs SET length = length + 1 WHERE number = {number} RETURNING length")
        self.execute(f"INSERT INTO events (run, position, data) VALUES ({number}, {position}, '\\x{data.hex()}')")

    @contextmanager
    def holding(self, number, run_id):
        from flowdeck.engine.store.postgres_connection import Server, Session

        with closing(Session(Server(self.url))) as session:
            assert session.lock(number)
            yield
            session.unlock(number)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.cluster)])
def old(request):
    if request.param == "sqlite":
        return OldSqlite()
    return OldPostgres(request.getfixturevalue("postgres"), request.getfixturevalue("database"))


def large_event():
    return ev.encode_event(ev.Noted(address="draft", topic="size", values={"text": LARGE_TEXT}, at=1.0))


def contents(old):
    return [old.execute(f"SELECT * FROM {table} ORDER BY 1, 2") for table in ("runs", "events", "pauses")]


def test_every_event_keeps_its_position_and_its_content(old):
    for _ in range(3):
        old.append(4, large_event())
    rows = old.execute("SELECT id, position, data FROM events JOIN runs ON number = run ORDER BY number DESC, position")

    with closing(open_store()) as store:
        migrated = [(run_id, *row) for run_id, _ in store.runs() for row in store.read(run_id)]
        summaries = [summary for _, summary in store.runs()]

    assert migrated == [(run_id, position, ev.decode_event(data)) for run_id, position, data in rows]
    assert old.execute("SELECT max(length(data)) FROM events")[0][0] < 4000
    assert old.execute("SELECT sum(length(data)) FROM chunks")[0][0] < 1.5 * len(LARGE_TEXT)
    assert [bool(summary) for summary in summaries] == [False, True, True, True]
    assert b"Edited draft." not in b"".join(summaries[1:])


def test_a_kill_at_any_point_leaves_format_1_whole(old):
    old.append(4, large_event())
    before = contents(old)

    for point in (("runs_to_migrate", "1"), ("repack", "3"), ("summarize", "1"), ("summarize", "4")):
        assert subprocess.run([sys.executable, "-c", KILLED_AT, *point]).returncode == -signal.SIGKILL
        assert (old.format(), contents(old)) == (1, before)

    released.assert_wide_runs_are_whole()


def test_many_can_open_it_at_once(old):
    with ThreadPoolExecutor(4) as pool:
        listed = list(pool.map(lambda _: list_runs(), range(4)))

    assert (old.format(), listed) == (2, [list_runs()] * 4)
    released.assert_wide_runs_are_whole()


def test_a_run_that_an_old_runner_holds_stays_readable_to_it_and_is_migrated_later(old):
    [(run_id,)] = old.execute("SELECT id FROM runs WHERE number = 4")
    old.append(4, large_event())
    with old.holding(4, run_id), closing(open_store()) as store:
        old.append(4, large_event())
        store.send(run_id, ev.VariableEdited(name="text", value=LARGE_TEXT))
        seen = [
            ev.decode_event(data) for (data,) in old.execute("SELECT data FROM events WHERE run = 4 ORDER BY position")
        ]
        assert (old.format(), list_summaries(store)[0].status) == (2, "running")

    with closing(open_store()) as store:
        assert [event for _, event in store.read(run_id)] == seen
        assert sql(store, "SELECT max(length(data)) FROM events")[0][0] < 4000


def test_a_runner_is_not_kept_waiting_and_the_runs_left_over_can_be_read(old, monkeypatch):
    monkeypatch.setattr(migration, "_RUNNERS_WAIT_SECONDS", -1)
    with old.holding(*old.execute("SELECT number, id FROM runs WHERE number = 4")[0]), closing(open_store()) as store:
        listed = list_summaries(store)
        assert old.execute("SELECT DISTINCT format FROM runs") == [(1,)]

    with closing(open_store()) as store:
        assert list_summaries(store)[1:] == listed[1:]
        assert old.execute("SELECT DISTINCT format FROM runs") == [(2,)]


@pytest.mark.parametrize(
    ("event", "status"), [(b'{"event":"Teleported","to":"%s"}', "newer"), (b'{"event":"Noted","text":"%s', "damaged")]
)
def test_a_run_that_cannot_be_read_does_not_stop_the_migration(old, event, status):
    old.append(1, event % LARGE_TEXT.encode())

    assert [run.status for run in list_runs()] == ["interrupted", "failed", "waiting", status]


def test_a_full_disk_leaves_format_1_whole():
    (old := OldSqlite()).append(4, large_event())
    before = contents(old)

    with files_capped_at(100_000), pytest.raises(StoreError, match=r"disk (is|may be) full.*still whole in format 1"):
        open_store()

    assert (old.format(), contents(old)) == (1, before)
    released.assert_wide_runs_are_whole()


def test_a_read_only_store_says_that_it_needs_migrating(monkeypatch):
    fixture = (released.WIDE / "flowdeck.db").read_bytes()
    monkeypatch.chdir("/")
    # Imports the store while the source can still be read.
    open_store().close()
    with without_privileges(), tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("FLOWDECK_HOME", folder)
        (database := home() / "flowdeck.db").write_bytes(fixture)
        database.chmod(0o400)

        with pytest.raises(StoreError, match=r"It is read-only.*needs migrating"):
            open_store()
        assert database.read_bytes() == fixture


@pytest.mark.cluster
def test_only_the_owner_migrates_and_other_roles_keep_their_access(postgres, database, monkeypatch):
    old, role = OldPostgres(postgres, database), f"ada_{os.urandom(3).hex()}"
    old.execute(f"""CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'; GRANT USAGE ON SCHEMA flowdeck TO {role};
                    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA flowdeck TO {role}""")
    monkeypatch.setenv("FLOWDECK_STORE", database.replace("owner", role))
    with pytest.raises(StoreError, match=r"Ask the schema's owner.*still whole in format 1"):
        open_store()

    with monkeypatch.context() as as_owner:
        as_owner.setenv("FLOWDECK_STORE", database)
        open_store().close()

    released.assert_wide_runs_are_whole()
    with closing(open_store()) as store:
        run_id = store.runs()[0][0]
        assert store.get_blob(store.put_blob(run_id, b"file")) == b"file"
        store.delete(run_id)


@pytest.mark.cluster
def test_a_connection_lost_during_the_migration_leaves_format_1_whole(postgres, database, monkeypatch):
    old = OldPostgres(postgres, database)
    before = contents(old)

    with monkeypatch.context() as patched, pytest.raises(StoreError, match="still whole in format 1"):
        patched.setattr(migration, "summarize", lambda *_: postgres.drop_connections() and None)
        open_store()

    assert (old.format(), contents(old)) == (1, before)
    released.assert_wide_runs_are_whole()
