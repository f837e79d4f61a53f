"""Listing, answering, resuming and rerunning from Python, and flows that live in Python files."""

import json
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from flowdeck.engine import (
    Agent,
    AgentFlow,
    Ask,
    Step,
    UsageError,
    approve,
    cancel,
    get_run,
    list_reviews,
    list_runs,
    reject,
    rerun,
    resume,
)
from flowdeck.engine.loading.python_file import load_python_flow

PRELUDE = """
import asyncio
from flowdeck.engine import *

def draft(context):
    with open(context.folder / "drafts.log", "a") as log:
        log.write("drafted\\n")
    return f"draft on {context.input}"

def shout(context):
    return context.previous_result.upper()

def build():
    return AgentFlow(steps=[Step(executor=draft, review=True), shout])
"""


def script(body, name="flow.py"):
    path = Path(name).absolute()
    path.parent.mkdir(exist_ok=True)
    path.write_text(PRELUDE + textwrap.dedent(body))
    return path


def run_as_main(path):
    return runpy.run_path(str(path), run_name="__main__")


def test_a_flow_with_no_file_is_answered_and_resumed_through_its_object(model_server):
    flow = AgentFlow(steps=[Step(name="draft", action="Write", review="Good?"), Agent(instructions="Polish")])
    waiting = flow.run()
    [review] = list_reviews()
    assert (waiting.status, review.run, review.message, review.content) == ("waiting", waiting.id, "Good?", "Write")

    assert approve(review.id, edit="edited") == waiting.id
    with pytest.raises(UsageError, match="already answered"):
        reject(review.id)
    with pytest.raises(UsageError, match=r"flow\.resume"):
        resume(waiting.id)

    assert flow.resume(waiting.id).output == "edited"
    assert (get_run(waiting.id[:6]).status, list_reviews(), len(model_server.requests)) == ("completed", [], 2)


def test_a_form_is_filled_in_and_a_bad_value_leaves_it_open():
    flow = AgentFlow(steps=[Ask(fields={"copies": "integer"}), lambda context: context.variables["copies"] * 2])
    [form] = flow.run().reviews

    with pytest.raises(UsageError, match="copies"):
        approve(form.id, values={"copies": "many"})
    assert flow.resume(approve(form.id, values={"copies": 4})).output == 8


def test_cancel_closes_a_runs_reviews():
    waiting = AgentFlow(steps=[Step(executor=lambda context: "text", review=True)]).run()

    assert (cancel(waiting.id).status, list_reviews()) == ("cancelled", [])


def test_resume_raises_a_budget(model_server):
    flow = AgentFlow(steps=[Agent(name="a"), Agent(name="b")], budget={"calls": 1})
    stopped = flow.run("hello")

    assert (stopped.status, flow.resume(stopped.id, budget={"calls": 2}).status) == ("limit", "completed")
    assert len(model_server.requests) == 2


def test_a_rerun_pays_only_for_what_changed(model_server):
    def build(ending):
        return AgentFlow(steps=[Step(name="a", action="One"), Step(name="b", action=ending)])

    first = build("Two").run()
    second = rerun(first.id, flow=build("Three"))

    assert (second.rerun_of, second.usage.calls, second.saved.calls) == (first.id, 1, 1)
    assert rerun(second.id, flow=build("Three"), from_step="a").usage.calls == 2
    assert list_runs(limit=3)[-1].id == first.id


@pytest.mark.parametrize(
    "body",
    [
        "flow = build()\nif __name__ == '__main__':\n    flow.run('owls')",
        "notes = build()\nnotes.run('owls')",
        "notes = build()\nasyncio.run(notes.arun('owls'))",
        "notes = build()\ndef main():\n    notes.start('owls')\nmain()",
        "build().run('owls')",
    ],
    ids=["guarded", "unguarded", "async", "from a function", "in no variable"],
)
def test_a_scripts_run_is_resumed_from_its_file_in_another_folder(body, tmp_path, monkeypatch):
    run_as_main(script(body))
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")

    result = resume(approve(list_reviews()[0].id))

    assert result.output == "DRAFT ON OWLS"
    assert (tmp_path / "drafts.log").read_text() == "drafted\n"
    assert len(list_runs()) == 1


@pytest.mark.parametrize(
    "body",
    [
        "flow = AgentFlow(steps=[lambda _: 'other'])\nif __name__ == '__main__':\n    build().run()",
        "AgentFlow(steps=[lambda _: 'other']).run()\nbuild().run()",
    ],
    ids=["guarded", "second"],
)
def test_a_run_is_never_resumed_with_another_flow_of_its_file(body):
    run_as_main(script(body))

    with pytest.raises(UsageError, match=r"flow\.resume"):
        resume(approve(list_reviews()[0].id))


def test_a_script_that_answers_and_resumes_does_not_do_so_again_when_imported():
    path = script("""
        flow = build()
        waiting = [run for run in list_runs() if run.status == "waiting"]
        result = resume(approve(waiting[0].reviews[0].id)) if waiting else flow.run("owls")
    """)

    assert [run_as_main(path)["result"].status for _ in range(2)] == ["waiting", "completed"]


def test_a_rerun_uses_the_file_as_it_is_now():
    first = run_as_main(script("flow = AgentFlow(steps=[draft])\nresult = flow.run('owls')"))["result"]
    script("flow = AgentFlow(steps=[draft, shout])\nresult = flow.run('owls')")

    assert rerun(first.id).output == "DRAFT ON OWLS"


@pytest.mark.parametrize(
    "body",
    [
        "other = build()\nflow = AgentFlow(name='this', steps=[shout])",
        "inner = build()\nouter = AgentFlow(name='this', steps=[inner])",
        "flow = build()\nAgentFlow(name='this', steps=[shout]).run()",
        "team = AgentTeam(name='this', tasks=[Task(executor=shout)])",
    ],
)
def test_which_flow_of_a_file_is_loaded(body):
    assert load_python_flow(script(body)).name == "this"
    assert list_runs() == []


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "holds no AgentFlow"),
        ("a, b = build(), build()", r"several flows \(a, b\)"),
        ("flow = missing()", "NameError.*flow.py, line"),
        ("flow = (", "SyntaxError"),
    ],
)
def test_a_file_that_gives_no_one_flow(body, message):
    with pytest.raises(UsageError, match=message):
        load_python_flow(script(body))


def test_an_included_file_is_found_from_the_including_one():
    path = script("flow = AgentFlow(steps=[include('part.yaml'), shout])", "project/flow.py")
    path.with_name("part.yaml").write_text("steps: [{set: {previous_output: included}}]")

    assert load_python_flow(path).run().output == "INCLUDED"


def flowdeck(*arguments):
    command = [Path(sys.executable).with_name("flowdeck"), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_command_runs_a_script_once_and_another_process_goes_on_with_it(tmp_path):
    script("print('noise')\nbuild().run('owls')\nraise SystemExit('the import went too far')")

    first = flowdeck("run", "flow.py", "--json")
    waiting = json.loads(first.stdout)
    assert (first.returncode, waiting["reviews"][0]["content"]) == (3, "draft on owls")
    assert flowdeck("approve", waiting["reviews"][0]["id"], "--edit", "edited").returncode == 0

    assert json.loads(flowdeck("resume", waiting["id"], "--json").stdout)["output"] == "EDITED"
    assert ((tmp_path / "drafts.log").read_text(), len(list_runs())) == ("drafted\n", 1)
