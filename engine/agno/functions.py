"""Calls executors, evaluators, selectors and end conditions with what Agno gives them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import RootModel

from flowdeck.engine.agno.content_types import type_name, typed, typed_output
from flowdeck.engine.agno.outputs import CONTENT_TYPE, Outputs
from flowdeck.engine.agno.types import RunContext, RunOutput, StepInput, StepOutput
from flowdeck.engine.api.peers import UnsupportedArgumentError, as_step_function
from flowdeck.engine.base.context import StepResult, WorkflowContext
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.run import Run
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.journal.nodes import Node

# Variables of the run.
STATE, ADDITIONAL_DATA, INPUT_TYPE = "session_state", "additional_data", "input_type"
# Variables that only a function sees. No placeholder can name them.
_PLACE, _OUTPUTS = "(place)", "(outputs)"

_outputs: WeakKeyDictionary[Run, Outputs] = WeakKeyDictionary()


class StepReportedError(Exception):
    """A function returned `StepOutput(success=False)`."""


@dataclass
class _Place:
    """What a function's call needs to know of where it stands."""

    input_type: str
    previous_type: str
    in_parallel: bool
    # What the try before this one reported. Agno tries again only after an exception.
    reported: str | None


class _Locals(dict[str, Any]):
    """Gathers the earlier outputs only for a function that reads them, so that only such a one depends on them."""

    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        return value() if name == _OUTPUTS else value


def adapt(frame: Frame) -> Frame:
    """Gives a step the input and the previous output that it would get in Agno."""
    run, node = frame.run, frame.node
    if run not in _outputs:
        _outputs[run] = Outputs(run.flow, run.view)
    outputs, scope = _outputs[run], Scope(frame.scope)
    if frame.plan.kind in ("agent", "team"):
        scope.input, scope.previous = outputs.message_for(node)[0], None
        return replace(frame, scope=scope)
    last = next(outputs.before(node), StepOutput())
    if frame.plan.kind == "function":
        last = last.innermost()
    scope.previous = last.content
    scope.input, input_type = outputs.input_at(node)
    place = _Place(
        input_type=scope.get(INPUT_TYPE, "") if input_type is None else input_type,
        previous_type=last.content_type,
        in_parallel=any(above.kind == "parallel" for above in node.lineage()),
        reported=_reported_failure(node),
    )

    def gather() -> list[StepOutput]:
        return outputs.of_all(node.children) if node.kind == "round" else list(outputs.before(node))[::-1]

    scope.local = _Locals({_PLACE: place, _OUTPUTS: gather})
    return replace(frame, scope=scope)


def _reported_failure(node: Node) -> str | None:
    prefix = f"{StepReportedError.__name__}: "
    errors = [tried.ended.error or "" for tried in node.attempts if tried.ended and tried.superseded]
    if not (node.retries_used and errors and errors[-1].startswith(prefix)):
        return None
    return errors[-1].removeprefix(prefix).rpartition(" (")[0]


class _LiveInput(StepInput):
    def __init__(self, context: WorkflowContext, place: _Place) -> None:
        self._context = context
        self.input = typed(context.input, place.input_type)
        self.previous_step_content = typed(context.previous_result, place.previous_type)
        self.additional_data = context.variables.get(ADDITIONAL_DATA)

    @cached_property
    def previous_step_outputs(self) -> dict[Any, StepOutput]:  # type: ignore[override]
        outputs: dict[Any, StepOutput] = {}
        for output in self._context.variables[_OUTPUTS]:
            # The latest of a name goes last.
            outputs.pop(output.step_name, None)
            outputs[output.step_name] = typed_output(output)
        return outputs


def executor(function: Callable[..., Any]) -> Callable[..., Any]:
    return _given_step_input(function, _as_result, may_write=True)


def evaluator(function: Callable[..., Any]) -> Callable[..., Any]:
    return _given_step_input(function, _as_verdict, may_write=False)


def selector(function: Callable[..., Any], choices: list[Any], resolve: Callable[[Any], Any]) -> Callable[..., Any]:
    extras = {"step_choices": choices} if _takes(function, "step_choices") else {}
    return _given_step_input(function, resolve, may_write=False, **extras)


def end_condition(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(context: WorkflowContext) -> tuple[Any, Callable[[Any], Any]]:
        _place_of(context)
        return function([typed_output(output) for output in context.variables[_OUTPUTS]]), bool

    return as_step_function(function, call)


def _given_step_input(
    function: Callable[..., Any], convert: Callable[[Any], Any], *, may_write: bool, **extras: Any
) -> Callable[..., Any]:
    if _takes(function, STATE):
        raise UnsupportedArgumentError("A `session_state` parameter is not supported. Use `run_context.session_state`.")
    takes_run_context = _takes(function, "run_context")

    def call(context: WorkflowContext) -> tuple[Any, Callable[[Any], Any]]:
        place = _place_of(context)
        if place.reported is not None:
            raise StepReportedError(place.reported)
        step_input = _LiveInput(context, place)
        if not takes_run_context:
            return function(step_input, **extras), convert
        run_context = RunContext(context.variables.get(STATE, {}))
        value = function(step_input, run_context=run_context, **extras)
        return value, partial(finish, context, run_context, may_write and not place.in_parallel)

    def finish(context: WorkflowContext, run_context: RunContext, is_kept: bool, value: Any) -> Any:
        result = convert(value)
        if run_context.session_state != context.variables.get(STATE, {}):
            if not is_kept:
                raise UsageError("only an executor outside a Parallel can change session_state; return the value")
            result.variables[STATE] = run_context.session_state
        return result

    return as_step_function(function, call)


def _place_of(context: WorkflowContext) -> _Place:
    place: _Place | None = context.variables.get(_PLACE)
    if place is None:
        raise UsageError("a step from flowdeck.engine.agno runs only in that module's Workflow")
    return place


def _takes(function: Callable[..., Any], parameter: str) -> bool:
    try:
        return parameter in inspect.signature(function).parameters
    except ValueError:
        return False


def _as_result(value: Any) -> StepResult:
    if isinstance(value, RunOutput):
        if value.is_paused:
            raise UsageError(f"the run {value.run_id} that it started waits for a person; make its agent a Step")
        value = StepOutput(content=value.content)
    elif not isinstance(value, StepOutput):
        value = StepOutput(content=str(value))
    if not value.success:
        raise StepReportedError(value.error or value.content or "it gave no reason")
    content_type = type_name(type(value.content))
    # To the engine, a plain None would mean that the previous output passes on.
    content = RootModel[None](None) if value.content is None else value.content
    return StepResult(content, {CONTENT_TYPE: content_type} if content_type else {}, value.stop)


def _as_verdict(value: Any) -> bool:
    # Agno takes "yes" and 1 for false, which their author cannot have meant.
    if value and not isinstance(value, bool):
        raise TypeError(f"an evaluator must return True or False, not {type(value).__name__}")
    return bool(value)
