"""Tests a condition of any form, and journals why it came out as it did."""

from collections.abc import Callable
from typing import Any

from flowdeck.engine.base.context import WorkflowContext
from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.function_calls import call_function
from flowdeck.engine.flow.base import code_name, is_code
from flowdeck.engine.journal import notes
from flowdeck.engine.language import near_misses
from flowdeck.engine.language.conditions import ConditionProtocol, judge


async def decide(
    frame: Frame,
    condition: Any,
    topic: notes.Topic[notes.Decision] = notes.CONDITION,
    branches: tuple[str, ...] = (),
    *,
    is_gate: bool = False,
) -> bool:
    """`branches` names what is taken when the condition holds, and when it does not. A gate holds when in doubt."""
    operands: dict[str, Data] = {}
    if is_code(condition):
        text = f"{code_name(condition)}()"
        code = condition
        if isinstance(condition, ConditionProtocol):
            code = method_of(frame, condition, "evaluate")
        holds = bool((await call_function(frame, str(topic), code, stub=True, convert=bool)).get("output"))
    elif recorded := frame.recorded(topic):
        return bool(recorded.values["holds"])
    else:
        text = condition if isinstance(condition, str) else condition.expression
        verdict = judge(text, frame.scope)
        for doubt in verdict.doubts:
            if frame.flow.strict:
                raise frame.fail(f"the condition `{text}` cannot be tested: {doubt}")
            upshot = "cannot be made, so a person is asked" if is_gate else "counts as false"
            frame.warn(f"a comparison in `{text}` {upshot}: {doubt}. {near_misses.ADVICE}")
        for near_miss in verdict.near_misses:
            frame.warn(f"in `{text}`, {near_miss}. {near_misses.ADVICE}")
        is_in_doubt = bool(verdict.doubts or verdict.near_misses)
        holds, operands = verdict.holds or (is_gate and is_in_doubt), verdict.operands
    decision = notes.Decision(holds=holds, operands=operands)
    if branches:
        decision["taken"] = [branches[0] if holds else branches[1]]
    frame.record(topic, decision, f"{text} is {str(holds).lower()}")
    return holds


def method_of(frame: Frame, condition: object, method: str) -> Callable[[WorkflowContext], Any]:
    """A condition object's method as a step function. The same one each time, as functions go by identity."""
    key = (id(condition), method)
    if key not in frame.run.methods:
        bound = getattr(condition, method)

        def call(context: WorkflowContext) -> Any:
            return bound(dict(context.variables))

        call.__name__ = type(condition).__name__
        vars(call)["__wrapped__"] = bound
        frame.run.methods[key] = call
    return frame.run.methods[key]
