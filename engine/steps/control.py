"""`set`, `stop` and `steps`."""

from typing import Literal

from msgspec import UNSET

from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import Data, to_data
from flowdeck.engine.execution.effects import Outcome, storable
from flowdeck.engine.execution.endings import record_ending, replay_failure
from flowdeck.engine.execution.exceptions import RunEnded
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.flow.steps import BaseStep, Set, Steps, Stop
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.payloads import PartKind
from flowdeck.engine.steps.handlers import handles
from flowdeck.engine.steps.interpreter import run_steps, stop_reusing_if_named


@handles(Set)
async def run_set(step: Set, frame: Frame) -> StepResult:
    values: dict[str, Data] = {}
    # Each value sees those before it.
    frame.scope = Scope(frame.scope, values)
    for name, written in step.values.items():
        values[name], error = storable(Outcome(frame.value(to_data(written))))
        if error:
            raise frame.fail(f"{name}: {error}")
    variables = dict(values)
    return StepResult(variables.pop("previous_output", UNSET), variables)


@handles(Stop)
async def run_stop(step: Stop, frame: Frame) -> StepResult:
    message = frame.fill(step.message)
    frame.record(notes.STOP, notes.Stopped(status=step.status), message)
    if step.status == "completed" and message and frame.scope.previous in (None, ""):
        frame.scope.previous = message
    reason = message or f"stopped at {frame.address}"
    raise RunEnded(step.status, reason, frame.failure(reason, "stopped"))


@handles(Steps)
async def run_sequence(step: Steps, frame: Frame) -> StepResult:
    await run_steps(step.steps, frame)
    return StepResult(UNSET)


async def run_group(
    steps: list[BaseStep], frame: Frame, kind: PartKind | Literal[""] = "", detail: dict[str, Data] | None = None
) -> None:
    """Runs a list under a node of its own that is not a step: a branch, an item or a round."""
    if frame.run.options.rerun_from:
        stop_reusing_if_named(frame)
    frame.begin(kind, detail=detail)
    before = frame.scope.previous
    try:
        replay_failure(frame)
        await run_steps(steps, frame)
    except BaseException as ending:
        record_ending(frame, ending)
        raise
    frame.end(output=UNSET if frame.scope.previous is before else frame.scope.previous)
