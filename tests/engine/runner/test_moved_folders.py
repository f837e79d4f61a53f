"""`resume` with the folder that a run's own has moved to."""

import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from flowdeck.engine import (
    AgentFlow,
    Approve,
    Shell,
    UsageError,
    approve,
    changes,
    load_flow,
    plan_rerun,
    rerun,
    resume,
    say,
    undo,
)
from flowdeck.engine.api.client import Client
from flowdeck.engine.base.accounts import account_name
from flowdeck.engine.store.base import home
from tests.support import released
from tests.support.model_server import call
from tests.support.scripted import view_of
from tests.support.servers import wait_until
from tests.support.yaml_flows import lines, write

FLOW = """
model: gpt-4o
agents:
  coder:
    instructions: {file: coder.md}
    tools: [{name: write_file, confirm: false}]
steps:
  - include: parts/half.yaml
  - {agent: coder, action: One}
  - approve: true
  - include: parts/half.yaml
  - {agent: coder, action: Two, output_file: out.txt}
"""
HALF = """
steps:
  - loop: {from_glob: "data/*"}
    steps: [shell: 'echo $STAGE $(cat {{item}}) >> log']
  - function: code.py:mark
"""
CODE = """
def mark(context):
    with (context.folder / "log").open("a") as log:
        print("function", file=log)
"""


def start_in(folder, flow):
    Path(folder).mkdir(exist_ok=True)
    with chdir(folder):
        return load_flow(flow).run()


def write_a_file(asked):
    return "Done." if asked.messages[-1]["role"] == "tool" else call("write_file", path=asked.prompt[:3], content="x")


def test_everything_follows_the_folder_and_nothing_is_repeated(model_server):
    files = {"flow.yaml": FLOW, "parts/half.yaml": HALF, "parts/code.py": CODE, "parts/data/a": "a"}
    for name, text in (files | {"coder.md": "Be brief.", ".env": "STAGE=test"}).items():
        write(f"old/{name}", text)
    model_server.script(write_a_file)
    waiting = start_in("old", "flow.yaml")
    Path("old").rename("between")
    approve(waiting.reviews[0].id)
    for needs_folder in (resume, rerun, undo):
        with pytest.raises(UsageError, match=f"is not there.*flowdeck resume {waiting.id} --folder DIR"):
            needs_folder(waiting.id)

    done = resume(waiting.id, folder="between")
    assert (done.status, done.warnings, len(model_server.requests)) == ("completed", [], 4)
    assert lines("between/log") == ["test a", "function"] * 2 and lines("between/out.txt") == ["Done."]

    first_reply = say(done.id, "Six")
    Path("between").rename("new")
    assert resume(done.id, folder=Path("new")).status == "completed"
    assert plan_rerun(done.id).again == []
    again = rerun(done.id)
    assert (again.status, again.usage.calls, len(lines("new/log"))) == ("completed", 0, 4)
    resume(first_reply.id, folder="new")
    reply = say(first_reply.id, "Ten")
    assert "Be brief." in model_server.requests[-1].system
    found = [(file.path, file.state) for file in changes(reply.id, chain=True).files]
    assert found == [(name, "applied") for name in ("One", "Six", "Ten", "Two")]
    assert undo(done.id) == ["One", "Two"] and not Path("new/One").exists()
    assert [path.name for path in Path.cwd().iterdir()] == ["new"]


def test_a_copy_is_remembered_and_the_first_folder_is_left_alone():
    shared = write("shared/part.yaml", "steps: [shell: echo part >> log]").absolute()
    write("old/flows/flow.yaml", f"steps: [approve: true, approve: true, include: {shared}]")
    waiting = start_in("old/work", "../flows/flow.yaml")
    shutil.copytree("old", "deep/new")
    write("old/flows/flow.yaml", "steps: [shell: echo changed]")
    waiting = resume(approve(waiting.reviews[0].id), folder="deep/new/work")
    done = resume(approve(waiting.reviews[0].id))
    assert (done.status, done.warnings, lines("deep/new/work/log"), lines("old/work/log")) == (
        "completed",
        [],
        ["part"],
        [],
    )
    with Client() as client:
        assert client.history.created(done.id) == view_of(done).created
        assert client.history.summary(done.id).path == str(Path("deep/new/flows/flow.yaml").absolute())


@pytest.mark.parametrize(
    ("folder", "problem"), [("", "no folder"), ("gone", "no folder"), (".", "does not hold the run's flow, flow.yaml")]
)
def test_a_folder_that_cannot_be_the_runs_is_refused(folder, problem):
    write("old/flow.yaml", "steps: [approve: true]")
    waiting = start_in("old", "flow.yaml")
    with pytest.raises(UsageError, match=problem):
        resume(waiting.id, folder=folder)
    assert view_of(waiting).commands == []


def test_a_python_flow_moves_with_or_without_a_file():
    text = "from flowdeck.engine import *\nflow = AgentFlow(steps=[Approve(), lambda context: __file__])"
    write("old/flow.py", text)
    with chdir("old"):
        in_a_file = load_flow("flow.py").run()
        flow = AgentFlow(steps=[Approve(), Shell(command="pwd")])
        in_memory = flow.run()
    new = Path("old").rename("new").absolute()
    assert resume(approve(in_a_file.reviews[0].id), folder=new).output == str(new / "flow.py")
    assert flow.resume(approve(in_memory.reviews[0].id), folder=new).output == str(new)


def test_a_runner_that_keeps_a_deadline_gives_way_to_one_in_the_new_folder():
    write("old/flow.yaml", f"steps: [approve: {{timeout: 999, approvers: {account_name()}}}, function: code.py:where]")
    write("old/code.py", "import os\ndef where(context): return os.getcwd()")
    waiting = start_in("old", "flow.yaml")
    shutil.copytree("old", "new")
    with Client() as client:
        wait_until(lambda: client.store.is_leased(waiting.id))
        client.runs.resume(waiting.id, folder="new")
        approve(waiting.reviews[0].id)
        wait_until(lambda: client.history.summary(waiting.id).status == "completed")
        assert client.history.result(waiting.id).output == str(Path("new").absolute())


def test_a_run_of_the_first_release_moves(model_server):
    released.copy_wide_files()
    shutil.copy(released.WIDE / "flowdeck.db", home())
    with Client() as client:
        [waiting] = client.history.summaries(statuses=["waiting"])
    assert resume(waiting.id, folder=".").status == "waiting"
    released.assert_wide_run_finishes("waiting", model_server)
