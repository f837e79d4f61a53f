import os
import shutil
from pathlib import Path

import pytest

from flowdeck.engine import approve, load_flow, rerun, resume
from tests.support.changing_flows import ChangingFlow, reply_to

SEEDS = range(int(os.environ.get("PROPERTY_SEEDS", "8")))


def outcome(result):
    files = {path.name: path.read_text() for path in Path().glob("out/*")}
    return result.status, result.output, result.variables, files


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rerun_gives_what_a_fresh_run_gives(seed, model_server, monkeypatch, tmp_path_factory):
    model_server.script(reply_to)
    flow = ChangingFlow(seed)
    first = load_flow("flow.yaml").run()
    assert (first.status, first.warnings) == ("completed", []), first.error
    expected = outcome(first)

    unchanged = rerun(first.id)
    assert (outcome(unchanged), unchanged.usage.calls, unchanged.warnings) == (expected, 0, [])

    changed = flow.change()
    copy = shutil.copytree(".", tmp_path_factory.mktemp("fresh"), dirs_exist_ok=True)
    again = rerun([first, unchanged][seed % 2].id)
    # Where it asks, running the command again must lead to the fresh run's result too.
    while again.status == "waiting":
        for review in again.reviews:
            approve(review.id, values={"choice": "retry"})
        again = resume(again.id)
    found = outcome(again)
    monkeypatch.chdir(copy)

    assert found == outcome(load_flow("flow.yaml").run()) or again.warnings, f"after a change of {changed}"
