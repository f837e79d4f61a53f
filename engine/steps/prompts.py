"""Puts together what a step asks its agent or team."""

from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.steps import Step
from flowdeck.engine.language import prompts
from flowdeck.engine.language.placeholders import parse_template

# Set by a loop, so that a step with no `action` still learns its item.
CURRENT_ITEM = "loop_item"


def build_prompt(step: Step, frame: Frame) -> str:
    frame = frame.adapted()
    scope = frame.scope
    previous = as_text(scope.previous)
    if step.action:
        parts = [frame.fill(step.action)]
        used = parse_template(step.action).names(scope)
        quoted = "previous_output" in used or not used.isdisjoint(scope.previous_names)
    else:
        quoted = bool(previous) and not frame.first and step.context is None
        parts = [previous if quoted else as_text(scope.input)]
        if frame.first and CURRENT_ITEM in scope:
            parts.append(prompts.ITEM.format(item=as_text(scope[CURRENT_ITEM])))
    if step.context is not None:
        parts += [
            prompts.CONTEXT.format(name=name, text=text) for name in step.context if (text := _output_of(frame, name))
        ]
    elif previous and not quoted:
        parts.append(prompts.PREVIOUS_OUTPUT.format(text=previous))
    if step.expected_output:
        parts.append(prompts.EXPECTED_OUTPUT.format(text=frame.fill(step.expected_output)))
    if frame.feedback:
        parts.append(_feedback(frame.feedback))
    return "\n\n".join(filter(None, parts)) or prompts.EMPTY_TASK


def _output_of(frame: Frame, name: str) -> str:
    return as_text(frame.scope.get(f"{name}_output", frame.scope.get(name)))


def _feedback(feedback: tuple[tuple[Data, str], ...]) -> str:
    notes = "".join(f"\n- {note}" for _, note in feedback if note)
    request = prompts.FOLLOW_NOTES.format(notes=notes) if notes else prompts.DO_BETTER
    return prompts.REJECTED.format(attempt=as_text(feedback[-1][0]), request=request)
