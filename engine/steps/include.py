"""`include`."""

from dataclasses import replace

from msgspec import UNSET

from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import to_data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.fields import read_value
from flowdeck.engine.execution.exceptions import RunEnded
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.trial import RowEnded
from flowdeck.engine.flow.defaults import starting_values
from flowdeck.engine.flow.flow import Include
from flowdeck.engine.flow.owners import inheriting
from flowdeck.engine.steps.handlers import handles
from flowdeck.engine.steps.interpreter import run_steps


@handles(Include)
async def run_include(step: Include, frame: Frame) -> StepResult:
    scope, child = frame.scope, step.workflow
    given = frame.value(to_data(step.input))
    given = next((value for value in (given, scope.previous, scope.input) if value not in (None, "")), None)
    # What an earlier include left as a default must not win over this one's.
    own = {*child.variables, *(name for name, field in child.inputs.items() if not field.form_field().required)}
    values = {name: scope[name] for name in scope if not (name in own and scope.is_default(name))}
    try:
        known = {name: field.form_field() for name, field in child.inputs.items() if values.get(name) is not None}
        scope.local = {
            name: read_value(name, field, scope[name]) for name, field in known.items() if field.type != "string"
        }
        scope.input, defaults = starting_values(child, given, values | scope.local)
    except UsageError as error:
        raise frame.fail(str(error)) from error
    scope.written.update(defaults)
    if frame.run.planner:
        frame.run.planner.hand_down(frame, ["input", *defaults])
    before = scope.previous, scope.previous_names
    scope.previous, scope.previous_names = None, ()
    try:
        await run_steps(child.steps, replace(frame, flow=inheriting(child, frame.flow)))
    except RunEnded as ending:
        if ending.status != "completed" or not step.contains_stop or isinstance(ending, RowEnded):
            raise
    if scope.previous is None:
        scope.previous, scope.previous_names = before
    scope.defaults |= {name for name, value in defaults.items() if scope.written[name] == value}
    return StepResult(UNSET, {name: scope.written[name] for name in defaults})
