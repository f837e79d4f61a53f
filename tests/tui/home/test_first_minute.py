from pathlib import Path

import pytest
from textual import events

from flowdeck.engine import load_flow
from flowdeck.engine.runner.launch import Launch
from flowdeck.tui.dialogs import model_picker
from flowdeck.tui.dialogs.describe import DescribeDialog
from flowdeck.tui.dialogs.editor import EditorDialog
from flowdeck.tui.dialogs.launch import LaunchDialog
from flowdeck.tui.dialogs.models import ModelsDialog
from flowdeck.tui.screens.home import HomeScreen
from tests.support.model_server import KEY, call
from tests.support.runs import SMALL, release_notes, text_of, until
from tests.support.yaml_flows import write
from tests.tui.dialogs.stage import GREETING, Stage, staged

SOUND = "agents: {poet: {instructions: Rhyme.}}\nsteps:\n  - {agent: poet, action: Go.}\n"
BROKEN = SOUND.replace("agent: poet", "agent: oet")


@pytest.fixture(autouse=True)
def no_editor(monkeypatch):
    for name in ("VISUAL", "EDITOR"):
        monkeypatch.delenv(name, raising=False)


def at_home(store):
    return staged(store, HomeScreen(Path.cwd()), SMALL)


def launch_form(text=SOUND):
    return LaunchDialog(load_flow(write("flow.yaml", text)), Launch())


async def started(pilot, store):
    await until(pilot, lambda: pilot.app.results)
    return store.created(pilot.app.results[0])


@pytest.mark.usefixtures("frozen")
async def test_home_says_where_to_start_until_the_first_real_run(store):
    async with at_home(store) as pilot:
        await until(pilot, "Start here")
        release_notes(store, "completed")
        await until(pilot, lambda: "Start here" not in text_of(pilot.app))


async def test_a_local_model_is_picked_in_place_of_one_with_no_key(store, ollama):
    async with staged(store, launch_form(), SMALL) as pilot:
        await until(pilot, "●\xa0ollama/small")
        await pilot.press("down", "down", "enter")
        assert (await started(pilot, store)).models == ["ollama/plain:1b"]


async def test_a_pasted_key_is_never_drawn_and_lets_the_flows_own_model_run(store):
    async with staged(store, launch_form(), SMALL) as pilot:
        await until(pilot, "Paste a key here")
        await pilot.press("down")
        pilot.app.post_message(events.Paste(f"sk-ant-{KEY}\n"))
        await until(pilot, "●\xa0anthropic")
        assert KEY not in text_of(pilot.app)
        await pilot.press("enter")
        await until(pilot, "●\xa0The flow's model")
        await pilot.press("enter")
        run = await started(pilot, store)
        assert (run.key_names, run.options.model) == (["ANTHROPIC_API_KEY"], "") and KEY not in repr(run)


async def test_a_server_that_is_started_meanwhile_appears(store, local_server, monkeypatch):
    monkeypatch.setattr(model_picker, "LOOK_AGAIN_SECONDS", 0.1)
    async with staged(store, launch_form(), SMALL) as pilot:
        await until(pilot, "Paste a key here")
        await pilot.press("down", "down")
        await until(pilot, "ollama pull")
        monkeypatch.setenv("LM_STUDIO_API_BASE", local_server.url)
        await until(pilot, "●\xa0lm_studio/served")
        await pilot.press("enter")
        assert (await started(pilot, store)).models == ["lm_studio/served"]


async def test_a_silent_server_holds_up_neither_home_nor_the_form(store, ollama):
    ollama.is_silent = True
    async with at_home(store) as pilot:
        await until(pilot, "Plan")
        assert not ollama.asked.is_set()
        await pilot.press("enter")
        await until(pilot, ollama.asked.is_set)
        await pilot.press("B", "o", "ctrl+r")
        await until(pilot, "ignore what you typed for who")


async def test_m_tries_a_model(store, ollama):
    ollama.script("one two three", call("get_locker_code", locker=7), "4821", "[b]no JSON")
    async with at_home(store) as pilot:
        await pilot.press("m")
        await until(pilot, "ollama/small")
        await pilot.press("enter")
        await until(pilot, "✗ Structured output")
        assert "✓ Tool turn" in text_of(pilot.app)


async def test_c_copies_a_bundled_flow(store):
    async with at_home(store) as pilot:
        await until(pilot, "Plan")
        await pilot.press("c", "enter")
        await until(pilot, "─ my-release-notes.yaml")
        assert load_flow("my-release-notes.yaml").title == "Greeting"


async def test_a_described_flow_is_shown_before_it_is_saved(store, ollama):
    ollama.script(BROKEN, SOUND)
    async with at_home(store) as pilot:
        await pilot.press("d", "h", "i", "ctrl+s")
        await until(pilot, "No problems")
        assert "Rhyme." in text_of(pilot.app) and not Path("my-flow.yaml").exists()
        await pilot.press("ctrl+s")
        await until(pilot, "agent poet")
        assert Path("my-flow.yaml").read_text() == SOUND


@pytest.mark.parametrize(("mark", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
async def test_the_editor_shows_problems_as_you_type_and_keeps_the_files_form(store, mark, line_end):
    Path("a.yaml").write_bytes((mark + BROKEN.replace("\n", line_end)).encode())
    async with at_home(store) as pilot:
        await until(pilot, "✗ 1")
        await pilot.press("e")
        await until(pilot, lambda: "Next problem" in text_of(pilot.app) and "Checking" not in text_of(pilot.app))
        await pilot.press("ctrl+g", "p")
        await until(pilot, "No problems")
        await pilot.press("end", "enter", "#", "?", "ctrl+s")
        await until(pilot, "agent poet")
    assert Path("a.yaml").read_bytes().decode() == mark + f"{SOUND}    #?\n".replace("\n", line_end)


async def test_the_editor_asks_before_it_loses_anyones_change(store):
    path = Path(write("a.yaml", SOUND))
    async with staged(store, EditorDialog(path), SMALL) as pilot:
        await pilot.press("x", "escape")
        await until(pilot, "without saving")
        path.write_text("theirs")
        await pilot.press("n", "ctrl+s")
        await until(pilot, "changed on disk")
        await pilot.press("n")
        assert path.read_text() == "theirs" and not pilot.app.results


async def test_the_editor_refuses_a_file_that_could_command_the_terminal(store):
    write("a.yaml", SOUND + "# \x1b[2J\n")
    async with at_home(store) as pilot:
        await until(pilot, "✗ 1")
        await pilot.press("e")
        await until(pilot, "Line 4 of a.yaml")


SCREENS = {
    "launch": (lambda: launch_form(GREETING), "ollama/small"),
    "models": (lambda: ModelsDialog(Path.cwd()), "ollama/small"),
    "describe": (lambda: DescribeDialog(Path.cwd()), "ollama/small"),
    "editor": (lambda: EditorDialog(Path("my-flow.yaml"), draft=BROKEN), "✗ line 3"),
}


@pytest.mark.usefixtures("frozen", "ollama")
@pytest.mark.parametrize("name", SCREENS)
def test_snapshot(snap_compare, store, name):
    make, text = SCREENS[name]
    assert snap_compare(Stage(store, make()), terminal_size=SMALL, run_before=lambda pilot: until(pilot, text))


@pytest.mark.usefixtures("frozen")
def test_snapshot_of_how_to_start_a_local_model(snap_compare, store):
    async def pick_local(pilot):
        await until(pilot, "Paste a key here")
        await pilot.press("down", "down")
        await until(pilot, "ollama pull")

    assert snap_compare(Stage(store, launch_form()), terminal_size=SMALL, run_before=pick_local)
