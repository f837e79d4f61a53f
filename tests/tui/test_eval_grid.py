from pathlib import Path

import pytest
from msgspec import to_builtins

from flowdeck.engine import load_flow
from flowdeck.engine.api.client import Client
from flowdeck.engine.api.eval_types import EvalCell, EvalRequest, EvalScore
from flowdeck.engine.evals.reading import ROW, cell_address
from flowdeck.engine.evals.request import SETUP, Case, Combination, Route, Setup
from flowdeck.engine.journal import events as ev
from flowdeck.tui.screens.evals.plot import plot_lines
from scripts.sample_eval import sample_request, sort_ticket
from tests.support.runs import SMALL, Story, both_sizes, click_on, console, make_app, panel, row, text_of, until

EVAL = "e7a1000000"
TEAMS = ("billing", "technical", "accounts")
MATRIX = [(model, style) for model in ("openai/gpt-4o-mini", "openai/gpt-4o") for style in ("quick", "careful")]


def begin(store, rows, matrix=MATRIX, **request):
    cases = [
        Case(number=number, values={"input": f"Ticket {number} [/]\x1b"}, expected=TEAMS[number % 3])
        for number in range(1, rows + 1)
    ]
    combinations = [
        Combination(label=f"{model} · style={style}", model=model, variables={"style": style})
        for model, style in matrix
    ]
    asked = EvalRequest(data="cases.csv", **(request or {"expect": "team"}))
    setup = Setup(request=asked, cases=cases, combinations=combinations, route=Route(), workers=1, judge_model="j/udge")
    return Story(store, EVAL, "Tickets", options=ev.Options(eval_id=EVAL), variables={SETUP: to_builtins(setup)})


def finish(story, rows, columns=range(4)):
    """The first column gets every second row wrong, and each next one fewer. One cell is an error."""
    events = []
    for place in rows:
        for column in columns:
            is_wrong = (place + 1) % (2, 5, 7, 19)[column % 4] == 0
            cell = EvalCell(verdict="wrong" if is_wrong else "passed", output=TEAMS[(place + 1 + is_wrong) % 3])
            cell.cost, cell.seconds = 0.0004 * (column + 1) ** 2, 0.6 * (column + 1)
            if (place, column) == (2, 1):
                cell = EvalCell(verdict="error", reason="sort: the provider is unavailable (503)")
            address, result = cell_address(place, column), {"cell": to_builtins(cell)}
            usage = ev.Usage(calls=1, priced_cost=cell.cost)
            events.append(
                ev.EffectEnded(address=address, name=ROW, kind="function", fingerprint="", result=result, usage=usage)
            )
    story.add(*events)


@pytest.mark.usefixtures("frozen")
async def test_it_fills_live_and_its_filters_keep_the_place(store):
    story = begin(store, 200)
    async with console(store, EVAL) as pilot:
        await until(pilot, "running 0/800")
        assert "No scores yet" in panel(pilot, "plot")
        finish(story, range(100))
        await until(pilot, "running 400/800")
        assert "✓ billing ! ERROR ✓ billing" in row(pilot, "grid", "Ticket 3 [/]�")
        assert "★ best" in row(pilot, "scores", "gpt-4o style=careful")
        assert "▼ worse" in row(pilot, "scores", "gpt-4o-mini style=quick")
        await pilot.press("down", "down", "right", "f")
        await until(pilot, "of 200 rows, on which they disagree")
        assert "Ticket 1 " not in panel(pilot, "grid") and "unavailable (503)" in panel(pilot, "detail")
        await pilot.press("F")
        await until(pilot, "21 of 200 rows, that B missed")
        story.die()
        await until(pilot, "Press u to go on")
        await pilot.press("i")
        await until(pilot, "Paid for 400 calls")
        await pilot.press("escape", "escape", "G")
        await until(pilot, "Row 200 · B")
        await pilot.press("escape")
        await until(pilot, lambda: "3 Runs" in text_of(pilot.app) and "eval" in row(pilot, "runs", "Tickets"))


async def test_many_combinations_scroll_sideways_and_a_judge_is_called_a_model(store):
    story = begin(store, 3, [("ollama/m", f"s{number}") for number in range(30)], judge="It is right.")
    finish(story, range(3), range(30))
    story.stop("completed")
    async with console(store, EVAL, size=SMALL) as pilot:
        await until(pilot, "Model-labelled")
        await click_on(pilot, "ERROR")
        await until(pilot, "Row 3 · B")
        pilot.app.screen.action_column(40)
        await until(pilot, "Row 3 · AD")
        assert "AD" in panel(pilot, "columns") and "s29" in panel(pilot, "scores")


async def test_a_real_eval_is_one_entry_at_home_and_each_cell_opens_its_run(store, model_server):
    model_server.script(sort_ticket)
    client, request = Client(store), sample_request(Path.cwd(), rows=2)
    eval_id = client.evals.launch(load_flow("sort-tickets.yaml"), request)
    await client.runs.host(eval_id)
    async with console(store) as pilot:
        await until(pilot, "eval cases.csv: 2 rows × 4")
        assert panel(pilot, "runs").count("Tickets") == 1
        await pilot.press("3", "enter")
        await until(pilot, "Row 1 · A")
        await pilot.press("down", "right", "right", "enter")
        await until(pilot, "1 Steps")
        assert pilot.app.screen.feed.view.id == client.evals.get(eval_id).cells[1][2].run
        await pilot.press("escape")
        await until(pilot, "Row 2 · C")
        await pilot.press("c")
        await until(pilot, "- before")


def test_points_on_one_spot_all_show_and_free_models_are_plotted_by_latency():
    same = {"label": "", "model": "", "variables": {}, "passed": 1, "total": 1, "errors": 0, "calls": 1, "tokens": 1}
    results = [EvalScore(**same, score=1, low=0.2, high=1, cost=0, seconds=2) for _ in range(3)]
    lines = ["".join(part[0] for part in line.left) for line in plot_lines(results, 0, 24, 5)]
    assert (lines[0].split(), lines[-1].split()[-1]) == (["100%┤", "CBA"], "2.0s")


@both_sizes
@pytest.mark.usefixtures("frozen")
def test_snapshot(snap_compare, store, size):
    story = begin(store, 60)
    finish(story, range(40))

    async def on_the_error(pilot):
        await until(pilot, "Row 1 · A")
        await pilot.press("down", "down", "right")
        await until(pilot, "Row 3 · B")

    assert snap_compare(make_app(store, EVAL), terminal_size=size, run_before=on_the_error)
