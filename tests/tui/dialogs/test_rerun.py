"""The rerun's dialog, over real runs, a real planning process and a model server on loopback."""

import asyncio
import os
from pathlib import Path

import pytest

from flowdeck.engine import list_runs, load_flow, plan_rerun
from flowdeck.engine.loading.python_file import load_python_flow
from flowdeck.tui.dialogs import rerun
from flowdeck.tui.dialogs.rerun import RerunDialog
from tests.support.model_lists import local_server, ollama  # noqa: F401
from tests.support.runs import SMALL, both_sizes, text_of, until
from tests.support.yaml_flows import lines, write
from tests.tui.dialogs.stage import Stage, staged

NOTES = """\
    name: Release notes
    model: {model: openai/gpt-4o-mini, prices: {input: 300, output: 1200}}
    agents:
      scout: {instructions: List what changed.}
      writer: {instructions: Write plainly.}
    steps:
      - {name: gather, agent: scout, action: Find the changes}
      - name: areas
        loop: {over: [import, sync, login, search, export], parallel: true}
        steps: [{name: draft, agent: writer, action: "Write a [b]short[/b] note on {{item}}", context: []}]
      - {name: join, agent: writer, action: Join them}
      - {name: publish, shell: [echo, "{{join_output}}"]}
    """
IN_PYTHON = """\
    import os
    from flowdeck.engine import Agent, AgentFlow, Step

    print("a stray line")
    open("imported by", "a").write(f"{os.getpid()}\\n")
    flow = AgentFlow(steps=[Step(agent=Agent(name=name), action=name, context=[]) for name in ("scout", "writer")])
    """


@pytest.fixture
def edited(model_server):
    model_server.script("Done.")
    run = load_flow(write("flow.yaml", NOTES)).run()
    write("flow.yaml", NOTES.replace("short", "full"))
    return run.id


@both_sizes
def test_looks(snap_compare, store, edited, monkeypatch, size):
    plan = plan_rerun(edited)
    monkeypatch.setattr(rerun, "plan_apart", lambda _: asyncio.sleep(0, plan))
    app = Stage(store, RerunDialog(edited, "Release notes", Path.cwd()))
    assert snap_compare(app, terminal_size=size, run_before=lambda pilot: until(pilot, "Other model"))


async def test_one_agent_is_forked_and_no_python_file_is_imported_here(store, model_server, ollama):  # noqa: F811
    first = await load_python_flow(write("flow.py", IN_PYTHON).absolute(), "").arun()
    Path("imported by").unlink()
    write("flow.py", IN_PYTHON + "# edited")
    async with staged(store, RerunDialog(first.id, "Notes", Path.cwd()), SMALL) as pilot:
        await until(pilot, "Nothing runs again")
        pilot.app.last_model = "ollama/small"
        await pilot.press("m")
        await until(pilot, "ollama/small")
        await pilot.press("3", "enter")
        await until(pilot, lambda: pilot.app.screen.query_one("ModelPicker").has_focus_within)
        await pilot.press("enter")
        await until(pilot, "it goes to ollama/small")
        assert "the price of ollama/small is unknown" in text_of(pilot.app)
        assert len(list_runs()) == 1
        await pilot.press("enter", "enter")
        await until(pilot, lambda: pilot.app.results)
    assert pilot.app.woken == pilot.app.results == [run.id for run in list_runs()[:-1]]
    assert store.created(pilot.app.results[0]).options.models == {"writer": "ollama/small"}
    assert str(os.getpid()) not in lines("imported by")


async def test_a_file_that_no_longer_reads_is_named_and_nothing_starts(store, edited):
    write("flow.yaml", NOTES.replace("agent: scout", "agent: scuot"))
    async with staged(store, RerunDialog(edited, "Release notes", Path.cwd())) as pilot:
        await until(pilot, "scuot")
        await pilot.press("enter")
        await until(pilot, "scuot")
        await pilot.press("escape")
        await until(pilot, lambda: pilot.app.results)
    assert (pilot.app.results, len(list_runs())) == ([None], 1)
