import pytest

from tests.support.runs import LARGE, both_sizes, make_app, release_notes, until_drawn
from tests.tui.run import stories

pytestmark = pytest.mark.usefixtures("frozen")

SCENES = {
    "running": (lambda store: release_notes(store, "running"), []),
    "waiting": (lambda store: release_notes(store, "waiting"), []),
    "timeline": (lambda store: release_notes(store, "completed"), ["t"]),
    "help": (lambda store: release_notes(store, "failed"), ["question_mark"]),
    "batch": (stories.batch, []),
    "board": (stories.board, ["right_square_bracket", "right_square_bracket"]),
    "edit": (stories.rerun, ["5", "g", "e"]),
    "transcript": (stories.coding, ["2", "enter", "m", *"Then commit"]),
    "chat": (stories.chat, []),
}


@both_sizes
@pytest.mark.parametrize("scene", SCENES)
def test_scene(snap_compare, store, scene, size):
    write, keys = SCENES[scene]
    assert snap_compare(make_app(store, write(store).id), terminal_size=size, press=keys, run_before=until_drawn)


def test_light_theme(snap_compare, store):
    app = make_app(store, release_notes(store, "completed").id)
    app.theme = "flowdeck-light"
    assert snap_compare(
        app, terminal_size=LARGE, press=[*"/gate", "enter", "left_square_bracket"], run_before=until_drawn
    )
