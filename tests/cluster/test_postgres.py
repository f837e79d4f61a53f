"""What the PostgreSQL store does beyond the contract of every store."""

import os
import re
import secrets
import threading
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.cluster.stores import SeizingStore
from flowdeck.engine.journal import events as ev
from flowdeck.engine.store import reading
from flowdeck.engine.store.base import open_store
from flowdeck.engine.store.postgres_lease import LeaseLostError
from flowdeck.engine.store.reading import load_view
from tests.engine.store.test_store_contract import RUN, created, events_of, pause
from tests.support.servers import PASSWORD, free_port, wait_until


@pytest.fixture
def store(project):
    project.store.create(RUN, created())
    return project.store


def test_every_command_works_on_it_and_an_answer_names_the_role(project, postgres, database):
    role = f"ada_{secrets.token_hex(3)}"
    postgres.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
    project.write("steps: [{name: draft, shell: [echo, hello], review: true}, {shell: [echo, '{{draft_output}}!']}]")
    run = project.command("run", "flow.yaml", "--json", code=3)
    review = run["reviews"][0]["id"]

    os.environ["FLOWDECK_STORE"] = database.replace("owner", role)
    assert "permission denied" in project.command("runs", code=1)
    postgres.execute(f"GRANT USAGE ON SCHEMA flowdeck TO {role}", database)
    postgres.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA flowdeck TO {role}", database)
    assert [listed["id"] for listed in project.command("reviews", "--json")] == [review]
    assert "permission denied" in project.command("approve", review, code=1)
    postgres.execute(f"GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA flowdeck TO {role}", database)
    project.command("approve", review[:6], "--edit", "bye")
    assert f"approved by {role}" in project.command("reject", review, code=2)

    assert "bye!" in project.command("watch", run["id"])
    assert project.command("runs", "--json") == [project.command("show", run["id"], "--json")]
    assert "bye!" in project.command("export", run["id"])
    assert project.command("rerun", run["id"], "--json")["output"] == "bye!"
    assert not list(Path(os.environ["FLOWDECK_HOME"]).glob("*.db"))


def test_a_pruned_run_leaves_nothing_behind(project):
    project.write("steps: [{shell: [echo, hello], confirm: true}]")
    project.command("cancel", project.command("run", "flow.yaml", "--json", code=3)["id"])
    project.command("prune", "--older-than", "0")
    for table in ("runs", "events", "pauses", "leases"):
        assert project.store.session.value(f"SELECT count(*) FROM flowdeck.{table}") == 0


def test_waiting_ends_on_a_notification_even_after_a_dropped_connection(store, postgres):
    lease = store.lease(RUN)
    for _ in range(2):
        # The first wait, and the first after a drop, end as soon as the store listens.
        store.wait(RUN, 1000)
        before = len(events_of(store))
        threading.Timer(0.1, lease.append, [[ev.NodeStarted(address="a")]]).start()
        store.wait(RUN, 1000)
        assert len(events_of(store)) == before + 1
        postgres.drop_connections()


def test_a_follower_at_rest_reads_when_it_is_notified_and_not_before(store, monkeypatch):
    monkeypatch.setattr(reading, "_UNANNOUNCED_SECONDS", 1000)
    lease, follower = store.lease(RUN), reading.Follower(store, RUN)
    while store.wait(RUN, 1):
        follower.poll_if_due()
    with monkeypatch.context() as patched:
        patched.setattr(store, "read", None)
        follower.poll_if_due()

    lease.append([ev.NodeStarted(address="news")])

    wait_until(lambda: follower.poll_if_due() or "news" in follower.view.nodes)


def test_a_write_whose_reply_was_lost_takes_effect_once(store, monkeypatch):
    lease = store.lease(RUN)
    execute, seen = psycopg.Connection.execute, set()

    def lose_first_reply(connection, query, *parameters, **options):
        cursor = execute(connection, query, *parameters, **options)
        is_a_write = isinstance(query, bytes) and re.search(rb"flowdeck\.(append|send|create_run)\(", query)
        if is_a_write and query not in seen:
            seen.add(query)
            connection.close()
            raise psycopg.OperationalError("the reply was lost")
        return cursor

    monkeypatch.setattr(psycopg.Connection, "execute", lose_first_reply)
    lease.append([pause("b1")])
    assert store.send(RUN, ev.Answered(id="b1", action="approve"))
    store.create("bb00000002", created())
    assert len(seen) == 3 and len(store.runs()) == 2
    assert [type(event) for event in events_of(store)] == [ev.RunCreated, ev.PauseOpened, ev.Answered]


def test_a_runner_keeps_its_run_through_a_drop_unless_another_took_it_meanwhile(store, postgres):
    lease = store.lease(RUN)
    postgres.drop_connections()
    lease.append([ev.NodeStarted(address="kept")])
    wait_until(lambda: store.is_leased(RUN))
    postgres.drop_connections()
    with closing(open_store()) as other:
        wait_until(lambda: other.lease(RUN))
        with pytest.raises(LeaseLostError):
            lease.append([ev.NodeStarted(address="refused")])
    assert list(load_view(store, RUN).nodes) == ["", "kept"]


def test_the_worker_that_was_given_the_run_last_is_the_one_that_writes(store):
    first, second, late = (SeizingStore(store.session, granted).lease(RUN) for granted in (1, 3, 2))
    assert late is None and store.lease(RUN) is None
    with pytest.raises(LeaseLostError):
        first.append([ev.NodeStarted(address="refused")])
    first.release()
    assert store.is_leased(RUN)
    second.append([ev.NodeStarted(address="written")])
    second.release()
    assert not store.is_leased(RUN) and events_of(store)[1].address == "written"


def test_an_outage_that_lasts_is_an_error_and_the_store_works_again_after_it(store, postgres, monkeypatch):
    monkeypatch.setattr("flowdeck.engine.store.postgres_connection._PATIENCE_SECONDS", 0.2)
    postgres.crash()
    try:
        with pytest.raises(StoreError, match="When it is back"):
            store.runs()
    finally:
        postgres.start()
    assert store.runs() == [(RUN, None)]


def test_a_newer_format_is_refused(store, postgres, database):
    postgres.execute("UPDATE flowdeck.about SET format = 99", database)
    with pytest.raises(StoreError, match="newer version of Flowdeck"):
        open_store()


def test_a_store_that_cannot_be_reached_is_named_without_its_password(database, postgres):
    for url, reason in (
        (database.replace(PASSWORD, f"not-{PASSWORD}"), "password authentication failed"),
        (database.replace(str(postgres.port), str(free_port())), "refused"),
        (f"{database}_not_there?password={PASSWORD}", "does not exist"),
    ):
        os.environ["FLOWDECK_STORE"] = url
        with pytest.raises(StoreError, match=rf"postgresql://owner@127.0.0.1.*{reason}") as failure:
            open_store()
        assert PASSWORD not in str(failure.value)
