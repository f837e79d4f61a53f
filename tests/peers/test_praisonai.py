"""What a PraisonAI program gains here, and where it differs on purpose."""

import subprocess
import sys
from pathlib import Path

import pytest

from flowdeck import engine
from flowdeck.engine import praisonai
from flowdeck.engine.praisonai import (
    Agent,
    AgentTeam,
    Approve,
    Include,
    Loop,
    Parallel,
    Repeat,
    RunError,
    StepResult,
    Task,
    UsageError,
    Workflow,
    WorkflowStepError,
    approve,
    load_flow,
)
from tests.peers.praisonai_programs import adds, broken, output, says
from tests.support.model_server import Refusal


def test_every_name_of_the_engine_is_offered():
    assert set(engine.__all__) <= set(praisonai.__all__)
    assert all(getattr(praisonai, name) for name in praisonai.__all__)


def test_neither_module_imports_a_terminal_library_or_a_peer():
    program = "import sys, flowdeck.engine.agno, flowdeck.engine.praisonai; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert {"rich", "textual", "agno", "praisonaiagents", "litellm"}.isdisjoint(loaded)


def test_a_script_gives_its_flow_and_its_input_without_running():
    Path("program.py").write_text(
        "from flowdeck.engine.praisonai import Workflow\n"
        "print(Workflow(steps=[lambda ctx: ctx.input.upper()]).start('tide')['output'])\n"
    )
    flow = load_flow("program.py")

    assert engine.list_runs() == []
    assert flow.run().output == "TIDE"


def test_a_waiting_run_goes_on_with_the_model_that_it_was_given(model_server):
    flow = Workflow(steps=[says("a"), Approve(), Agent(instructions="Repeat it.")])

    waiting = flow.start("in", llm="openai/small")
    done = flow.resume(approve(waiting.reviews[0].id))

    assert (waiting["status"], done["status"], done["output"], done["id"]) == ("waiting", "completed", "A", waiting.id)
    assert model_server.requests[0].body["model"] == "small"


def test_a_stop_inside_a_pattern_is_no_failure():
    result = Workflow(steps=[Repeat(says("halt", stop_workflow=True)), says("never")]).start()

    assert (result["status"], result["output"]) == ("completed", "HALT")


def test_partial_ok_goes_on_and_says_that_a_step_failed():
    result = Workflow(steps=[Parallel([says("a"), broken()]), adds("b")]).start()

    assert (result["status"], result["output"]) == ("failed", "A+b")
    assert "division by zero" in result["error"]


@pytest.mark.parametrize("policy", ["fail_fast", "fail_all"])
def test_a_policy_raises_at_any_depth_and_for_a_model_call(policy, model_server):
    model_server.script(Refusal(400, "no luck"))

    with pytest.raises(WorkflowStepError, match="no luck"):
        output(Repeat(Parallel([says("a"), Agent(name="asks")], on_failure=policy)))
    with pytest.raises(WorkflowStepError) as raised:
        output(Loop(broken(), over="items", on_failure=policy), items=[1])
    assert [each["step"] for each in raised.value.errors] == [0]


def test_a_condition_that_raises_fails_the_run():
    assert Workflow(steps=[Repeat(says("a"), until=lambda _: 1 / 0)]).start()["status"] == "failed"


def test_an_agent_that_fails_raises(model_server):
    model_server.script(Refusal(400, "no luck"))

    with pytest.raises(RunError, match="no luck"):
        Agent(instructions="Help.").start("hello")


def test_async_handlers_and_included_workflows():
    async def shout(ctx):
        return StepResult(ctx.input.upper() + "!", variables={"loud": True})

    result = Workflow(steps=[says("a", "hi"), Include(workflow=Workflow(steps=[shout]))]).start()

    assert (result.output, result.variables["loud"]) == ("HI!", True)


def test_a_team_follows_its_tasks_edges():
    score = Task(name="score", handler=lambda _: StepResult("", variables={"score": 10}))
    score.when, score.then_task, score.else_task = "{{score}} > 80", "ship", "decide"
    decide = Task(name="decide", handler=lambda _: "bad", condition={"good": ["ship"], "bad": ["fix"]})

    reply = AgentTeam(tasks=[score, decide, says("ship"), says("fix")], process="workflow").start()

    assert (reply, reply.status) == ("FIX", "completed")
    assert "ship_output" not in reply.variables


def test_a_task_is_given_its_context_and_the_teams_variables(model_server):
    agent = Agent(name="echo", llm={"model": "openai/small", "temperature": 0.5}, output="silent", verbose=True)
    first, second = Task("About {{topic}}", agent=agent), Task("Other", agent=agent)

    reply = AgentTeam(
        [agent], [first, second, Task("Sum up", agent=agent, context=[first])], variables={"topic": "tides"}
    ).start()

    assert "About tides" in reply and "Other" not in reply
    assert model_server.requests[0].body["temperature"] == 0.5


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Workflow(steps=[says("a")], planning=True), "planning=.*step of its own"),
        (lambda: Agent(memory=True), "memory=.*history=True"),
        (lambda: Agent(api_key="written-in-the-program"), "api_key=.*environment variable"),
        (lambda: Task("Write", guardrails=len), "guardrails=.*repeat"),
        (lambda: Parallel([says("a")], context="summarize"), "context="),
        (lambda: AgentTeam([Agent()]).start(return_dict=True), "return_dict="),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(build, message):
    with pytest.raises(UsageError, match=message):
        build()


def test_a_stop_ends_only_the_included_flow():
    inner = Workflow(steps=[says("halt", stop_workflow=True), says("never")])

    assert output(Include(workflow=inner), adds("after")) == "HALT+after"


def test_a_rerun_repeats_only_the_handlers_that_read_a_changed_variable():
    calls = []

    def blind(ctx):
        calls.append("blind")

    def reads(ctx):
        calls.append(ctx.variables.get("n"))

    flow = Workflow(steps=[blind, reads], variables={"n": 1})
    engine.rerun(flow.start().id, variables={"n": 2}, flow=flow)

    assert calls == ["blind", 1, 2]
