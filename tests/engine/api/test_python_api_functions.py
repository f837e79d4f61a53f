"""Functions as steps, conditions and selectors, and the context that they get."""

import asyncio
import functools
import threading

import pytest

from flowdeck.engine import (
    AgentFlow,
    ConditionProtocol,
    ExpressionCondition,
    RoutingConditionProtocol,
    Step,
    StepResult,
    WorkflowContext,
    list_runs,
    loop,
    parallel,
    reject,
    repeat,
    route,
    when,
)
from tests.support.scripted import view_of

DEADLINE = 30


def run(*steps, input=None, **variables):
    return AgentFlow(steps=list(steps)).run(input, variables=variables)


def appends(text):
    return Step(name=text, executor=lambda context: f"{context.previous_result or ''}{text}")


def plain(context):
    return f"hello {context.input}"


async def coroutine(context):
    await asyncio.sleep(0)
    return plain(context)


def generator(context):
    yield "hello "
    yield context.input


async def async_generator(context):
    for piece in generator(context):
        yield piece


class Greeter:
    def __call__(self, context):
        return plain(context)

    async def greet(self, context):
        return plain(context)


@pytest.mark.parametrize(
    "function", [plain, coroutine, generator, async_generator, Greeter(), Greeter().greet, functools.partial(coroutine)]
)
def test_every_kind_of_function_is_a_step(function):
    assert run(function, input="world").output == "hello world"


def test_a_generators_pieces_show_while_it_runs():
    async def talk(context):
        yield "so far"
        async with asyncio.timeout(DEADLINE):
            while view_of(list_runs()[0]).nodes["talk"].streamed != "so far":
                await asyncio.sleep(0.01)
        yield StepResult(variables={"seen": True})

    result = run(talk)

    assert (result.output, result.variables["seen"]) == ("so far", True)


@pytest.mark.parametrize("as_generator", [False, True])
def test_a_blocking_function_never_stalls_other_branches(as_generator):
    released = threading.Event()

    def blocks(context):
        return released.wait(DEADLINE)

    def blocks_between_pieces(context):
        yield blocks(context)

    async def releases(context):
        await asyncio.sleep(0.01)
        released.set()

    result = run(parallel([blocks_between_pieces if as_generator else blocks, releases]))

    assert result.output == "true"


def test_the_context_holds_the_input_the_previous_output_variables_and_earlier_outputs(tmp_path):
    def look(context):
        seen = (context.input, context.previous_result, context.variables["limit"], context.output_of("a"))
        return [*seen, context.current_step, context.folder]

    result = run(parallel([appends("a")]), lambda context: {"n": 1}, look, input=["in"], limit=3)

    assert result.output == [["in"], {"n": 1}, 3, "a", "look", str(tmp_path)]


def test_changing_what_the_context_hands_out_changes_nothing():
    def meddle(context):
        for value in (context.input, context.previous_result, context.variables["items"]):
            value.append("meddled")

    def look(context):
        return [context.input, context.output_of("first"), context.variables["items"]]

    assert run(Step(name="first", executor=lambda _: [2]), meddle, look, input=[1], items=[3]).output == [[1], [2], [3]]


def test_a_context_built_by_hand_says_how_to_set_a_variable():
    context = WorkflowContext("in", variables={"draft_output": "text"})

    assert (plain(context), context.output_of("draft")) == ("hello in", "text")
    with pytest.raises(TypeError, match="StepResult"):
        context.variables["score"] = 1
    with pytest.raises(AttributeError, match="StepResult"):
        context.input = "other"
    with pytest.raises(KeyError, match="no step named 'later'"):
        context.output_of("later")


def test_a_step_result_sets_variables_and_can_end_the_run():
    result = run([lambda context: StepResult("early", {"score": 9}, stop=True)], appends("late"))

    assert (result.status, result.output, result.variables["score"]) == ("completed", "early", 9)


def test_a_function_that_is_sent_back_gets_the_notes():
    flow = AgentFlow(steps=[Step(executor=lambda context: list(context.notes), review={"on_reject": "retry"})])

    result = flow.resume(reject(flow.run().reviews[0].id, note="Shorter."))

    assert result.reviews[0].content == ["Shorter."]


def breaks(context):
    raise ValueError("no such account")


@pytest.mark.parametrize(
    "step",
    [breaks, when(breaks, plain), repeat(plain, until=breaks), route({"a": plain}, by=breaks)],
    ids=["step", "condition", "until", "selector"],
)
def test_an_exception_fails_the_run_and_names_its_line(step):
    result = run(step, appends("later"))

    assert (result.status, result.output) == ("failed", None)
    assert "ValueError: no such account (test_python_api_functions.py, line" in result.error


def test_a_result_that_is_not_data_fails_the_step():
    assert "cannot be stored as JSON" in run(lambda context: object()).error


class Above:
    def __init__(self, bar):
        self.bar = bar

    def evaluate(self, context):
        return context["score"] > self.bar


async def is_high(context):
    return context.variables["score"] > 5


@pytest.mark.parametrize(
    "condition",
    [lambda context: context.variables["score"] > 5, is_high, Above(5), ExpressionCondition("{{score}} > 5")],
)
def test_any_form_of_condition_works_wherever_a_condition_does(condition):
    def raise_score(context):
        return StepResult(variables={"score": context.variables["score"] + 1})

    def outcomes(score):
        return (
            run(when(condition, appends("then"), appends("else")), score=score).output,
            run(Step(executor=plain, condition=condition), score=score).output is not None,
            run(Step(executor=plain, review={"when": condition}), score=score).status,
            run(repeat(raise_score, until=condition), score=score).variables["repeat_iterations"],
        )

    assert outcomes(9) == ("then", True, "waiting", 1)
    assert outcomes(2) == ("else", False, "completed", 4)


class ByTags(Above):
    def get_target(self, context):
        return context["input"]


@pytest.mark.parametrize("selector", [lambda context: context.input, ByTags(0)])
def test_a_selector_picks_several_branches_which_run_in_its_order(selector):
    branches = route({name: appends(name) for name in "abc"}, default=appends("none"), by=selector)

    assert run(branches, input=["c", "a"]).output == "ca"
    assert run(branches, input=[]).output == "none"
    assert "picked 'z'; the routes are a, b, c" in run(branches, input=["z"]).error


def test_the_protocols_recognise_a_users_own_objects():
    assert isinstance(Above(1), ConditionProtocol)
    assert isinstance(ByTags(1), RoutingConditionProtocol)
    assert not isinstance(Above(1), RoutingConditionProtocol)


@pytest.mark.parametrize("in_parallel", [False, True])
def test_a_cancellation_from_inside_a_function_is_its_failure(in_parallel):
    async def fetch(context):
        task = asyncio.create_task(asyncio.sleep(0))
        if context.variables["item"] == 2:
            task.cancel()
        await task
        return context.variables["item"]

    result = run(loop(fetch, over=[1, 2, 3, 4, 5], parallel=in_parallel))

    assert result.variables["loop_outputs"] == [1, None, 3, 4, 5]
    assert "something that it awaited was cancelled" in result.warnings[0]


def test_a_function_that_cancels_its_own_task_never_passes_for_success():
    async def quit_early(context):
        asyncio.current_task().cancel()
        await asyncio.sleep(0)

    assert run(loop(quit_early, over=[1, 2], parallel=True)).status == "failed"


@pytest.mark.parametrize(
    ("returned", "output", "ran_on"),
    [({"done": 1}, {"done": 1}, True), (StepResult("final", {"k": 1}, stop=True), "final", False)],
)
def test_what_a_generator_returns_is_its_result(returned, output, ran_on):
    def work(context):
        yield "working"
        return returned

    result = run(work, lambda context: StepResult(variables={"ran_on": True}))

    assert (result.output, "ran_on" in result.variables) == (output, ran_on)
