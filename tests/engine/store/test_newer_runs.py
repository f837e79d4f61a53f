"""A run that a newer version has written to is named as such and left alone, and all else works on."""

import msgspec
import pytest

from flowdeck.engine import AgentFlow, Step, StoreError, approve, cancel, get_run, list_reviews, list_runs, rerun
from flowdeck.engine.journal import events as ev, summary
from flowdeck.engine.runner.prune import prune_runs
from flowdeck.engine.store.listing import list_summaries
from tests.support.stored import sql, stored_bytes

FLOW = AgentFlow(name="notes", steps=[Step(name="draft", function=lambda context: "text", review=True)])
UNREADABLE = {
    "tag": (b'{"event":"Teleported","at":1.0}', "newer", "newer version of Flowdeck .* 'Teleported'"),
    "enum": (b'{"event":"NodeEnded","address":"a","state":"paused"}', "newer", "newer version .* 'paused'"),
    "cut short": (b'{"event":"Teleported","at":', "damaged", "It is damaged"),
    "wrong type": (b'{"event":"NodeEnded","address":7}', "damaged", "It is damaged"),
    "not text": (b'{"event":"NodeEnded","address":"\xff"}', "damaged", "It is damaged"),
}


@pytest.mark.parametrize(("event", "status", "reason"), UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_event_marks_its_run_alone(connect, event, status, reason):
    store, marked, other = connect(), FLOW.run(), FLOW.run()
    sql(store, "INSERT INTO events (run, position, data) VALUES (1, 1000, ?)", event)
    sql(store, "UPDATE runs SET summary = NULL WHERE number = 1")
    before = stored_bytes(store)

    for listed in (list_summaries(store), list_runs()):
        assert [(run.status, run.name) for run in listed] == [("waiting", "notes"), (status, "notes")]
    for action in (get_run, FLOW.resume, cancel, lambda run_id: rerun(run_id, flow=FLOW)):
        with pytest.raises(StoreError, match=f"{marked.id}.*{reason}"):
            action(marked.id)
    with pytest.raises(StoreError, match=reason):
        approve(marked.reviews[0].id)
    assert stored_bytes(store) == before

    assert FLOW.resume(approve(other.reviews[0].id)).status == "completed"
    gone, kept = prune_runs(store, 0, unfinished=True)
    assert ([run.id for run in gone], kept) == ([other.id], {status: 1})


@pytest.mark.parametrize("position", [1, "(SELECT max(position) - 2 FROM events)"], ids=["its start", "its pause"])
def test_a_run_that_has_lost_an_event_is_listed_as_damaged(connect, position):
    approve(FLOW.run().reviews[0].id)
    sql(connect(), f"DELETE FROM events WHERE position = {position}")

    assert [run.status for run in list_runs()] == ["damaged"]


def test_a_pause_of_a_newer_kind_is_left_out_of_the_inbox(connect):
    store, marked, other = connect(), FLOW.run(), FLOW.run()
    [(data,)] = sql(store, "SELECT data FROM pauses WHERE run = 1")
    sql(store, "UPDATE pauses SET data = ? WHERE run = 1", data.replace(b'"kind":"review"', b'"kind":"vote"'))

    assert list_reviews() == other.reviews
    with pytest.raises(StoreError, match="newer version"):
        approve(marked.reviews[0].id)


@pytest.mark.parametrize(("event", "status"), [(b'{"event":"Teleported"}', "newer"), (None, "completed")])
def test_a_newer_versions_summary_is_checked_against_the_events(connect, monkeypatch, event, status):
    store, size = connect(), summary.vocabulary_size()
    with monkeypatch.context() as newer:
        newer.setattr(summary, "vocabulary_size", lambda: size + 1)
        AgentFlow(steps=[lambda context: 1]).run()
    if event:
        sql(store, "UPDATE events SET data = ? WHERE position = 3", event)

    assert [run.status for run in list_summaries(store)] == [run.status for run in list_runs()] == [status]


def test_the_vocabulary_grows_with_a_new_event_and_with_each_enum_value(monkeypatch):
    size = summary.vocabulary_size()
    added = msgspec.defstruct("Teleported", [("to", list[ev.EffectKind])])
    monkeypatch.setattr(summary, "Event", ev.Event | added)

    assert summary.vocabulary_size.__wrapped__() == size + 1 + len(ev.EffectKind.__args__)
