"""Calls handlers and conditions with what PraisonAI gives them."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from flowdeck.engine.api.peers import as_step_function
from flowdeck.engine.base import context as engine


@dataclass
class WorkflowContext:
    input: Any = ""
    # Text, or None where there was no output or an empty one.
    previous_result: str | None = None
    current_step: str = ""
    variables: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    folder: Path = Path()

    def output_of(self, step: str) -> Any:
        return self.variables[f"{step}_output"]


class StepResult(engine.StepResult):
    def __init__(
        self,
        output: Any = "",
        stop_workflow: bool = False,
        variables: dict[str, Any] | None = None,
        *,
        stop: bool = False,
    ) -> None:
        super().__init__(output, variables or {}, stop_workflow or stop)

    @property
    def stop_workflow(self) -> bool:
        return self.stop

    @stop_workflow.setter
    def stop_workflow(self, stop: bool) -> None:
        self.stop = stop


def handler(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(context: engine.WorkflowContext) -> tuple[Any, Callable[[Any], Any]]:
        given = _context(context)
        containers = {name: value for name, value in given.variables.items() if isinstance(value, list | dict)}
        finish = partial(_as_result, containers, copy.deepcopy(containers))
        return function(given), finish

    return as_step_function(function, call)


def condition(test: Any) -> Any:
    """A function is given PraisonAI's context. Text and condition objects are the engine's to read."""
    if not callable(test):
        return test
    return as_step_function(test, lambda context: (test(_context(context)), bool))


def _context(context: engine.WorkflowContext) -> WorkflowContext:
    given_input = "" if context.input is None else context.input
    variables = {**context.variables, "input": given_input}
    del variables["previous_output"]
    item = variables.get("loop_item")
    if isinstance(item, dict):
        # A loop's own name for its item is the other variable that holds it.
        names = [name for name, value in variables.items() if value == item]
        variables |= {f"{name}.{key}": value for name in names for key, value in item.items()}
    previous = str(context.previous_result) if context.previous_result else None
    return WorkflowContext(given_input, previous, context.current_step, variables, context.notes, context.folder)


def _as_result(containers: dict[str, Any], before: dict[str, Any], value: Any) -> engine.StepResult:
    result = value if isinstance(value, engine.StepResult) else engine.StepResult(str(value))
    # PraisonAI shares its lists and dicts with a handler, so a change in place lasts.
    changed = {name: now for name, now in containers.items() if now != before[name]}
    return engine.StepResult(result.output, changed | result.variables, result.stop)
