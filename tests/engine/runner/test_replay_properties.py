import os
import random
from collections import Counter
from contextlib import closing

import pytest

from flowdeck.engine.journal import events as ev
from flowdeck.engine.store.base import open_store
from tests.support.generated import MARK, World, answer, generated_flow

SEEDS = range(int(os.environ.get("PROPERTY_SEEDS", "14")))
CUTS = 4


def finish(flow, result):
    while result.status == "waiting":
        for review in result.reviews:
            answer(review)
        result = flow.resume(result.id)
    return result


def run_through(seed, world, server):
    server.script(world.reply_to)
    flow = generated_flow(seed, world)
    return finish(flow, flow.run())


def journal_of(run_id):
    with closing(open_store()) as store:
        return [event for _, event in store.read(run_id)]


def store_again(run_id, events):
    """The store as a runner would have left it, had it died after these events."""
    with closing(open_store()) as store:
        store.delete(run_id)
        store.create(run_id, events[0])
        lease = store.lease(run_id)
        for event in events[1:]:
            store.send(run_id, event) if isinstance(event, ev.Command) else lease.append([event])
        lease.release()


def finished_marks(events):
    ends = (event for event in events if isinstance(event, ev.EffectEnded))
    return [MARK.search(f"{end.error} {end.result}")[0] for end in ends if end.fault != ev.TIMED_OUT]


def outcome(result):
    return result.status, result.output, result.variables


@pytest.mark.parametrize("seed", SEEDS)
def test_a_run_cut_after_any_event_resumes_to_the_same_end_and_repeats_nothing_that_finished(seed, model_server):
    whole = run_through(seed, first := World(), model_server)
    assert whole.status == "completed", whole.error
    events = journal_of(whole.id)
    for cut in random.Random(seed).sample(range(1, len(events)), min(CUTS, len(events) - 1)):
        store_again(whole.id, events[:cut])
        finished = finished_marks(events[:cut])
        world = World(finished)
        model_server.script(world.reply_to)
        flow = generated_flow(seed, world)

        resumed = finish(flow, flow.resume(whole.id))

        assert outcome(resumed) == outcome(whole), f"cut after event {cut}: {resumed.error}"
        repeated = Counter(mark for mark in world.log if mark in finished) - Counter(first.log)
        assert not repeated, f"cut after event {cut}"


@pytest.mark.parametrize("seed", SEEDS)
def test_the_order_in_which_branches_finish_changes_nothing(seed, model_server):
    results = [run_through(seed + 1000, World(jitter=jitter), model_server) for jitter in (1, 2)]

    assert results[0].status == "completed", results[0].error
    assert outcome(results[0]) == outcome(results[1])
