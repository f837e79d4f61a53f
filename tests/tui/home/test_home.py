import shlex
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from rich.cells import cell_len

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.journal import events as ev
from flowdeck.engine.store.reading import load_view
from flowdeck.tui.screens.compare import CompareScreen
from flowdeck.tui.screens.home import HomeScreen, screen
from tests.support.runs import SMALL, Story, both_sizes, console, make_app, plan, release_notes, text_of, until
from tests.support.yaml_flows import write
from tests.tui.dialogs.stage import GREETING, answer_to, open_pause, staged, waiting_story

BROKEN = "agents: {writer: {instructions: Write.}}\nsteps:\n  - {agent: wrter, action: Go.}\n"


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(screen, "STORE_SECONDS", 0.2)


def at_home(store, **arguments):
    return staged(store, HomeScreen(Path.cwd()), **arguments)


async def test_a_whole_job_from_launch_through_review_to_rerun_and_comparison(store):
    write("greet.yaml", GREETING)
    write("greet.test.yaml", "- {name: one, pace: 0, variables: {who: Cy}, replies: {greeter: [Hello Cy]}}")
    async with console(store, size=SMALL) as pilot:
        await until(pilot, "No runs yet")
        await until(pilot, "Plan")
        await pilot.press("t")
        await until(pilot, "Run with")
        await pilot.press("enter")
        await until(pilot, "REHEARSAL")
        await pilot.press("escape")
        await until(pilot, "1 waiting for you")
        await pilot.press("r")
        await until(pilot, "esc Later")
        await pilot.press("e", "O", "ctrl+s")
        await until(pilot, "✓ completed")
        await pilot.press("3")
        await until(pilot, "OHello Cy")
        await pilot.press("R")
        await until(pilot, "Rerun Greeting")
        await pilot.press("y")
        await until(pilot, "1 call reused")
        await pilot.press("escape")
        await until(pilot, "↺")
        await pilot.press("g", "c")
        await until(pilot, "0 of 1 differ")
        await pilot.press("escape", "q")
        assert pilot.app.return_code == 0


async def test_a_broken_flow_shows_its_problems_and_runs_once_it_is_mended(store, monkeypatch):
    write("broken.yaml", BROKEN)
    mend = "import sys, pathlib; p = pathlib.Path(sys.argv[1]); p.write_text(p.read_text().replace('wrter', 'writer'))"
    monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-c", mend]))
    async with at_home(store) as pilot:
        monkeypatch.setattr(pilot.app, "suspend", nullcontext)
        await until(pilot, "✗ line 3")
        await pilot.press("enter")
        await until(pilot, "broken.yaml has errors")
        await pilot.press("e")
        await until(pilot, "agent writer")
        await pilot.double_click("#flows", offset=(5, 2))
        await until(pilot, "Run broken")


async def test_a_problem_that_is_mended_in_another_file_goes_away(store, monkeypatch):
    monkeypatch.setattr(screen, "FOLDER_SECONDS", 0.1)
    write("a.yaml", "steps: [{function: 'tools.py:work'}]")
    async with at_home(store) as pilot:
        await until(pilot, "✗ 1")
        write("tools.py", "def work(context): return 1")
        await until(pilot, lambda: "✗" not in text_of(pilot.app))


async def test_n_writes_a_flow_to_start_from_and_never_over_another(store):
    write("hello.yaml", GREETING)
    async with at_home(store) as pilot:
        await until(pilot, "Writes a greeting card")
        await pilot.press("n", "enter")
        await until(pilot, "already there")
        await pilot.press("ctrl+u", "m", "e", "enter")
        await until(pilot, "─ me ─")
        assert Path("me.test.yaml").is_file()
        assert Path("hello.yaml").read_text() == GREETING


async def test_a_fault_in_checking_one_file_shows_as_its_problem(store, monkeypatch):
    monkeypatch.setattr("flowdeck.engine.api.flows.check_file", lambda _: 1 / 0)
    async with at_home(store) as pilot:
        await until(pilot, "ZeroDivisionError")


async def test_python_is_imported_only_to_run_it(store):
    write("tools.py", "open('imported', 'w')\ndef work(context): return 1")
    write("a.yaml", "steps: [{function: 'tools.py:work'}]")
    write("b.py", "from flowdeck.engine import AgentFlow\nopen('imported', 'w').close()\nflow = 1 / 0")
    async with at_home(store) as pilot:
        await until(pilot, "function")
        await pilot.press("j")
        await until(pilot, "A flow in Python")
        assert not Path("imported").exists()
        await pilot.press("enter")
        await until(pilot, "ZeroDivisionError")
        assert Path("imported").exists()


@pytest.mark.usefixtures("frozen")
async def test_the_cursor_is_on_the_newest_run_until_it_has_the_focus(store):
    release_notes(store, "running", "aaaaaaaaaa")
    async with at_home(store) as pilot:
        await until(pilot, "at draft 3/5")
        live = release_notes(store, "running", "cccccccccc")
        await until(pilot, "2 running")
        await pilot.press("3")
        release_notes(store, "waiting", "bbbbbbbbbb")
        live.die()
        await until(pilot, "! interrupted")
        await until(pilot, "Good enough?")
        assert "run cccccccccc" in text_of(pilot.app)
        await pilot.press("u")
        await until(pilot, lambda: pilot.app.woken == [live.id])
        assert isinstance(load_view(store, live.id).commands[-1], ev.ResumeAsked)


@pytest.mark.usefixtures("frozen")
@pytest.mark.parametrize(
    ("budget", "typed", "raised"),
    [
        ({"calls": 1}, "20", {"calls": 20}),
        ({"calls": 1, "usd": 2}, "", {"calls": 2, "usd": 2}),
        ({"calls": 1, "usd": 2}, "calls=5, usd=3", {"calls": 5, "usd": 3}),
    ],
)
async def test_a_used_up_budget_is_raised_from_home(store, budget, typed, raised):
    story = Story(store, "aa11", "Two", plan("one"), plan("two"), budget=budget)
    story.agent("one", "Go", "Gone")
    story.stop("limit", error="The budget of 1 calls is used up.")
    async with at_home(store) as pilot:
        await until(pilot, "◆ limit")
        await pilot.press("3", "u")
        await until(pilot, "enter resume")
        await pilot.press(*typed, "enter")
        await until(pilot, lambda: pilot.app.woken == [story.id])
        assert load_view(store, story.id).budget == raised


@pytest.mark.usefixtures("frozen")
async def test_the_inbox_pages_through_the_reviews_of_every_run(store):
    open_pause(waiting_story(store, "aaaaaaaaaa"), "review")
    second = open_pause(waiting_story(store, "bbbbbbbbbb"), "command")
    async with at_home(store) as pilot:
        await until(pilot, "2 waiting for you")
        await pilot.press("2", "down", "enter")
        await until(pilot, "2 of 2")
        await pilot.press("a")
        await until(pilot, "is recorded")
        assert answer_to(store, second, "bbbbbbbbbb").action == "approve"
        await pilot.press("escape")
        await until(pilot, "1 waiting for you")
        await pilot.press("o")
        assert pilot.app.last_run_id == "aaaaaaaaaa"


@pytest.mark.usefixtures("frozen")
async def test_a_run_is_cancelled_only_after_a_yes(store):
    run_id = release_notes(store, "waiting").id
    async with at_home(store) as pilot:
        await until(pilot, "1 waiting for you")
        await pilot.press("x", "3", "x")
        await until(pilot, "Cancel run")
        await pilot.press("n")
        assert load_view(store, run_id).status == "waiting"
        await pilot.press("x")
        await until(pilot, "Cancel run")
        await pilot.press("y")
        await until(pilot, "■ cancelled")
        await pilot.press("enter")
        assert pilot.app.last_run_id == run_id


@pytest.mark.usefixtures("frozen")
async def test_the_filter_takes_letters_that_are_otherwise_keys(store):
    write("qr.yaml", GREETING)
    release_notes(store, "waiting")
    async with at_home(store) as pilot:
        await until(pilot, "Good enough?")
        await pilot.press("slash", "q", "r", "enter")
        await until(pilot, "No run matches")
        assert "qr.yaml" in text_of(pilot.app)
        assert "release-notes" not in text_of(pilot.app)
        await pilot.press("escape")
        await until(pilot, "Good enough?")


@pytest.mark.usefixtures("frozen")
async def test_a_footer_hint_can_be_clicked_and_compares_with_the_run_before(store):
    release_notes(store, "completed", "aaaaaaaaaa")
    release_notes(store, "completed", "bbbbbbbbbb")
    async with at_home(store) as pilot:
        await until(pilot, "bbbbbbbbbb")
        await pilot.click("#runs", offset=(5, 1))
        await until(pilot, "c Compare")
        await pilot.click(offset=(text_of(pilot.app).split("\n")[-1].index("Compare"), 35))
        await until(pilot, "before  aaaaaaaaaa")
        assert isinstance(pilot.app.screen, CompareScreen)


@pytest.mark.usefixtures("frozen")
async def test_names_are_literal_and_wide_ones_keep_the_columns_straight(store):
    write("[b].yaml", 'name: "[/] \\e[2J"\nsteps: [{name: "[i] 計画", set: {a: 1}}]')
    for number, name in enumerate(("リリースノート 🎉" * 4, "[/] [b \x1b[2J")):
        Story(store, f"{number}" * 10, name, plan("one"), input=name).stop("completed", output=name)
    async with at_home(store, size=SMALL) as pilot:
        await until(pilot, "[i] 計画")
        await until(pilot, "[/] [b �[2J")
        lines = text_of(pilot.app).split("\n")
        assert "\x1b" not in "".join(lines)
        assert len({cell_len(line.partition("just now")[0]) for line in lines if "just now" in line}) == 1


async def test_a_store_that_cannot_be_read_is_reported_and_tried_again(store, monkeypatch):
    def fail(**_):
        raise StoreError("The disk is failing.")

    async with at_home(store) as pilot:
        with monkeypatch.context() as patch:
            patch.setattr(store, "runs", fail)
            await until(pilot, "✗ The disk is failing.")
        await until(pilot, "Flowdeck  project")


@both_sizes
@pytest.mark.usefixtures("frozen")
@pytest.mark.parametrize("busy", [False, True], ids=["empty", "busy"])
def test_snapshot(snap_compare, store, size, busy):
    if busy:
        write("greet.yaml", GREETING)
        write("typo.yaml", BROKEN)
        for number, (stage, ago) in enumerate((("completed", 90_000), ("failed", 4_000), ("waiting", 300))):
            release_notes(store, stage, f"{number}f3a9c21d4", ago=ago)
        open_pause(release_notes(store, "running"), "tool")

    async def loaded(pilot):
        for text in ("Plan", "✗ 1", "2 waiting for you") if busy else ("Plan", "No runs yet"):
            await until(pilot, text)

    assert snap_compare(make_app(store), terminal_size=size, run_before=loaded)


@pytest.mark.usefixtures("frozen")
async def test_the_store_rests_after_a_slow_look_unless_the_user_acts(store, monkeypatch):
    monkeypatch.setattr(screen, "REST", 1e9)
    release_notes(store, "failed", "aaaaaaaaaa")
    async with at_home(store) as pilot:
        await until(pilot, "aaaaaaaaaa")
        release_notes(store, "completed", "bbbbbbbbbb")
        pilot.app.screen.poll()
        await pilot.app.workers.wait_for_complete()
        await pilot.pause()
        assert "bbbbbbbbbb" not in text_of(pilot.app)
        await pilot.press("3", "u")
        await until(pilot, "bbbbbbbbbb")
