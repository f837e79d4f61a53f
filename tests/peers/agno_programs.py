"""Programs that give the same on Agno and here. Only the import line is swapped."""

import asyncio

from pydantic import BaseModel

from flowdeck.engine.agno import (
    Agent,
    Condition,
    Loop,
    Parallel,
    Router,
    Step,
    StepInput,
    StepOutput,
    Steps,
    Team,
    Workflow,
)
from tests.peers.programs import gives

MODEL = "openai-chat:gpt-4o"


class Verdict(BaseModel):
    score: int


def says(name, content=None, **options):
    return Step(
        name=name, executor=lambda _: StepOutput(content=name.upper() if content is None else content, **options)
    )


def adds(name):
    return Step(name=name, executor=lambda given: StepOutput(content=f"{given.previous_step_content}+{name}"))


def reads(read):
    return Step(name="reads", executor=lambda given: StepOutput(content=read(given)))


def content(*steps, input="in"):
    return Workflow(name="test", steps=list(steps)).run(input).content


def tree(output):
    return [output.step_name, output.content, *([list(map(tree, output.steps))] if output.steps else [])]


def echo(name="Echo"):
    return Agent(name=name, model=MODEL, instructions=["Repeat it."])


@gives(["None+a+b", "COMPLETED", [["a", "None+a"], ["b", "None+a+b"]]])
def chain():
    result = Workflow(steps=[adds("a"), adds("b")]).run(input="in")
    return result.content, result.status.value, list(map(tree, result.step_results))


@gives(["3", "None", "{'a': 1}", "IN"])
def plain_values_become_text():
    def shout(step_input: StepInput):
        return step_input.input.upper()

    return content(lambda _: 3), content(lambda _: None), content(lambda _: {"a": 1}), content(shout)


@gives([[""], [None], [0], [{"a": [1]}]])
def empty_and_typed_contents():
    steps = [Step(name="x", executor=lambda _, it=it: StepOutput(content=it)) for it in ("", None, 0, {"a": [1]})]
    return [content(says("a"), step, reads(lambda given: [given.previous_step_content])) for step in steps]


@gives([{"topic": "tides"}, '{\n  "topic": "tides"\n}', {"user": 7}, None, {}])
def input_and_additional_data():
    def read(it):
        return [
            it.input,
            it.get_input_as_string(),
            it.additional_data,
            it.previous_step_content,
            {**it.previous_step_outputs},
        ]

    return Workflow(steps=[reads(read)]).run({"topic": "tides"}, additional_data={"user": 7}).content


@gives([5, 4, "Verdict"])
def pydantic_objects_keep_their_class():
    def judge(given):
        return StepOutput(content=Verdict(score=given.input.score + 1))

    read = reads(lambda given: given.previous_step_content.score + given.get_step_content("judge").score - 3)
    last = content(judge, input=Verdict(score=3))
    return content(judge, read, input=Verdict(score=3)), last.score, type(last).__name__


@gives(["A", None, "=== a ===\nA\n\n=== b ===\nB", "B", True])
def earlier_outputs():
    def read(it):
        found = [it.get_step_content("a"), it.get_step_content("absent"), it.get_all_previous_content()]
        return [*found, it.get_last_step_content(), it.get_step_output("a").success]

    return content(says("a"), says("b"), reads(read))


@gives(
    [["a", "A"], ["group", "Steps group completed with 2 results", [["b", "A+b"], ["c", "A+b+c"]]], ["d", "A+b+c+d"]]
)
def steps_container():
    flow = Workflow(steps=[says("a"), Steps(name="group", steps=[adds("b"), adds("c")]), adds("d")])
    return list(map(tree, flow.run("in").step_results))


@gives(["A+yes", "A+no", "Condition check not met - skipped 1 steps", "A+yes"])
def condition():
    def run(evaluator, **more):
        return content(says("a"), Condition(name="check", evaluator=evaluator, steps=[adds("yes")], **more))

    holds = run(lambda given: given.previous_step_content == "A")
    return holds, run(lambda _: False, else_steps=[adds("no")]), run(lambda _: None), run(True)


@gives(["Condition None not met - skipped 2 steps", "A", None])
def after_a_condition_that_is_not_met():
    read = reads(lambda it: [it.previous_step_content, it.get_step_content("a"), it.get_step_content("b")])
    return content(says("a"), Condition([says("b"), says("c")], False), read)


@gives(["C", {"a": "A", "c": "C"}, "A", "## Parallel Execution Results\n\n### ✅ SUCCESS: a\nA\n\n"
        "### ✅ SUCCESS: b\n*(No content)*\n\n### ✅ SUCCESS: c\nC"])  # fmt: skip
def parallel():
    def read(it):
        contents = [it.previous_step_content, it.get_step_content("both"), it.get_step_content("a")]
        return [*contents, it.get_step_output("both").content]

    return content(Parallel(says("a"), says("b", ""), says("c"), name="both"), reads(read))


@gives(["S+b", {"a": "S+a", "b": "S+a+b", "c": "S+c"}, True])
def parallel_forms():
    nested = Parallel("both", Steps(name="left", steps=[adds("a"), adds("b")]), adds("c"))
    sees_all = Condition([says("y", True)], lambda given: given.previous_step_content.startswith("## Parallel"))
    return (
        content(says("s"), Parallel(adds("a"), adds("b"))),
        content(says("s"), nested, reads(lambda given: given.get_step_content("both"))),
        content(Parallel(says("a"), says("b")), sees_all),
    )


@gives(["l", "Loop l completed 3 iterations with 3 total steps", [["a", "S+a"]] * 3])
def loop_starts_each_round_afresh():
    return tree(Workflow(steps=[says("s"), Loop(name="l", steps=[adds("a")])]).run("in").step_results[1])


@gives(["S+a+a+a", "S+a+a+a", "S+a"])
def loop_that_forwards():
    until = lambda outputs: outputs[-1].content.count("a") == 3  # noqa: E731
    loop = Loop([adds("a")], "l", max_iterations=9, end_condition=until, forward_iteration_output=True)
    read = reads(lambda it: [it.previous_step_content, it.get_step_content("l"), it.get_step_content("a")])
    return content(says("s"), loop, read)


@gives([[["a", "A"], ["b", "A+b"]]] * 2)
def end_condition_gets_one_round():
    seen = []

    def second_time(outputs):
        seen.append(list(map(tree, outputs)))
        return len(seen) == 2

    content(Loop(steps=[says("a"), adds("b")], end_condition=second_time, max_iterations=5))
    return seen


@gives(["S+b", "S+b", "S+b+a", "S+b+a", "S+c+d", "S+a"] + ["Router r completed with 0 results (no steps selected)"] * 2)
def router():
    a, b = adds("a"), adds("b")
    selectors = [lambda _: b, lambda _: "b", lambda _: [b, a], lambda _: ["b", "a"]]
    selectors += [lambda _, step_choices: step_choices[2], lambda given: [a] if given.input == "in" else [b]]
    selectors += [lambda _: [], lambda _: None]
    choices = [a, b, [adds("c"), adds("d")], adds("default")]
    return [content(says("s"), Router(name="r", selector=selector, choices=choices)) for selector in selectors]


@gives(["X", "X+y", {"x": "X", "y": "X+y"}, "Z"])
def deep_nesting():
    inner = Steps(name="pair", steps=[says("x"), adds("y")])
    routed = Router(name="r", selector=lambda _: "p", choices=[Parallel(inner, name="p")])
    loop = Loop(name="l", steps=[Condition(name="c", steps=[routed]), says("z")], max_iterations=2)
    return content(loop, reads(lambda given: [given.get_step_content(name) for name in ("x", "pair", "p", "l")]))


@gives([["HALT", "COMPLETED", 2]] * 6)
def stop_at_any_depth():
    halt = says("halt", stop=True)
    body = [halt, says("never")]
    containers = [halt, Steps(name="s", steps=body), Loop(steps=body), Condition(steps=body)]
    containers += [Router(selector=lambda _: body, choices=body), Parallel(says("other"), halt)]
    results = [Workflow(steps=[says("a"), each, says("after")]).run("in") for each in containers]
    return [(result.content, result.status.value, len(result.step_results)) for result in results]


@gives(["A", "A!+b", "in", "A!"])
def nested_workflow():
    inner = Workflow(name="inner", steps=[Step(name="bang", executor=lambda given: given.input + "!")])
    first = Workflow(name="first", steps=[lambda given: given.input])
    return (
        content(says("a"), first),
        content(says("a"), Step(name="nested", workflow=inner), adds("b")),
        content(first),
        content(says("a"), inner, reads(lambda given: given.get_step_content("bang"))),
    )


@gives(["ab", "last"])
def generators():
    def pieces(_):
        yield "a"
        yield "b"

    def with_output(_):
        yield "a"
        yield StepOutput(content="last")

    return content(pieces), content(with_output)


@gives("in?+b")
def async_functions():
    async def ask(given):
        return StepOutput(content=given.input + "?")

    async def holds(_):
        return True

    async def pick(_):
        return "b"

    async def done(_):
        return True

    routed = Router(selector=pick, choices=[adds("b")])
    flow = Workflow(steps=[ask, Condition(evaluator=holds, steps=[Loop(steps=[routed], end_condition=done)])])
    return asyncio.run(flow.arun("in")).content


@gives([3, ["in"]])
def session_state():
    def count(given, run_context):
        run_context.session_state["count"] += 1
        run_context.session_state.setdefault("seen", []).append(given.input)
        return "counted"

    def read(_, run_context):
        return StepOutput(content=[run_context.session_state["count"], run_context.session_state["seen"]])

    is_three = lambda _, run_context: run_context.session_state["count"] == 3  # noqa: E731
    return Workflow(steps=[count, Condition([read], is_three)], session_state={"count": 2}).run("in").content


@gives(["worked at try 4", "Step broken failed but skipped", False, 2])
def retries_and_skipping():
    tries = []

    def flaky(_):
        tries.append(1)
        if len(tries) < 4:
            raise ValueError("not yet")
        return f"worked at try {len(tries)}"

    worked = content(flaky)
    tries.clear()
    broken = Step(name="broken", executor=flaky, max_retries=1, skip_on_failure=True)
    read = reads(lambda given: [given.previous_step_content, given.get_step_output("broken").success])
    return worked, *content(broken, read), len(tries)


@gives(["<hello>", "<<in>>", "<in>", "<=== a ===\nA\n\n=== b ===\nB>", "<{{input}}>"])
def agents_get_the_previous_content():
    return (
        echo().run("hello").content,
        content(echo("one"), Step(name="two", agent=echo())),
        content(says("empty", ""), echo()),
        content(Parallel(says("a"), says("b")), echo()),
        content(says("braces", "{{input}}"), echo()),
    )


@gives([7, 8, "<in>"])
def output_schema_and_an_agent_in_a_function():
    judge = Agent(name="judge", model=MODEL, instructions="Give a score.", output_schema=Verdict)
    plus_one = reads(lambda given: given.previous_step_content.score + 1)
    return judge.run("it").content.score, content(judge, plus_one), content(lambda given: echo().run(given.input))


@gives("The tool said: 5")
def tools():
    def add(a: int, b: int) -> int:
        """Adds two numbers."""
        return a + b

    return Agent(model=MODEL, tools=[add]).run("Add them").content


@gives([True, True, True, True])
def teams():
    def team(**options):
        return Team(name="desk", members=[echo("Echo Agent")], model=MODEL, **options)

    led, routed = team().run("go").content, team(respond_directly=True).run("go").content
    return (
        led.startswith("The tool said: ") and "the task" in led,
        routed.startswith("<") and "the task" in routed,
        content(Step(name="t", team=team(mode="route"))) == routed,
        "the task" in team(mode="broadcast").run("go").content,
    )


@gives(["Greet Ann, not {other}.", "Greet {name}, not {other}."])
def session_state_in_instructions():
    agent = Agent(model=MODEL, instructions="Greet {name}, not {other}.")
    flows = [Workflow(steps=[agent], session_state=state) for state in ({"name": "Ann"}, None)]
    return [flow.run("What were you told?").content for flow in flows]


@gives("HALT+after")
def a_stop_ends_only_the_nested_workflow():
    inner = Workflow(name="inner", steps=[Steps(name="s", steps=[says("halt", stop=True)]), says("never")])
    return content(inner, adds("after"))
