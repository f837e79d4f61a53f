import os
import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from flowdeck.engine import approve, list_runs, load_flow, plan_rerun, rerun, resume
from flowdeck.engine.store.base import open_store
from flowdeck.engine.store.reading import load_view
from tests.support.branching_flows import BranchingFlow, reply_to

SEEDS = range(int(os.environ.get("PROPERTY_SEEDS", "6")))
# Entries that stand for whatever runs below their address.
OPEN_KINDS = ("loop", "repeat", "tool", "delegation")


def finished(result):
    while result.status == "waiting":
        for review in result.reviews:
            approve(review.id, values={"choice": "retry"} if review.kind == "in_flight" else None)
        result = resume(result.id)
    assert result.status == "completed", result.error
    return result


def world(model_server):
    # An import drops the stale bytecode of a helper that was edited.
    paths = (path for path in Path().rglob("*") if "__pycache__" not in path.parts)
    files = {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths}
    return files, len(model_server.requests), [run.id for run in list_runs()]


def work_of(run_id):
    """The address and kind of all that was reused, of all that ran or was asked, and of results that moved."""
    with closing(open_store()) as store:
        view = load_view(store, run_id)
    ends = [tried.ended for node in view.nodes.values() for tried in node.attempts if tried.ended]
    done = [ended for ended in ends if not ended.reused_from]
    done += [pause.opened for pause in view.pauses.values() if not pause.answer.carried_from]
    origins = {ended.address: ended.reused_from.partition(":")[2].rpartition("/")[0] for ended in ends}
    moved = {(origin, "model") for address, origin in origins.items() if origin != address}
    return pairs(ended for ended in ends if ended.reused_from), pairs(done), moved


def pairs(entries):
    return {(entry.address, entry.kind) for entry in entries}


def is_listed(address, kind, plan):
    listed = pairs(plan.again + plan.maybe + plan.reads)
    if kind == "in_flight":
        # A command or tool that may run again is first a question, where a file has put its result in doubt.
        return is_listed(address, "shell", plan) or is_listed(address, "tool", plan)
    # A step that the plan did not go through is listed without the numbers of items and rounds.
    if {(address, kind), (re.sub(r"/\d+(?=/)", "", address), kind)} & listed:
        return True
    above = (entry for entry in plan.maybe if address.startswith(f"{entry.address}/"))
    return any(entry.kind in (*OPEN_KINDS, "model") for entry in above)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rerun_does_what_its_plan_says(seed, model_server, monkeypatch):
    model_server.script(reply_to)
    flow = BranchingFlow(seed)
    first = load_flow("flow.yaml").run()
    # Now and then the earlier run has stopped short, at its first pause.
    first = first if seed % 5 == 0 else finished(first)
    arguments = flow.changes()
    before, bytecode = world(model_server), set(Path().rglob("*.pyc"))

    with monkeypatch.context() as patch:
        patch.setattr(subprocess.Popen, "__init__", lambda *_, **__: pytest.fail("The plan started a program."))
        plan = plan_rerun(first.id, **arguments)

    assert world(model_server) == before
    assert set(Path().rglob("*.pyc")) <= bytecode
    assert plan.error is None
    real = finished(rerun(first.id, **arguments))
    reused, done, moved = work_of(real.id)
    # A step in `maybe` that turns out to ask just what a later one asks takes its reply, and that one pays instead.
    swapped = pairs(plan.reused) & done & moved
    assert pairs(plan.reused) - swapped <= reused - done
    assert [each for each in done - swapped if not is_listed(*each, plan)] == []
    assert pairs(plan.again) <= done
    assert plan.calls.low <= real.usage.calls
    assert plan.cost.low <= real.usage.cost
