import pytest
from rich.cells import cell_len

from flowdeck.engine.journal import events as ev
from tests.support.runs import SMALL, Story, click_on, console, panel, plan, release_notes, row, text_of, until
from tests.tui.run import stories

pytestmark = pytest.mark.usefixtures("frozen")


def selected(pilot):
    return pilot.app.screen.feed.selected.address


async def test_the_whole_plan_shows_before_it_runs_and_an_untaken_branch_fades(store):
    async with console(store, release_notes(store, "running").id) as pilot:
        assert row(pilot, "steps", "gate") == "▾ ○ gate if verdict.score > threshold"
        assert row(pilot, "steps", "fix") == "○ fix"
        pilot.app.open_run(release_notes(store, "completed", "aa11").id)
        await until(pilot, "gate  → then")
        assert row(pilot, "steps", "fix") == "· fix"


async def test_it_follows_the_active_step_until_the_user_moves_and_f_follows_again(store):
    story = Story(store, "aa11", "Three", plan("one"), plan("two"), plan("three"))
    story.start("one")
    async with console(store, story.id) as pilot:
        assert selected(pilot) == "one"
        story.end("one", output="1")
        story.start("two")
        await until(pilot, lambda: selected(pilot) == "two")
        await pilot.press("k")
        story.end("two", output="2")
        story.start("three")
        await until(pilot, "◐ three")
        assert selected(pilot) == "one"
        await pilot.press("f")
        assert selected(pilot) == "three"
        story.end("three", output="The end")
        story.stop("completed", output="The end")
        await until(pilot, lambda: selected(pilot) == "" and "The end" in panel(pilot, "inspector"))


async def test_keys_move_fold_and_unfold(store):
    async with console(store, release_notes(store, "completed").id) as pilot:
        for keys, address in [
            (["j", "down"], "research"),
            (["right"], "research/issues"),
            (["h"], "research"),
            (["left", "j"], "draft"),
            (["up", "l", "l"], "research/issues"),
            (["G"], "gate/else/fix"),
            (["pageup"], ""),
            (["pagedown", "home", "j", "j", "enter", "j"], "draft"),
        ]:
            await pilot.press(*keys)
            assert selected(pilot) == address, keys
        assert "issues" not in panel(pilot, "steps")


async def test_the_mouse_selects_folds_and_presses_hints(store):
    async with console(store, release_notes(store, "completed").id) as pilot:
        await click_on(pilot, "judge  critic")
        assert '"score": 91' in panel(pilot, "inspector")
        await click_on(pilot, "Prompt")
        assert "Score: ## What's new" in panel(pilot, "inspector")
        await click_on(pilot, "▾ ✓ research")
        assert "issues" not in panel(pilot, "steps")
        await click_on(pilot, "Maximise")
        assert "Variables" not in text_of(pilot.app)


async def test_search_finds_names_then_outputs_and_n_goes_through_the_matches(store):
    async with console(store, release_notes(store, "completed").id) as pilot:
        await pilot.press(*"/ANALYST")
        assert (selected(pilot), row(pilot, "found", "found")) == ("research/issues", "3 found")
        await pilot.press("enter", "n")
        assert selected(pilot) == "research/commits"
        await pilot.press("N", "N")
        assert selected(pilot) == "research/docs"
        await pilot.press(*"/hold:")
        assert selected(pilot) == "draft/checker"
        await pilot.press("x", "q")
        assert "no match" in text_of(pilot.app)
        await pilot.press("escape", "n")
        await until(pilot, "Search first")


async def test_one_key_goes_from_failure_to_review_and_opens_their_items(store):
    async with console(store, stories.batch(store).id) as pilot:
        assert row(pilot, "steps", "tickets").startswith("▾ ◐ tickets 4/200 ✗1")
        await pilot.press("!")
        assert selected(pilot) == "tickets/3/answer"
        assert "the reply was empty (tried 3 times)" in panel(pilot, "inspector")
        await pilot.press("!")
        assert "Send this?" in panel(pilot, "inspector")
        await pilot.press("j", "l", "j", "j")
        assert "the rate limit" in row(pilot, "inspector", "Waits 5s")


async def test_rounds_reuse_and_breakpoints_are_marked(store):
    async with console(store, stories.rerun(store).id) as pilot:
        assert row(pilot, "steps", "outline") == "✓ outline planner ↺ reused"
        assert "polish ×2 until DONE" in row(pilot, "steps", "polish")
        assert row(pilot, "steps", "‖ write") == "‖ write ● writer"
        assert "1 call reused, saved $0.0030" in panel(pilot, "notice")
        assert "cost unknown" in panel(pilot, "status")


async def test_a_retry_counts_down(store):
    story = Story(store, "aa11", "Flaky", plan("fetch", "shell"), ago=2)
    story.start("fetch")
    story.add(ev.Retried(address="fetch", error="the command exited with 7", wait=8))
    async with console(store, story.id) as pilot:
        assert row(pilot, "steps", "fetch") == "◐ fetch ↻1 retry 1 in 6s 2.0s"
        assert "Trying again after: the command exited with 7" in panel(pilot, "inspector")


async def test_wide_characters_keep_the_columns_straight(store):
    async with console(store, stories.batch(store).id, size=SMALL) as pilot:
        assert {cell_len(line) for line in text_of(pilot.app).splitlines()} == {80}
        items = [line for line in panel(pilot, "steps").splitlines() if "#" in line]
        assert len(items) == 8
        assert len({cell_len(line.rpartition("s ")[0]) for line in items}) == 1


async def test_a_selected_preview_gives_way_to_the_items(store):
    story = Story(store, "aa11", "Loop", plan("each", "loop", "names", plan("greet")))
    async with console(store, story.id) as pilot:
        await pilot.press("G")
        assert selected(pilot) == "each/greet"
        story.start("each")
        story.note("each", "size", total=2, width=1)
        story.start("each/1", kind="item", plan="each", detail={"item": "Ada"})
        await until(pilot, "#1  Ada")
        assert selected(pilot) == "each"


async def test_a_members_answer_stays_in_view_until_its_leader_speaks(store):
    story = release_notes(store, "running")
    async with console(store, story.id) as pilot:
        story.reply("draft/writer", "All of it")
        story.end("draft/writer", output="All of it")
        story.ask_model("draft", "Go on", turn=2)
        await until(pilot, "All of it")
        assert selected(pilot) == "draft/writer"
        story.add(ev.Streamed(address="draft", text="Here"))
        await until(pilot, "Here▌")


async def test_a_loop_that_a_review_sent_back_counts_each_attempt_apart(store):
    story = Story(store, "aa11", "Loop", plan("each", "loop", "names", plan("greet")))
    for loop, fields in (("each", {}), ("each/attempt-2", {"kind": "attempt", "plan": "each"})):
        story.start(loop, **fields)
        story.note(loop, "size", total=1, width=1)
        story.start(f"{loop}/1", kind="item", plan="each", detail={"item": "Ada"})
        story.end(f"{loop}/1")
    story.end("each/attempt-2")
    async with console(store, story.id) as pilot:
        assert "each 1/1" in row(pilot, "steps", "each")
        assert "attempt-2 1/1" in row(pilot, "steps", "attempt")


async def test_a_tiny_terminal_is_survived(store):
    async with console(store, stories.batch(store).id, size=(12, 5)) as pilot:
        await pilot.press("j", "4", "t", "escape", "5", "?", "escape")
        await pilot.resize_terminal(*SMALL)
        await until(pilot, "Steps")


async def test_a_busy_run_is_still_drawn_while_keys_keep_coming(store):
    story = Story(store, "aa11", "Wide", plan("all", "parallel", "", *(plan(f"b{number}") for number in range(30))))
    async with console(store, story.id) as pilot:
        story.start("all")
        story.add(*(ev.NodeStarted(address=f"all/b{number}") for number in range(30)))
        await until(pilot, "30 running")
        story.end("all/b0")

        def drawn_after_a_key():
            pilot.app.simulate_key("g")
            return "all 1/30" in text_of(pilot.app)

        await until(pilot, drawn_after_a_key)
