"""Programs that give the same on PraisonAI and here. Only the import line is swapped."""

import asyncio
import copy
import json
from pathlib import Path

from flowdeck.engine.praisonai import (
    Agent,
    AgentFlow,
    AgentTeam,
    If,
    Include,
    Loop,
    Parallel,
    Pipeline,
    Repeat,
    Route,
    StepResult,
    Task,
    Workflow,
    WorkflowContext,
    WorkflowStepError,
    YAMLWorkflowParser,
    loop,
    parallel,
    repeat,
    route,
    when,
)
from tests.peers.programs import gives

YAML = """
name: greeting
variables:
  who: world
agents:
  echo:
    role: Echo
    instructions: Repeat it.
    llm: gpt-4o
    tools: TOOLS
steps:
  - agent: echo
    action: "Greet {{who}} with {{input}}"
"""


def says(name, text=None, **options):
    return Task(name=name, handler=lambda _: StepResult(output=name.upper() if text is None else text, **options))


def adds(name):
    return Task(name=name, handler=lambda ctx: f"{ctx.previous_result}+{name}")


def broken(**options):
    return Task(name="broken", handler=lambda _: 1 / 0, max_retries=0, **options)


def output(*steps, **variables):
    return Workflow(steps=list(steps), variables=variables).start("in")["output"]


def records(result):
    return [(step["step"], step["output"]) for step in result["steps"]]


def echo(name="echo"):
    return Agent(name=name, instructions="Repeat it.", llm="gpt-4o")


@gives(["in:first+b", "completed", "in:first", "in", True, False,
        {"step": "b", "output": "in:first+b", "status": "completed", "retries": 0}])  # fmt: skip
def chain():
    def first(ctx: WorkflowContext) -> StepResult:
        return StepResult(output=f"{ctx.input}:{ctx.current_step}")

    result = Pipeline(steps=[first, adds("b")]).run("in")
    variables = [result["variables"][name] for name in ("first_output", "input")]
    return (
        result["output"],
        result["status"],
        *variables,
        isinstance(result, dict),
        "error" in result,
        result["steps"][1],
    )


@gives([True, "3", "None", "{'a': 1}", "None+b", "None+b", "5+b", "''"])
def outputs_become_text():
    return (
        Workflow is Pipeline is AgentFlow,
        *(output(lambda _, it=it: it) for it in (3, None, {"a": 1})),
        output(says("a", ""), adds("b")),
        output(says("a"), lambda _: StepResult(), adds("b")),
        output(says("a", 5), adds("b")),
        Workflow(steps=[lambda ctx: repr(ctx.input)]).start()["output"],
    )


@gives("2 ['x', 'y'] None A")
def variables():
    def change(ctx):
        ctx.variables["seen"].append("y")
        ctx.variables["lost"] = True
        return StepResult(output="", variables={"count": ctx.variables["count"] + 1})

    def read(ctx):
        return " ".join(str(ctx.variables.get(name)) for name in ("count", "seen", "lost", "kept"))

    return output(Task(name="a", handler=lambda _: "A", output_variable="kept"), change, read, count=1, seen=["x"])


@gives(["HALT", "completed", 2, "HALT", "HALT", "HALT"])
def stop():
    halt = says("halt", stop_workflow=True)
    result = Workflow(steps=[says("a"), halt, says("never")]).start("in")
    containers = [Route({"default": [halt, says("never")]}), Repeat(halt), If("1 == 1", [halt])]
    inside = [output(each, says("never")) for each in containers]
    return result["output"], result["status"], len(result["steps"]), *inside


@gives(["I Approve.+yes", "disapproved+other", "nothing+fallback", "nothing"])
def routes():
    table = {"approve": [adds("yes")], "reject": [adds("no")]}
    return (
        output(says("a", "I Approve."), Route(table)),
        output(says("a", "disapproved"), Route({**table, "default": [adds("other")]})),
        output(says("a", "nothing"), route(table, default=[adds("fallback")])),
        output(says("a", "nothing"), Route(table)),
    )


@gives(["S+a\n---\n\n---\nS+c", ["S+a", "", "S+c"], [["s", "S"], ["a", "S+a"], ["b", ""], ["c", "S+c"]]])
def parallel_branches():
    result = Workflow(steps=[says("s"), Parallel([adds("a"), says("b", ""), adds("c")], 2)]).start("in")
    return result["output"], result["variables"]["parallel_outputs"], records(result)


@gives([[[1], True], [[1], True], ["A", "failed", ["A", None]]])
def failure_policies():
    def raised(policy):
        try:
            return output(parallel([says("a"), broken()], on_failure=policy))
        except WorkflowStepError as error:
            return [each["step"] for each in error.errors], "division by zero" in str(error.errors[0]["error"])

    partial = Workflow(steps=[Parallel([says("a"), broken()])]).start("in")
    rest = partial["output"], partial["status"], partial["variables"]["parallel_outputs"]
    return raised("fail_fast"), raised("fail_all"), rest


@gives([["failed", True, "failed", 1], ["failed", True, "completed", 2]])
def failed_steps():
    results = [Workflow(steps=[broken(on_error=it), says("after")]).start("in") for it in ("stop", "continue")]
    return [
        (it["status"], "division by zero" in it["error"], it["steps"][-1]["status"], len(it["steps"])) for it in results
    ]


@gives(["0:x\n1:y", ["0:x", "1:y"], [["loop_0", "0:x"], ["loop_1", "1:y"]], "x+a\ny+a", "", "S+a\nS+a+a", "failed"])
def loops():
    number = lambda ctx: f"{ctx.variables['loop_index']}:{ctx.variables['item']}"  # noqa: E731
    result = Workflow(steps=[Loop(step=number, over="items")], variables={"items": ["x", "y"]}).start("in")
    at_once = loop(steps=[lambda ctx: ctx.variables["it"], adds("a")], over="items", var_name="it", parallel=True)
    return (
        result["output"],
        result["variables"]["loop_outputs"],
        records(result),
        output(at_once, items=["x", "y"]),
        output(Loop(number, over="items"), items=[]),
        output(says("s"), Loop(adds("a"), over="items"), items=[1, 2]),
        Workflow(steps=[Loop(broken(), over="items")], variables={"items": [1]}).start()["status"],
    )


@gives(["Ann 3\nBo 4", "one\ntwo"])
def loops_over_files():
    Path("people.csv").write_text("name,age\nAnn,3\nBo,4\n")
    Path("lines.txt").write_text("one\n\ntwo\n")
    person = lambda ctx: f"{ctx.variables['item']['name']} {ctx.variables['item.age']}"  # noqa: E731
    return output(Loop(person, from_csv="people.csv")), output(
        Loop(lambda ctx: ctx.variables["item"], from_file="lines.txt")
    )


@gives(["None+a+a", 2, [["a_0", "None+a"], ["a_1", "None+a+a"]], "None+a+b+a+b"])
def repeats():
    result = Workflow(steps=[Repeat(step=adds("a"), until=lambda ctx: ctx.previous_result.count("a") == 2)]).start()
    capped = output(repeat([adds("a"), adds("b")], max_iterations=2))
    return result["output"], result["variables"]["repeat_iterations"], records(result), capped


@gives(["HIGH", "LOW", "A", "A+c"])
def conditions():
    branch = when("{{score}} > 80", [says("high")], [says("low")])
    skipped = Task(name="b", handler=lambda _: "B", should_run=lambda ctx: ctx.previous_result != "A")
    return (
        output(branch, score=90),
        output(branch, score=10),
        output(says("a"), If("{{score}} > 80", [says("high")]), score=1),
        output(says("a"), skipped, adds("c")),
    )


@gives("x+a\n---\nx+b+b\ny+a\n---\ny+b+b")
def nesting():
    both = Parallel([adds("a"), Repeat(adds("b"), max_iterations=2)])
    return output(Loop(steps=[lambda ctx: ctx.variables["item"], both], over="items"), items=["x", "y"])


@gives([True, "yes", False, "no", True, None, {"ok": ["next"]}, {}])
def task_conditions():
    task = Task(name="t", description="Decide", when="{{score}} > 80", then_task="yes", else_task="no")
    plain = Task(description="Work")
    deciding = Task(description="Decide", task_type="decision", condition={"ok": ["next"]})
    asked = [
        ask(context) for context in ({"score": 90}, {"score": 1}) for ask in (task.evaluate_when, task.get_next_task)
    ]
    return *asked, plain.evaluate_when({}), plain.get_next_task({}), deciding.condition, plain.condition


@gives(["None+a", "None+a"])
def async_runs():
    flow = Workflow(steps=[adds("a")])
    return asyncio.run(flow.astart("in"))["output"], asyncio.run(flow.arun("in"))["output"]


@gives(["<hello>", "<<in>>", "<Say A>", True])
def agents():
    team = AgentTeam(
        agents=[(agent := echo())], tasks=[Task(description="the task", expected_output="it", agent=agent)]
    )
    return (
        echo().chat("hello"),
        output(echo("one"), echo("two")),
        output(says("a"), Task(name="t", agent=echo(), action="Say {{previous_output}}")),
        "the task" in team.start(),
    )


@gives(["<Greet world with in>", "<Greet Ann with in>", "The tool said: 5", "<Greet world with A>"])
def yaml_and_include():
    def add(a: int, b: int) -> int:
        """Adds two numbers."""
        return a + b

    Path("recipe").mkdir()
    Path("recipe/workflow.yaml").write_text(YAML.replace("TOOLS", "[]"))
    return (
        YAMLWorkflowParser().parse_string(YAML.replace("TOOLS", "[]")).start("in")["output"],
        YAMLWorkflowParser().parse_file("recipe/workflow.yaml", extra_vars={"who": "Ann"}).run("in")["output"],
        YAMLWorkflowParser({"add": add}).parse_string(YAML.replace("TOOLS", "[add]")).start("in")["output"],
        output(Include(recipe="recipe", input="A")),
    )


@gives(["1"] * 8)
def variables_are_a_real_dict():
    copies = [dict, copy.deepcopy, lambda it: it.copy(), lambda it: {**it}, lambda it: json.loads(json.dumps(it))]
    copies += [lambda it: it | {}, lambda it: dict(it.items()), lambda it: {"n": it.setdefault("n", 2)}]
    return [output(lambda ctx, copied=copied: copied(ctx.variables)["n"], n=1) for copied in copies]
