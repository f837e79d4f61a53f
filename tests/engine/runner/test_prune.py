from contextlib import closing

import pytest

from flowdeck.engine import cancel, list_runs, rerun
from flowdeck.engine.runner.background import log_path
from flowdeck.engine.runner.prune import prune_runs
from flowdeck.engine.store.base import open_store
from tests.support.yaml_flows import approved, run_yaml, write

DONE = "steps: [{shell: echo done}]"
WAITS = "steps: [{shell: echo done}, {approve: Go}]"


@pytest.fixture
def store():
    with closing(open_store()) as store:
        yield store


def left():
    return {result.id for result in list_runs()}


def test_only_finished_runs_go_unless_more_is_asked_for_and_a_waiting_one_never(store):
    done, cancelled = run_yaml(DONE), cancel(run_yaml(WAITS).id)
    failed, waiting = run_yaml("steps: [{shell: 'false'}]"), run_yaml(WAITS)
    log = write(log_path(done.id), "printed")
    assert prune_runs(store, 3600) == ([], {"recent": 3, "live": 1})
    assert len(prune_runs(store, 0, dry_run=True)[0]) == 2 and len(left()) == 4
    gone, kept = prune_runs(store, 0)
    assert {result.id for result in gone} == {done.id, cancelled.id} and kept == {"live": 1, "resumable": 1}
    assert left() == {failed.id, waiting.id} and not log.exists()
    prune_runs(store, 0, unfinished=True)
    assert left() == {waiting.id} and approved(waiting).status == "completed"


def test_a_run_stays_while_its_rerun_may_still_need_it(store):
    first = run_yaml(DONE)
    write("flow.yaml", WAITS)
    second = rerun(first.id)
    assert prune_runs(store, 0)[1] == {"live": 1, "reused": 1}
    assert approved(second).status == "completed"
    prune_runs(store, 0)
    assert left() == set()


def test_a_run_that_a_runner_holds_stays(store):
    failed = run_yaml("steps: [{shell: 'false'}]")
    lease = store.lease(failed.id)
    assert prune_runs(store, 0, unfinished=True) == ([], {"live": 1})
    lease.release()
