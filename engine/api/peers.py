"""What the modules that offer another library's spellings have in common."""

import inspect
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import closing
from typing import Any

from flowdeck.engine.base.context import StepResult, WorkflowContext
from flowdeck.engine.base.data import as_text, to_data
from flowdeck.engine.base.errors import FlowdeckError, UsageError
from flowdeck.engine.flow.base import code_name
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.plan import plan_of, walk
from flowdeck.engine.flow.steps import BaseStep
from flowdeck.engine.journal.events import Plan
from flowdeck.engine.journal.result import RunResult
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.base import open_store
from flowdeck.engine.store.reading import load_view


class UnsupportedArgumentError(UsageError, TypeError):
    """An argument of the other library that Flowdeck cannot honour."""


class RunError(FlowdeckError, RuntimeError):
    """A run ended without completing. `result` is its RunResult."""

    def __init__(self, result: RunResult) -> None:
        reason = f": {result.error}" if result.error else ""
        super().__init__(f"The run {result.id} ended as {result.status}{reason}")
        self.result = result


def refuse(owner: str, given: Mapping[str, Any], advice: Mapping[str, str], harmless: Collection[str] = ()) -> None:
    """Raises for each argument that asks for something. A key of `advice` lists the names that it is for."""
    instead = {name: text for names, text in advice.items() for name in names.split()}
    problems = [
        f"{owner}({name}=...) is not supported. {instead.get(name, 'Leave it out: Flowdeck has no counterpart.')}"
        for name, value in given.items()
        if name not in harmless and value is not None and value is not False and value not in ([], {})
    ]
    if problems:
        raise UnsupportedArgumentError("\n".join(problems))


def take(given: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Removes these arguments, and returns those of them that are set."""
    taken = {name: given.pop(name) for name in list(given) if name in names}
    return {name: value for name, value in taken.items() if value is not None}


def key_variable(owner: str, key: str) -> str:
    """The name of the environment variable that holds this key, since a flow never holds a key itself."""
    names = sorted((not name.endswith("_KEY"), name) for name, value in os.environ.items() if value == key)
    if not names:
        raise UnsupportedArgumentError(
            f"{owner}(api_key=...) is not supported for a key that is written in the program, which is stored with "
            "each run. Put it in an environment variable, and write api_key=os.environ[NAME]."
        )
    return names[0][1]


def steps_by_key(flow: AgentFlow) -> dict[str, BaseStep]:
    """Every step, by the key of its plan."""
    keys = [plan.key for plan in _below(plan_of(flow)) if plan.kind != "branch"]
    return dict(zip(keys, (step for step, _ in walk(flow)), strict=True))


def _below(plan: Plan) -> Iterator[Plan]:
    for child in plan.children:
        yield child
        yield from _below(child)


def view_of(result: RunResult) -> RunView:
    assert result.id
    with closing(open_store()) as store:
        return load_view(store, result.id)


# Calls the user's function, and gives what it returned and how to turn that into the engine's result.
Call = Callable[[WorkflowContext], tuple[Any, Callable[[Any], Any]]]


def as_step_function(function: Callable[..., Any], call: Call) -> Callable[[WorkflowContext], Any]:
    """A function for the engine, under the user's function's name. Theirs may be plain, async or a generator."""

    def translated(context: WorkflowContext) -> Any:
        value, finish = call(context)
        if inspect.isawaitable(value):
            return _awaited(value, finish)
        if inspect.isasyncgen(value):
            return _async_pieces(value, finish)
        return _pieces(value, finish) if inspect.isgenerator(value) else finish(value)

    translated.__name__ = code_name(function)
    # A rerun looks through this for the file that the function is in.
    vars(translated)["__wrapped__"] = function
    return translated


class FinalOutput:
    """A base for what a generator yields as its output, where all else is a piece of text."""


async def _awaited(value: Awaitable[Any], finish: Callable[[Any], Any]) -> Any:
    return finish(await value)


def _pieces(generator: Iterator[Any], finish: Callable[[Any], Any]) -> Iterator[Any]:
    pieces = []
    for piece in generator:
        if isinstance(piece, FinalOutput | StepResult):
            yield finish(piece)
            return
        pieces.append(as_text(to_data(piece)))
        yield pieces[-1]
    yield finish("".join(pieces))


async def _async_pieces(generator: AsyncIterator[Any], finish: Callable[[Any], Any]) -> AsyncIterator[Any]:
    pieces = []
    async for piece in generator:
        if isinstance(piece, FinalOutput | StepResult):
            yield finish(piece)
            return
        pieces.append(as_text(to_data(piece)))
        yield pieces[-1]
    yield finish("".join(pieces))
