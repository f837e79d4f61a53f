"""What every store must do. SQLite runs in `make test`, PostgreSQL in `make test-cluster`."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.journal import events as ev
from flowdeck.engine.store.base import open_store
from tests.support.servers import wait_until

RUN = "aa00000001"


@pytest.fixture
def store(connect):
    store = connect()
    store.create(RUN, created())
    return store


@pytest.fixture
def lease(store):
    lease = store.lease(RUN)
    yield lease
    lease.release()


def created(name="flow"):
    return ev.RunCreated(name=name, plan=ev.Plan(key="", name=name, kind="flow"), definition=ev.Definition(), folder="")


def pause(pause_id, message=""):
    return ev.PauseOpened(id=pause_id, address="a", name="r", step="a", kind="review", fingerprint="", message=message)


def effect_end(address):
    return ev.EffectEnded(address=address, name="call-1", kind="model", fingerprint="")


def events_of(store, after=0):
    return [event for _, event in store.read(RUN, after)]


def test_events_come_back_as_they_were_written(store, lease, connect):
    odd = "nul \x00, quote ', backslash \\, percent %s, ☃ 😀"
    written = [ev.NodeStarted(address=odd), ev.Streamed(address=odd, text=odd), pause("b1", odd)]
    written.append(ev.NodeEnded(address=odd, output={"big": 2**62, "text": "x" * 3_000_000, "none": None}))
    lease.append(written[:1])
    lease.append(written[1:], sync=True)
    assert events_of(connect()) == [store.created(RUN), *written]


def test_reading_goes_on_from_a_position_across_pages(store, lease):
    written = [ev.NodeStarted(address=str(number)) for number in range(10_001)]
    lease.append(written)
    positions = [position for position, _ in store.read(RUN)]
    assert positions == sorted(set(positions))
    assert events_of(store, positions[3]) == written[3:]
    assert events_of(store, positions[-1]) == []


def test_runs_are_listed_newest_first_and_found_by_prefix(store):
    store.create("ab00000002", created("second"))
    store.create("c000000003", created("third"))
    assert [run for run, _ in store.runs()] == ["c000000003", "ab00000002", RUN]
    assert [run for run, _ in store.runs("a")] == ["ab00000002", RUN]
    assert [run for run, _ in store.runs(limit=1)] == ["c000000003"]
    assert store.runs("d") == store.runs("%") == []
    assert store.created("ab00000002").name == "second"


def test_an_id_is_not_given_twice(store):
    with pytest.raises(StoreError):
        store.create(RUN, created("another"))
    assert store.created(RUN).name == "flow"


def test_commands_are_signed_and_read_apart_from_the_runners_events(store, lease):
    store.send(RUN, ev.CancelAsked())
    lease.append([ev.NodeStarted(address="a")])
    store.send(RUN, ev.ResumeAsked(by="timeout"))
    (position, first), (_, second) = store.read_commands(RUN, 0)
    assert first.by and second.by == "timeout"
    assert [command for _, command in store.read_commands(RUN, position)] == [second]
    assert [type(event) for event in events_of(store)[1:]] == [ev.CancelAsked, ev.NodeStarted, ev.ResumeAsked]


def test_of_many_answers_at_once_exactly_one_wins(store, lease, connect):
    lease.append([pause("b1")])
    stores = [connect() for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        won = list(pool.map(lambda other: other.send(RUN, ev.Answered(id="b1", action="approve")), stores))
    assert won.count(True) == len(store.read_commands(RUN, 0)) == 1
    assert store.open_pauses() == []


def test_an_open_pause_is_decoded_once(store, lease):
    lease.append([pause("b1")])
    [(_, first)] = store.open_pauses()
    lease.append([pause("b2")])
    assert [opened is first for _, opened in store.open_pauses()] == [True, False]


def test_a_withdrawn_pause_can_open_again_but_an_answered_one_cannot(store, lease):
    lease.append([pause("b2"), pause("b1"), pause("c1"), ev.PauseWithdrawn(id="c1")])
    assert [(run, opened.id) for run, opened in store.open_pauses()] == [(RUN, "b2"), (RUN, "b1")]
    assert not store.send(RUN, ev.Answered(id="c1", action="approve"))
    assert store.send(RUN, ev.Answered(id="b1", action="approve"))
    lease.append([pause("c1", "again"), pause("b1")])
    assert {opened.id: is_open for _, opened, is_open in store.find_pauses("b")} == {"b1": False, "b2": True}
    assert [(opened.message, is_open) for _, opened, is_open in store.find_pauses("c1")] == [("again", True)]


@pytest.mark.parametrize(("status", "still_open"), [("waiting", 1), ("failed", 1), ("cancelled", 0), ("completed", 0)])
def test_only_a_final_status_closes_the_pauses(store, lease, status, still_open):
    lease.append([pause("b1"), ev.RunStopped(status=status, commands_seen=0)], summary=b"{}")
    assert len(store.open_pauses()) == still_open


def test_a_summary_stands_only_while_nothing_has_happened_since(store, lease):
    lease.append([ev.RunStopped(status="waiting", commands_seen=0)], summary=b"first")
    assert store.runs() == [(RUN, b"first")]
    store.send(RUN, ev.ResumeAsked())
    assert store.runs() == [(RUN, None)]
    lease.append([ev.RunStopped(status="waiting", commands_seen=0)], summary=b"missed a command")
    assert store.runs() == [(RUN, None)]
    lease.append([ev.RunStopped(status="waiting", commands_seen=1)], summary=b"second")
    assert store.runs() == [(RUN, b"second")]
    lease.append([ev.RunnerStarted(pid=1)])
    assert store.runs() == [(RUN, None)]


def test_streamed_text_is_dropped_when_its_effect_ends(store, lease):
    other, ended = ev.Streamed(address="b", text="stays"), effect_end("a")
    lease.append([ev.Streamed(address="a", text="goes"), other])
    *_, (seen, _) = store.read(RUN)
    lease.append([ended])
    assert events_of(store)[1:] == [other, ended]
    assert events_of(store, seen) == [ended]


def test_one_holds_a_run_at_a_time(store, connect):
    other = connect()
    assert not other.is_leased(RUN)
    lease = store.lease(RUN)
    assert store.is_leased(RUN) and other.is_leased(RUN)
    assert store.lease(RUN) is None and other.lease(RUN) is None
    lease.release()
    wait_until(lambda: other.lease(RUN)).release()
    assert not store.is_leased(RUN)


def test_a_killed_runner_frees_its_run_and_keeps_its_commits(store):
    code = f"""
from flowdeck.engine.journal import events
from flowdeck.engine.store import base as store
lease = store.open_store().lease({RUN!r})
lease.append([events.NodeStarted(address="a")])
print(flush=True)
input()"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as runner:
        runner.stdout.readline()
        assert store.is_leased(RUN)
        runner.kill()
        runner.wait()
    wait_until(lambda: store.lease(RUN)).release()
    assert events_of(store)[-1].address == "a"


def test_a_follower_misses_nothing_while_others_write(store, lease, connect):
    def send_commands(sender):
        for _ in range(40):
            sender.send(RUN, ev.ResumeAsked())

    def append_events():
        for number in range(40):
            lease.append([ev.NodeStarted(address=str(number))])

    follower, seen = connect(), [(0, None)]
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(append_events), *(pool.submit(send_commands, connect()) for _ in range(2))]
        give_up = time.monotonic() + 60
        while len(seen) < 122 and time.monotonic() < give_up:
            follower.wait(RUN, 30)
            seen += follower.read(RUN, seen[-1][0])
    assert [writer.exception() for writer in writers] == [None] * 3
    assert seen[1:] == list(store.read(RUN))


def test_a_deleted_run_is_gone_and_the_others_stay(store, connect):
    store.create("bb00000002", created())
    lease = store.lease(RUN)
    lease.append([pause("b1")])
    lease.release()
    store.delete(RUN)
    assert [run for run, _ in store.runs()] == ["bb00000002"]
    assert store.find_pauses("b1") == []
    with pytest.raises(StoreError, match="no longer in the store"):
        connect().created(RUN)


def test_many_can_open_a_new_store_at_once(connect):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: connect().runs(), range(4))) == [[]] * 4


def test_the_default_store_loads_nothing_of_the_cluster():
    code = """
import sys
from flowdeck.engine import AgentFlow
assert AgentFlow(steps=[lambda context: 1]).run().status == "completed"
print([name for name in sys.modules if any(word in name for word in ("psycopg", "postgres", "temporal", "cluster"))])"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:hunter2@127.0.0.1/db",
        "postgresql://me:x@hunter2@127.0.0.1/db",
        "postgresql://me:hunter2/x@127.0.0.1/db",
        "postgresql://me:hunter2%zz@127.0.0.1/db",
        "postgresql://me:hunter2@127.0.0.1/db?no_such_option=1",
    ],
)
def test_a_bad_url_is_explained_without_its_password(url):
    os.environ["FLOWDECK_STORE"] = url
    with pytest.raises(StoreError, match=r"FLOWDECK_STORE.*postgresql://") as refusal:
        open_store()
    assert "hunter2" not in str(refusal.value) and refusal.value.__cause__ is None


def test_a_missing_extra_is_named(monkeypatch):
    os.environ["FLOWDECK_STORE"] = "postgresql://127.0.0.1/db"
    for name in [name for name in sys.modules if name.startswith("flowdeck.engine.store.postgres")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(StoreError, match=r"pip install '\.\[postgres\]'"):
        open_store()
