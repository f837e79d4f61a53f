"""Building and running flows in Python, as a user writes them."""

import asyncio
import subprocess
import sys

import pytest
from pydantic import BaseModel, Field

import flowdeck.engine
from flowdeck.engine import (
    Agent,
    AgentFlow,
    AgentTeam,
    DictCondition,
    Step,
    StepResult,
    Task,
    Team,
    UsageError,
    if_,
    include,
    list_runs,
    loop,
    parallel,
    parse_flow,
    repeat,
    route,
    when,
)
from tests.support.model_server import call, delegate
from tests.support.scripted import play, prompts_of


def says(text):
    return Step(name=text, executor=lambda context: text)


def test_two_agents_in_a_row(model_server):
    model_server.script("a draft", to="Write")
    model_server.script("polished", to="Polish")

    result = AgentFlow(steps=[Agent(instructions="Write"), Agent(instructions="Polish")]).run("AI")

    assert result["output"] == result.output == "polished"
    assert [request.prompt for request in model_server.requests] == ["AI", "a draft"]
    assert (result.status, result.usage.calls, result["usage"]["input_tokens"]) == ("completed", 2, 20)
    assert dict(result) == result.to_dict()
    assert [run.id for run in list_runs()] == [result.id]


def test_a_step_runs_an_agent_a_team_or_a_function(model_server):
    def weather(city: str) -> str:
        """Today's weather."""
        return f"rain in {city}"

    researcher = Agent(name="researcher", instructions="Look it up", tools=[weather])
    desk = Team(members=[Agent(name="writer", instructions="Write it")], instructions="Edit")
    model_server.script(call("weather", city="Oslo"), lambda request: request.tool_results[0], to="Look it up")
    model_server.script(delegate(writer="Forecast"), "Take a coat.", to="You lead a team")
    steps = [
        Step(name="research", agent=researcher),
        Step(name="write", team=desk),
        Step(name="join", executor=lambda context: [context.output_of("research"), context.previous_result]),
    ]

    assert AgentFlow(steps=steps).start("Oslo").output == ["rain in Oslo", "Take a coat."]


def test_an_agent_or_a_team_runs_on_its_own(model_server):
    helper = Agent(name="helper", instructions=["Be brief.", "Be kind."], model="openai/small")
    model_server.script(delegate(helper="Greet"), to="You lead a team")

    assert helper.start("hello").output == "hello"
    assert Team(members=[helper], mode="route").run("hello").output == "Greet"
    assert (model_server.requests[0].system, model_server.requests[0].body["model"]) == ("Be brief.\nBe kind.", "small")


@pytest.mark.parametrize(("verdict", "taken"), [("I approve", "publish"), ("REJECT", "revise"), ("hm", "fallback")])
def test_route(verdict, taken):
    publish, revise, fallback = says("publish"), says("revise"), says("fallback")
    decision = route({"approve": [publish], "reject": [revise], "default": [fallback]})

    assert AgentFlow(steps=[says(verdict), decision]).run().output == taken


def test_repeat_until_a_function_is_content():
    def generator(context):
        return "DONE" if context.previous_result == ".." else f"{context.previous_result or ''}."

    rounds = repeat(generator, until=lambda ctx: "done" in ctx.previous_result.lower(), max_iterations=5)
    result = AgentFlow(steps=[rounds]).run()

    assert (result.output, result.variables["repeat_iterations"], result.warnings) == ("DONE", 3, [])


@pytest.mark.parametrize(("score", "taken"), [(81, "approve"), (80, "reject")])
@pytest.mark.parametrize("builder", [when, if_])
def test_when(builder, score, taken):
    approve, reject = says("approve"), says("reject")
    choice = builder(condition="{{score}} > 80", then_steps=[approve], else_steps=[reject])

    assert AgentFlow(steps=[choice]).run(variables={"score": score}).output == taken


def test_loop_and_include():
    def step(context):
        return context.variables["item"] * 2

    other_flow = AgentFlow(steps=[lambda context: sum(context.variables["loop_outputs"])])
    flow = AgentFlow(steps=[loop(step, over="items", parallel=True), include(workflow=other_flow)])
    result = flow.run(variables={"items": [1, 2, 3]})

    assert (result.variables["loop_outputs"], result.output) == ([2, 4, 6], 12)


def test_paths_may_be_path_objects(tmp_path):
    (tmp_path / "rows.csv").write_text("city\nOslo\nLima\n")
    rows = loop(
        lambda context: context.variables["item"]["city"],
        from_csv=tmp_path / "rows.csv",
        output_file=tmp_path / "cities.txt",
    )

    AgentFlow(steps=[rows]).run()

    assert (tmp_path / "cities.txt").read_text() == "Oslo\nLima"


@pytest.mark.parametrize("build", [loop, repeat, include, lambda: repeat(says("a"), steps=[says("b")])])
def test_a_builder_takes_exactly_one_body(build):
    with pytest.raises(TypeError, match="one of"):
        build()


def test_yaml_and_python_build_the_same_flow():
    writer = Agent(name="writer", instructions="Write")
    written = """
        agents: {writer: {instructions: Write}}
        steps:
          - parallel: [{agent: writer, name: a}, {agent: writer, name: b}]
          - {loop: {over: items}, steps: [{agent: writer}]}
          - {repeat: {until: done, max_iterations: 2}, steps: [{agent: writer}]}
          - route: {again: [writer]}
          - if: {condition: "{{a_output}}", then: [{agent: writer}]}
    """
    steps = [
        parallel([Step(agent=writer, name="a"), Step(agent=writer, name="b")]),
        loop(writer, over="items"),
        repeat(writer, until="done", max_iterations=2),
        route({"again": [writer]}),
        when("{{a_output}}", [writer]),
    ]

    assert parse_flow(written).steps == AgentFlow(steps=steps).steps


class Verdict(BaseModel):
    score: int = Field(le=100)
    tags: list[str] = []


def test_a_pydantic_class_shapes_the_reply_and_a_misfit_is_sent_back(model_server):
    model_server.script('{"score": 900}', '{"score": "90"}')
    judge = Step(agent=Agent(instructions="Judge"), output_json=Verdict, output_variable="verdict")

    result = AgentFlow(steps=[judge, when("{{verdict.score}} > 80", says("good"))]).run("text")

    assert (result.variables["verdict"], result.output) == ({"score": 90, "tags": []}, "good")
    assert "less than or equal to 100" in model_server.requests[1].prompt


def test_tasks_get_the_outputs_of_their_context_although_they_share_an_agent():
    writer = Agent(instructions="Write")
    first, second = Task(description="One", agent=writer), Task(description="Two", agent=writer)
    third = Task(name="third", description="Three", agent=writer, context=[first])

    result = play(AgentTeam(agents=[writer], tasks=[first, second, third]), {"agent_1": "A", "agent": "B"})

    assert prompts_of(result, "tasks/third") == ["Three\n\nContext from agent_1:\nA"]
    assert (first.name, result.variables["agent_output"]) == ("", "B")


def test_a_decision_task_sends_work_back(model_server):
    writer, judge = Agent(instructions="Write"), Agent(instructions="Judge")
    model_server.script("first", "second", "published", to="Write")
    model_server.script('{"decision": "REJECTED", "response": "Too dry."}', "approved", to="Judge")
    tasks = [
        Task(name="write", description="Write about {{input}}", agent=writer, next_tasks=["judge"]),
        Task(name="judge", description="Ready?", agent=judge, condition={"approved": ["publish"], "rejected": "write"}),
        Task(name="publish", description="Format it.", agent=writer, context=["write"]),
    ]

    result = AgentTeam(tasks=tasks, process="workflow").start("owls")

    _, again, publish = model_server.sent_to("Write")
    assert result.output == "published"
    assert "Too dry." in again.prompt
    assert "second" in publish.prompt


def test_a_dict_condition_routes_a_function_task():
    sort = Task(
        name="sort",
        executor=lambda context: {"size": "Large"},
        condition=DictCondition({"small": ["post"], "large": ["freight"]}, key="size"),
    )
    ways = [Task(name=way, executor=lambda context: context.current_step) for way in ("post", "freight")]

    assert AgentTeam(tasks=[sort, *ways], process="workflow").run().output == "freight"


async def test_run_works_inside_a_running_loop_and_arun_shares_it():
    async def which_loop(context):
        return id(asyncio.get_running_loop())

    flow, mine = AgentFlow(steps=[which_loop]), id(asyncio.get_running_loop())

    assert flow.run().status == "completed"
    assert [result.output for result in await asyncio.gather(flow.arun(), flow.arun())] == [mine, mine]


async def test_cancelling_arun_leaves_the_run_resumable():
    started, may_end = asyncio.Event(), asyncio.Event()

    async def slow(context):
        started.set()
        await may_end.wait()
        return "ended"

    flow = AgentFlow(steps=[slow])
    running = asyncio.create_task(flow.arun())
    await started.wait()
    running.cancel()
    await asyncio.wait([running])
    may_end.set()

    [run] = list_runs()
    assert run.status == "interrupted"
    assert flow.resume(run.id).output == "ended"


def test_a_run_that_cannot_start_raises_and_stores_nothing():
    flow = AgentFlow(steps=[Step(action="Greet {{who}}")])

    with pytest.raises(UsageError, match="who"):
        flow.run()
    with pytest.raises(UsageError, match="OPENAI_API_KEY"):
        flow.run(variables={"who": "the world"})
    assert list_runs() == []


def test_a_rehearsal_runs_no_function_and_needs_no_key():
    result = AgentFlow(steps=[lambda context: StepResult(1 / 0), Agent(name="writer")]).run(rehearse=True)

    assert (result.status, result.rehearsal, result.output) == ("completed", True, "[rehearsal reply of writer]")


def test_the_public_names_and_a_plain_run_need_none_of_the_heavy_libraries():
    heavy = "{'litellm', 'textual', 'rich', 'mcp', 'openpyxl', 'PIL', 'pypdfium2', 'mammoth'} & set(sys.modules)"
    script = f"import sys; from flowdeck.engine import *; parse_flow('steps: [set: {{a: 1}}]').run(); print({heavy})"

    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"
    assert dir(flowdeck.engine) == flowdeck.engine.__all__
