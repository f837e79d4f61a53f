"""What the common keys need to know about a step of any kind."""

from collections.abc import Iterator

from flowdeck.engine.agents.structured import json_schema
from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scope import PREVIOUS
from flowdeck.engine.flow.steps import BaseStep, Shell, Step
from flowdeck.engine.steps.prompts import build_prompt
from flowdeck.engine.steps.shell import command_of


def calls_a_model(step: BaseStep) -> bool:
    return isinstance(step, Step) and step.executor is None


def schema_of(step: BaseStep) -> dict[str, Data] | None:
    return json_schema(step.output_json) if isinstance(step, Step | Shell) and step.output_json else None


def preview(step: BaseStep, frame: Frame) -> Data:
    """What a person is shown when asked whether the step may run."""
    if isinstance(step, Shell):
        shown = command_of(step, frame).shown
        return shown if step.stdin is None else f"{shown}\n\nWith this on standard input:\n{frame.fill(step.stdin)}"
    return build_prompt(step, frame) if isinstance(step, Step) and calls_a_model(step) else frame.scope[PREVIOUS]


def steps_in(step: BaseStep) -> Iterator[BaseStep]:
    """The step, and all that it holds."""
    yield step
    for steps in step.branches().values():
        for inner in steps:
            yield from steps_in(inner)
