import pytest

from flowdeck.engine import load_flow
from flowdeck.engine.base.diffs import unified_diff
from flowdeck.engine.journal.file_records import FileVersion, Permission, ProposedChange
from flowdeck.engine.runner.launch import Launch
from flowdeck.tui.dialogs.confirm import ConfirmDialog
from flowdeck.tui.dialogs.launch import LaunchDialog
from flowdeck.tui.dialogs.review import ReviewDialog
from flowdeck.tui.widgets.palette import LIGHT
from scripts.sample_change import AFTER, BEFORE
from tests.support.runs import SMALL, both_sizes, until
from tests.support.yaml_flows import write
from tests.tui.dialogs.stage import GREETING, RUN, Stage, open_pause, waiting_story

pytestmark = pytest.mark.usefixtures("frozen")


def review_of(store, name):
    return Stage(store, ReviewDialog(RUN, open_pause(waiting_story(store), name)))


def showing(text):
    return lambda pilot: until(pilot, text)


@both_sizes
@pytest.mark.parametrize("name", ["review", "tool", "ask", "choose", "error"])
def test_review(snap_compare, store, name, size):
    assert snap_compare(review_of(store, name), terminal_size=size, run_before=showing("esc Later"))


@pytest.mark.parametrize("key", ["d", "e", "r"])
def test_review_in_the_light_theme(snap_compare, store, key):
    app = review_of(store, "review")
    app.theme = LIGHT.name
    assert snap_compare(app, press=[key], terminal_size=SMALL, run_before=showing("esc Later"))


@pytest.mark.parametrize("size", [SMALL, (160, 32)], ids=["one column", "side by side"])
def test_a_change_to_a_file(snap_compare, store, size):
    story, path, texts = waiting_story(store), "importer/columns.py", (BEFORE.encode(), AFTER.encode())
    before, after = (FileVersion(blob=store.put_blob(RUN, text), digest="") for text in texts)
    pause = story.pause(
        "draft/edit_file",
        "confirm",
        message="Allow edit_file?",
        on_reject="refuse",
        diff=unified_diff(path, *texts),
        file=ProposedChange(path=path, before=before, after=after),
        permission=Permission(tool="edit_file"),
    )

    async def coloured(pilot):
        await until(pilot, "/ find")
        # The diff is laid out, and then coloured by a worker.
        await pilot.pause()
        await pilot.app.workers.wait_for_complete()
        await pilot.pause()

    assert snap_compare(Stage(store, ReviewDialog(RUN, pause)), terminal_size=size, run_before=coloured)


def test_review_without_colour(snap_compare, store, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    assert snap_compare(review_of(store, "in_flight"), press=["2"], run_before=showing("esc Later"))


@both_sizes
def test_launch(snap_compare, store, size):
    app = Stage(store, LaunchDialog(load_flow(write("flow.yaml", GREETING)), Launch()))
    assert snap_compare(app, terminal_size=size, run_before=showing("Paste a key here"))


@both_sizes
def test_confirm(snap_compare, store, size):
    app = Stage(store, ConfirmDialog("Cancel this run? It cannot be resumed.", "Cancel it"))
    assert snap_compare(app, terminal_size=size)
