from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from flowdeck.engine import approve, changes, get_run, load_flow, resume
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.engine.store.base import open_store
from tests.engine.runner.test_replay_properties import store_again
from tests.support.model_server import call


def test_a_confirmation_that_was_stored_without_a_diff_goes_on(model_server):
    Path("flow.yaml").write_text("agents: {coder: {tools: [write_file]}}\nsteps: [agent: coder]")
    model_server.script(call("write_file", path="a.txt", content="new\n"), "done")
    run_id = load_flow("flow.yaml").run("go").id
    with closing(open_store()) as store:
        events = [event for _, event in store.read(run_id)]
    as_released = {"diff": None, "file": None, "permission": None}
    store_again(run_id, [replace(each, **as_released) if isinstance(each, PauseOpened) else each for each in events])

    [review] = get_run(run_id).reviews
    assert review.diff is None
    assert resume(approve(review.id)).status == "completed"
    assert (len(model_server.requests), changes(run_id).files[0].status) == (2, "added")
