"""Calls handlers and conditions with what PraisonAI gives them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from flowdeck.engine.api.peers import as_step_function
from flowdeck.engine.base import context as engine
from flowdeck.engine.praisonai.variables import Variables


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
        variables = Variables(context)
        return function(_context(context, variables)), partial(_as_result, variables)

    return as_step_function(function, call)


def condition(test: Any) -> Any:
    """A function is given PraisonAI's context. Text and condition objects are the engine's to read."""
    if not callable(test):
        return test
    return as_step_function(test, lambda context: (test(_context(context, Variables(context))), bool))


def _context(context: engine.WorkflowContext, variables: Variables) -> WorkflowContext:
    previous = str(context.previous_result) if context.previous_result else None
    return WorkflowContext(variables["input"], previous, context.current_step, variables, context.notes, context.folder)


def _as_result(variables: Variables, value: Any) -> engine.StepResult:
    result = value if isinstance(value, engine.StepResult) else engine.StepResult(str(value))
    return engine.StepResult(result.output, variables.changed_in_place() | result.variables, result.stop)
