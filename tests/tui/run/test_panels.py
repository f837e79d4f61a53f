import time
from contextlib import nullcontext

import pytest

from flowdeck.engine.journal import events as ev
from tests.support.runs import NOTES, NOW, SMALL, Story, console, panel, plan, release_notes, row, text_of, until
from tests.tui.run import stories

pytestmark = pytest.mark.usefixtures("frozen")


async def test_at_80_by_24_each_panel_is_one_key_away(store):
    async with console(store, release_notes(store, "waiting").id, size=SMALL) as pilot:
        for key, text in [("4", "━━━━"), ("5", "gather_output"), ("3", "editor → checker")]:
            assert key == "3" or text not in text_of(pilot.app)
            await pilot.press(key)
            await until(pilot, text)
        await pilot.resize_terminal(120, 36)
        await until(pilot, lambda: all(text in text_of(pilot.app) for text in ("━━━━", "gather_output", "editor →")))


async def test_tab_visits_every_panel_and_z_maximises_it(store):
    async with console(store, release_notes(store, "waiting").id) as pilot:
        await pilot.press("z")
        for name in ("inspector", "delegation", "branches", "variables", "steps"):
            await pilot.press("tab")
            await until(pilot, lambda: pilot.app.focused.outer_size == (120, 33))
            assert pilot.app.focused.id == name
        await pilot.press("shift+tab", "escape", "2")
        await until(pilot, lambda: "Steps" in text_of(pilot.app) and "Variables" in text_of(pilot.app))
        assert pilot.app.focused.id == "inspector"


async def test_the_inspector_streams_markdown_with_the_reasoning_apart(store):
    story = release_notes(store, "running")
    async with console(store, story.id) as pilot:
        assert row(pilot, "inspector", "Lead with") == "▸ Thought Lead with the speed-up."
        assert row(pilot, "inspector", "What's new") == "What's new in 2.1"
        story.add(ev.Streamed(address="draft/writer", text="ects" + "\n\nMore." * 40 + "\n\nThe last word"))
        await until(pilot, "The last word▌")


async def test_the_tabs_show_the_exact_prompt_the_calls_and_why(store):
    async with console(store, stories.board(store).id) as pilot:
        await pilot.press("]")
        assert pilot.app.screen.deck.inspector.text == "System\nBe brief.\n\nUser\nRead notes.md"
        await pilot.press("2", "right")
        assert all(text in panel(pilot, "inspector") for text in ("tool read_file", '"notes.md"', "Tides follow"))
        pilot.app.open_run(release_notes(store, "completed").id)
        await until(pilot, "Completed")
        await pilot.press("G", "[")
        assert all(text in panel(pilot, "inspector") for text in ("else was not taken", "verdict.score = 91"))
        await pilot.press(*"/desk", "enter")
        assert "Approved by reviewer at 2025-06-02 09:29:52" in panel(pilot, "inspector")


async def test_y_copies_and_o_pages_the_output_as_written(store, tmp_path, monkeypatch):
    async with console(store, release_notes(store, "completed").id) as pilot:
        await pilot.press("y")
        assert pilot.app.clipboard == NOTES
        monkeypatch.delenv("PAGER", raising=False)
        await pilot.press("o")
        await until(pilot, "$PAGER is not set")
        monkeypatch.setenv("PAGER", "sh -c 'cp \"$0\" paged'")
        monkeypatch.setattr(pilot.app, "suspend", nullcontext)
        await pilot.press("o")
        assert (tmp_path / "paged").read_text() == NOTES
        await pilot.press("5", "g", "y")
        assert pilot.app.clipboard == "v2.1"


async def test_delegation_shows_decisions_the_board_and_nested_calls(store):
    async with console(store, stories.board(store).id) as pilot:
        await pilot.press("3", "z")
        await until(pilot, "vet › screen  decided 'approved' → exit")
        assert row(pilot, "delegation", "Write it up") == "○ task Write it up writer after Find sources blocked"
        assert "│ │ ◐ editor → reader  Read notes.md" in panel(pilot, "delegation")


async def test_enter_opens_a_delegations_whole_exchange_and_escape_comes_back(store):
    async with console(store, release_notes(store, "completed").id) as pilot:
        await pilot.press("3", "k", "enter")
        await until(pilot, lambda: "Steps" not in text_of(pilot.app) and "The timings hold" in text_of(pilot.app))
        assert "Verify the import timings against the benchmarks" in panel(pilot, "inspector")
        await pilot.press("escape")
        assert (pilot.app.focused.id, pilot.app.screen.deck.inspector.tab) == ("delegation", "Output")


async def test_branches_count_and_estimate(store):
    async with console(store, stories.batch(store).id) as pilot:
        assert row(pilot, "branches", "running") == "3 running, 1 waiting, 1 failed"
        assert row(pilot, "branches", "queued") == "192 queued, about 4:06 left"
        await pilot.press("4", "j", "enter")
        await until(pilot, lambda: pilot.app.focused.id == "inspector")
        assert "the reply was empty" in panel(pilot, "inspector")


async def test_the_timeline_shows_what_overlapped_and_the_wait_for_a_person(store):
    async with console(store, release_notes(store, "completed").id) as pilot:
        await pilot.press("t")
        await until(pilot, "waiting for a person")
        lines = {line.split()[2]: line for line in panel(pilot, "branches").splitlines() if "✓" in line}
        assert lines["issues"].index("▆") == lines["docs"].index("▆") > lines["gather"].rindex("▆") - 1
        assert lines["docs"].count("▆") > 2 * lines["issues"].count("▆")
        assert [name for name, line in lines.items() if "╍" in line] == ["draft"]
        await pilot.press("t")
        await until(pilot, "Variables")
        assert pilot.app.focused.id == "steps"


async def test_variables_open_and_go_back_in_time(store):
    async with console(store, release_notes(store, "completed").id) as pilot:
        await pilot.press("5", "G", "enter", "G", "right", "G")
        assert row(pilot, "variables", "score number") == "score number 91"
        assert row(pilot, "variables", "1 text") == "1 text short"
        await pilot.press("left", "left")
        assert not row(pilot, "variables", "1 text")
        await pilot.press("1", "j")
        assert row(pilot, "variables", "gather_output") == "gather_output text 31 commits and 12 closed issues. gather"
        assert "after gather" in panel(pilot, "variables")
        assert "verdict" not in panel(pilot, "variables")
        await pilot.press("5", "G", "enter")
        assert pilot.app.screen.query_one("Document").text == "31 commits and 12 closed issues."


async def test_an_item_sees_its_own_variables_and_not_its_neighbours(store):
    async with console(store, stories.batch(store).id) as pilot:
        await pilot.press("g", "j", "j", "j", "j")
        assert row(pilot, "variables", "item") == '▸ item map 1 {"name": "Zoë 🚀"} #3'
        assert row(pilot, "variables", "classify_output") == "classify_output text billing classify #3"
        assert "answer_output" not in panel(pilot, "variables")


async def test_a_changed_variable_flashes_for_a_moment(store, monkeypatch):
    story = Story(store, "aa11", "Count", plan("count", "set"), variables={"total": 1}, ago=0)
    async with console(store, story.id) as pilot:
        variables = pilot.app.screen.deck.variables
        calm = list(variables.render_line(0))[-1].style
        story.end("count", variables={"total": 2})
        story.stop("completed")
        await until(pilot, lambda: row(pilot, "variables", "total") == "total number 2 count")
        assert list(variables.render_line(0))[-1].style != calm
        monkeypatch.setattr(time, "time", lambda: NOW + 2)
        await until(pilot, lambda: list(variables.render_line(0))[-1].style == calm)


async def test_a_followed_item_that_waits_does_not_show_a_neighbours_variables(store):
    story = stories.batch(store)
    story.stop("waiting")
    async with console(store, story.id) as pilot:
        assert row(pilot, "variables", "classify_output") == "classify_output text billing classify #5"
        assert "answer_output" not in panel(pilot, "variables")


async def test_a_wait_for_the_rate_limit_counts_down_in_the_inspector(store, monkeypatch):
    story = Story(store, "aa11", "One", plan("one"))
    story.start("one")
    story.ask_model("one", "Go")
    story.note("one", "wait", "waiting 9.0 s for the rate limit", until=NOW + 9)
    async with console(store, story.id) as pilot:
        await until(pilot, lambda: "Waits 9s for the rate limit" in panel(pilot, "inspector"))
        assert "Waiting for the reply" not in panel(pilot, "inspector")
        monkeypatch.setattr(time, "time", lambda: NOW + 4)
        await until(pilot, lambda: "Waits 5s" in panel(pilot, "inspector"))
        monkeypatch.setattr(time, "time", lambda: NOW + 10)
        await until(pilot, "Waiting for the reply")


async def test_w_lists_the_warnings(store):
    story = release_notes(store, "running")
    async with console(store, story.id, size=SMALL) as pilot:
        await pilot.press("w")
        await until(pilot, "This run has no warning.")
        story.add(ev.Warned(address="gather", text="gather: the reply [b was cut short"))
        await until(pilot, lambda: "w 1 warning" in panel(pilot, "notice"))
        await pilot.press("w")
        await until(pilot, "gather: the reply [b was cut short")
