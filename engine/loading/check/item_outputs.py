"""Finds the steps in a loop's body that write one and the same file for every item."""

from collections.abc import Iterator

from flowdeck.engine.base.limits import MAX_STEP_DEPTH
from flowdeck.engine.flow.flow import Include
from flowdeck.engine.flow.steps import Ask, BaseStep, Loop, Set, Step
from flowdeck.engine.language.placeholders import parse_template


def writers_of_one_file(loop: Loop) -> list[BaseStep]:
    body = list(_steps_under(loop, 0))
    writers = [step for step in body if step.output_file]
    if not writers or (isinstance(loop.over, list) and len(loop.over) < 2):
        return []
    varying = {"previous_output", *(name for step in [loop, *body] for name in _names_set_by(step))}
    # A function may set any name. What such a path comes to is looked at when the loop has run.
    any_may_vary = any(isinstance(step, Step) and step.executor is not None for step in body)

    def varies(path: str) -> bool:
        names = parse_template(path).names(varying)
        return bool(names) if any_may_vary else not names.isdisjoint(varying)

    return [step for step in writers if not varies(step.output_file)]


def _steps_under(step: BaseStep, depth: int) -> Iterator[BaseStep]:
    branches = [step.workflow.steps] if isinstance(step, Include) else step.branches().values()
    for steps in branches if depth < MAX_STEP_DEPTH else ():
        for inner in steps:
            yield inner
            yield from _steps_under(inner, depth + 1)


def _names_set_by(step: BaseStep) -> Iterator[str]:
    yield from step.output_variables
    match step:
        case Loop():
            yield from (step.var_name, "loop_index", "loop_item")
        case Set():
            yield from step.values
        case Ask():
            yield from step.fields
        case Include():
            yield from ("input", *step.workflow.variables, *step.workflow.inputs)
