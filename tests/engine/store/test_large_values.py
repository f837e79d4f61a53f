"""Large values and blobs are stored once, read whole, and freed with the last run that refers to them."""

import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from flowdeck.engine import Agent, AgentFlow, Step, StoreError, list_runs, rerun
from flowdeck.engine.journal import events as ev
from flowdeck.engine.runner.prune import prune_runs
from flowdeck.engine.store.blobs import blob_digest
from flowdeck.engine.store.listing import iter_results, list_summaries
from flowdeck.engine.store.reading import Follower
from tests.engine.store.test_store_contract import RUN, created, events_of, pause
from tests.support.model_server import Answer
from tests.support.stored import sql, stored_bytes

OTHER = "bb00000002"
SIZE = 400_000
TEXT = random.Random(1).randbytes(SIZE // 2).hex()
LARGE_VALUES = {
    "text": TEXT,
    "small strings": [{"n": n, "word": TEXT[n * 20 : n * 20 + 20]} for n in range(SIZE // 40)],
    "long strings": {str(n): [TEXT[n * 4000 : n * 4000 + 4000]] for n in range(SIZE // 4000)},
}


@pytest.fixture
def store(connect):
    store = connect()
    store.create(RUN, created())
    return store


def append(store, *events, run=RUN):
    lease = store.lease(run)
    lease.append(events)
    lease.release()


def random_value(rng, depth=0):
    kind = rng.choice(["text", "text", "other", "list", "object"] if depth < 3 else ["text", "other"])
    text = rng.choice(["é\n", '"\\', "😀", "\x00", "blob-", "x"]) * rng.choice([0, 3, 400, 1022, 3000])
    if kind == "list":
        return [random_value(rng, depth + 1) for _ in range(rng.randrange(5))]
    if kind == "object":
        return {f"{n}{rng.choice(['', text])}": random_value(rng, depth + 1) for n in range(rng.randrange(5))}
    return text if kind == "text" else rng.choice([None, True, -0.5, 2**70, 10**1100])


def test_any_value_comes_back_as_it_was(store):
    rng, deep = random.Random(2), TEXT[:2000]
    for _ in range(150):
        deep = [deep]
    values = [deep, *(random_value(rng) for _ in range(150))]
    written = [ev.RunStopped(status="waiting", commands_seen=0, output=v, variables={"v": v}) for v in values]
    append(store, *written)

    assert list(map(ev.encode_event, events_of(store)[1:])) == list(map(ev.encode_event, written))


@pytest.mark.parametrize("value", LARGE_VALUES.values(), ids=LARGE_VALUES)
def test_a_large_value_is_stored_once_and_loaded_once(store, value):
    follower, shown = Follower(store, RUN), pause("b1")
    shown.content = value
    append(store, ev.NodeEnded(address="a", output=value), ev.Noted(address="a", topic="t", values={"v": [value]}))
    follower.poll()
    append(store, shown)
    store.send(RUN, ev.Answered(id="b1", action="approve", edit=value))
    follower.poll()

    node = follower.view.nodes["a"]
    copies = [node.note("t").values["v"][0], node.pauses[0].opened.content, node.pauses[0].answer.edit]
    assert node.ended.output == value == store.find_pauses("b1")[0][1].content
    assert all(copy is node.ended.output for copy in copies)
    assert stored_bytes(store) < 1.1 * len(ev.encode_event(value))


@pytest.mark.parametrize(
    "reply",
    [TEXT, "".join(f'Line {n} of the "report"\n' for n in range(16_000)), "The same sentence, again. " * 16_000],
    ids=["random", "numbered", "repeated"],
)
def test_a_reply_that_the_next_request_quotes_is_stored_once(connect, model_server, reply):
    model_server.script(Answer([reply]), "Short.")
    agent = Agent(instructions="You write.")
    steps = [Step(name="a", agent=agent, action="Write"), Step(agent=agent, action="Shorten {{a_output}} please")]

    assert AgentFlow(steps=steps).run().output == "Short."
    assert reply.strip() in model_server.requests[1].prompt
    assert stored_bytes(connect()) < 1.15 * len(ev.encode_event(reply))


def test_listing_reads_no_large_value(connect, monkeypatch):
    flow = AgentFlow(steps=[lambda context: TEXT])
    results = [flow.run(TEXT[::-1]), AgentFlow(steps=[Step(function=lambda context: TEXT, review=True)]).run()]
    store = connect()
    store.create(RUN, created())
    append(store, ev.RunnerStarted(pid=1), ev.NodeEnded(address="a", output=TEXT, stored_as=["a"]))
    monkeypatch.setattr(store, "_blob_chunks", None)

    killed, waiting, completed = list_summaries(store)
    [(_, review)] = store.open_pauses(brief=True)

    assert (killed.status, waiting.open_reviews, completed.status) == ("interrupted", 1, "completed")
    assert (completed.input, review.content) == (TEXT[::-1][:199] + "…", TEXT[:199] + "…")
    assert list_runs()[:0:-1] == results


def test_results_are_listed_with_one_run_in_memory_at_a_time(connect):
    for number in range(12):
        AgentFlow(steps=[Step(function=lambda context: context.input + TEXT, review=True)]).run(str(number))
    store = connect()

    tracemalloc.start()
    sizes = [len(result.reviews[0].content) for result in iter_results(store)]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert (len(sizes), min(sizes)) == (12, SIZE + 1)
    assert peak < 6 * SIZE


def test_a_preview_is_whole_unless_the_value_is_very_large(store):
    for number, (text, shown) in enumerate([(TEXT[:50_000], TEXT[:50_000]), (TEXT, TEXT[:199] + "…")]):
        append(store, pause(f"b{number}", text), ev.RunStopped(status="waiting", commands_seen=0, output=text))
        store.send(RUN, ev.ResumeAsked())

        assert store.preview_pause(f"b{number}").message == store.last_event(RUN, brief=True).output == shown


@pytest.mark.parametrize("data", [b"", b"\x00\n\xff", random.Random(3).randbytes(100_000)], ids=len)
def test_a_blob_stays_until_the_last_run_that_names_it_is_deleted(store, data):
    digest, unnamed = store.put_blob(RUN, data), store.put_blob(RUN, data + b"more")
    store.create(OTHER, created())
    append(store, ev.Noted(address="a", topic="t", values={"file": {"digest": digest}}), run=OTHER)

    store.delete(RUN)

    assert store.get_blob(digest) == data
    with pytest.raises(StoreError, match="does not hold"):
        store.get_blob(unnamed)
    store.delete(OTHER)
    assert [sql(store, f"SELECT * FROM {table}") for table in ("chunks", "blob_chunks", "run_blobs")] == [[]] * 3


def test_a_run_can_start_with_blobs_and_a_deleted_one_takes_none(store, connect):
    store.create(OTHER, created(), [b"attached"])
    assert store.get_blob(blob_digest(b"attached")) == b"attached"

    store.created(OTHER)
    connect().delete(OTHER)

    with pytest.raises(StoreError, match="no longer in the store"):
        store.put_blob(OTHER, b"late")
    assert sql(store, "SELECT * FROM chunks") == []


def test_a_rerun_keeps_what_it_reused_when_the_first_run_is_deleted(connect):
    store, calls = connect(), []

    def attach(context):
        calls.append(None)
        return {"file": store.put_blob(store.runs()[0][0], b"picture"), "text": TEXT}

    first = (flow := AgentFlow(steps=[attach])).run()
    rerun(first.id, flow=flow)
    store.delete(first.id)

    [second] = list_runs()
    assert (len(calls), second.output["text"], store.get_blob(second.output["file"])) == (1, TEXT, b"picture")
    prune_runs(store, 0)
    assert stored_bytes(store) == 0


def test_deleting_never_frees_what_a_writer_is_storing(connect):
    def write_and_delete(number):
        store = connect()
        for turn in range(15):
            store.create(run_id := f"c{number}{turn:02}", created())
            append(store, ev.NodeEnded(address="a", output=TEXT[:70_000]), run=run_id)
            assert store.last_event(run_id).output == TEXT[:70_000]
            store.delete(run_id)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write_and_delete, range(3)))
    assert stored_bytes(connect()) == 0


@pytest.mark.parametrize("change", ["DELETE FROM chunks", "UPDATE chunks SET data = '\"other\"'"])
def test_a_lost_or_changed_value_reads_as_damage(store, change):
    append(store, ev.NodeEnded(address="a", output=TEXT[:2000]))
    sql(store, change)

    with pytest.raises(StoreError, match="It is damaged"):
        events_of(store)


@pytest.mark.parametrize("output", ["short", {"n": [1.5, None]}, TEXT, [0] * 2000], ids=["text", "map", "long", "many"])
def test_a_listed_run_is_whole_and_its_saved_summary_is_small(connect, output):
    result = AgentFlow(steps=[Step(name="make", executor=lambda _: output)]).run(variables={"given": "x"})

    assert list_runs() == [result]
    assert len(connect().saved_summary(result.id)) < 2000
