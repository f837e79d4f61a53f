"""What an Agno program gains here, and where it differs on purpose."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

from flowdeck.engine import UsageError, approve, list_runs, load_flow, reject, rerun
from flowdeck.engine.agno import (
    Agent,
    Condition,
    Loop,
    Parallel,
    Router,
    RunError,
    Step,
    StepOutput,
    Steps,
    Team,
    Workflow,
)
from tests.peers.agno_programs import adds, content, reads, says
from tests.support.model_server import Refusal

PROGRAM = """
import os, signal
from pathlib import Path
from pydantic import BaseModel
from flowdeck.engine.agno import Loop, Step, StepOutput, Workflow

class Count(BaseModel):
    value: int

def count(given):
    value = given.previous_step_content.value + 1 if given.previous_step_content else 1
    with open("calls", "a") as calls:
        calls.write(str(value))
    if Path("calls").read_text() == "123":
        os.kill(os.getpid(), signal.SIGKILL)
    return StepOutput(content=Count(value=value))

def report(given):
    return f"{given.input}: {given.get_step_content('count').value} to {given.previous_step_content.value}"

is_four = lambda outputs: outputs[0].content.value == 4
counting = Loop([count], max_iterations=9, end_condition=is_four, forward_iteration_output=True)
workflow = Workflow(name="counting", steps=[counting, report])
if __name__ == "__main__":
    workflow.print_response("sheep", stream=True, markdown=True)
"""


def broken(_):
    raise ValueError("no luck")


def test_a_killed_program_is_resumed_from_the_command_line():
    Path("program.py").write_text(PROGRAM)
    assert subprocess.run([sys.executable, "program.py"], check=False).returncode == -9

    command = [Path(sys.executable).with_name("flowdeck"), "resume", list_runs()[0].id, "--json"]
    resumed = json.loads(subprocess.check_output(command))

    assert resumed["output"] == "sheep: 1 to 4"
    assert Path("calls").read_text() == "12334"


def test_a_file_gives_its_workflow_and_a_rehearsal_calls_nothing():
    Path("program.py").write_text(PROGRAM)

    assert load_flow("program.py").run("sheep", rehearse=True).content == "[rehearsal output of report]"
    assert not Path("calls").exists()


@pytest.mark.parametrize(
    "step",
    [
        broken,
        lambda _: StepOutput(content="no luck", success=False, stop=True),
        Steps(steps=[broken]),
        Parallel(says("fine"), broken),
        Loop([broken]),
        Loop([says("fine")], end_condition=broken),
        Condition([broken]),
        Condition([says("fine")], broken),
        Router([broken], lambda _: "broken"),
        Router([says("fine")], lambda _: "no luck"),
        Workflow(steps=[broken]),
    ],
)
def test_a_failure_ends_the_run_and_raises(step):
    with pytest.raises(RunError, match="no luck") as raised:
        content(step, says("after"))

    assert raised.value.result.status == "failed"
    assert "after_output" not in raised.value.result.variables


def test_a_failed_model_call_raises(model_server):
    model_server.script(Refusal(400, "no luck"))

    with pytest.raises(RunError, match="no luck"):
        Agent(model="openai:gpt-4o").run("hello")
    assert len(model_server.requests) == 1


def test_a_reported_failure_is_tried_again_only_by_resume():
    calls = []

    def once(_):
        calls.append(1)
        return StepOutput(content="fine", success=len(calls) > 1, error="no luck")

    workflow = Workflow(steps=[once])
    with pytest.raises(RunError, match="no luck") as raised:
        workflow.run()

    assert len(calls) == 1
    assert workflow.resume(raised.value.result.id).content == "fine"


def test_an_evaluator_that_gives_text_is_not_taken_for_false():
    with pytest.raises(RunError, match="True or False"):
        content(Condition([says("a")], lambda _: "yes"))


def test_parallel_branches_cannot_lose_each_others_session_state():
    def write(_, run_context):
        run_context.session_state["seen"] = True

    with pytest.raises(RunError, match="outside a Parallel"):
        content(Parallel(write, says("b")))


def test_a_step_gets_the_one_before_it_when_names_repeat():
    loop = Loop([adds("a"), adds("b")], max_iterations=2, forward_iteration_output=True)

    assert content(says("s"), loop) == "S+a+b+a+b"


def test_a_stop_in_a_parallel_gives_the_content():
    assert content(Parallel(says("halt", stop=True), says("other")), says("never")) == "HALT"


def test_a_review_at_depth_sends_back_and_edits(model_server):
    model_server.script("first", "second")
    draft = Step(name="draft", agent=Agent(), review=True)
    read = reads(lambda given: [given.previous_step_content, given.get_step_content("draft")])
    workflow = Workflow(steps=[says("topic"), Condition([draft]), read])

    waiting = workflow.run("in")
    assert (waiting.status, waiting.is_paused, waiting.content) == ("PAUSED", True, None)
    again = workflow.resume(reject(waiting.result.reviews[0].id, note="Shorter."))
    done = workflow.resume(approve(again.result.reviews[0].id, edit="edited"))

    assert model_server.requests[1].prompt.startswith("TOPIC\n") and "Shorter." in model_server.requests[1].prompt
    assert done.content == ["edited", "edited"]


def test_a_rerun_repeats_a_function_only_if_an_output_that_it_looked_up_has_changed():
    calls = []

    def blind(_):
        calls.append("blind")
        return "same"

    def workflow(first):
        return Workflow(steps=[first, says("same"), blind, reads(lambda given: given.get_step_content("first"))])

    earlier = workflow(Step(name="first", executor=str)).run("in")
    later = rerun(earlier.run_id, flow=workflow(says("first")))

    assert (later.output, calls) == ("FIRST", ["blind"])


def test_printing_is_plain_text(capsys):
    workflow = Workflow(steps=[says("a", "[red]\x1b[2Jhi")])

    assert workflow.print_response("in", stream=True, show_time=False) is None
    asyncio.run(workflow.aprint_response(input="in"))

    assert capsys.readouterr().out == "[red][2Jhi\n" * 2


def test_instructions_keep_their_double_braces(model_server):
    Agent(description="A coder.", instructions=["Write {{name}}", '{{"a": 1}}'], markdown=True).run("go")

    assert 'A coder.\nWrite {{name}}\n{{"a": 1}}\nWrite your answer in Markdown.' in model_server.requests[0].system


@pytest.mark.parametrize(
    ("given", "model"),
    [
        ("google:gemini-2.5-pro", "gemini/gemini-2.5-pro"),
        ("ollama:qwen3:4b", "ollama_chat/qwen3:4b"),
        ("a/b:c", "a/b:c"),
    ],
)
def test_model_names(given, model):
    agent = Agent(model=given, retries=1, fallback_models=["openai:gpt-4o"])

    assert (agent.llm.model, agent.llm.retries, agent.llm.fallbacks[0].model) == (model, 1, "openai/gpt-4o")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Workflow(steps=[broken], db=object()), r"Workflow\(db=...\).*every run is stored"),
        (lambda: Workflow(steps=broken), r"steps=\[function\]"),
        (lambda: Workflow(steps=[broken]).run("in", stream=True), "stream=.*print_response"),
        (lambda: Step(executor=broken, human_review=object()), "human_review=.*review=True"),
        (lambda: Step(executor=lambda given, session_state: 1), "run_context.session_state"),
        (lambda: Condition([broken], 'input.contains("a")'), "evaluator=.*Python function"),
        (lambda: Agent(knowledge=object(), learning=True), r"(?s)knowledge=.*`tools`.*learning="),
        (lambda: Agent(model=object()), "provider:id"),
        (lambda: Team([Agent()], max_iterations=3), "max_delegations"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(build, message):
    with pytest.raises(UsageError, match=message):
        build()
    assert list_runs() == []
