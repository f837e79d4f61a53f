"""Puts together what a step asks its agent or team."""

from collections.abc import Sequence

from flowdeck.engine.agents.conversation import call_name
from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scope import PREVIOUS, Scope
from flowdeck.engine.flow.steps import Step
from flowdeck.engine.journal.speakers import told_in_earlier_attempts
from flowdeck.engine.language import prompts
from flowdeck.engine.language.placeholders import parse_template

# Set by a loop, so that a step with no `action` still learns its item.
CURRENT_ITEM = "loop_item"


def build_prompt(step: Step, frame: Frame) -> str:
    frame = frame.adapted()
    prompt = _compose(step, frame, frame.scope.item_lists)
    if frame.scope.item_lists and (sent := _sent_by_earlier_release(frame)) not in (None, prompt):
        # The first release sent a loop's whole list with each item. What those replies cost is not paid again.
        with_list = _compose(step, frame, ())
        if with_list == sent:
            frame.warn(
                "its prompt holds the loop's whole list, so that the earlier reply is reused. `--from` asks afresh"
            )
            return with_list
    return prompt


def _sent_by_earlier_release(frame: Frame) -> str | None:
    earlier = frame.run.earlier
    if earlier is None or frame.scope.fresh or not frame.cache:
        return None
    messages = earlier.inherited_call(frame.address, call_name(1))
    return messages[-1].text if messages else None


def _compose(step: Step, frame: Frame, item_lists: Sequence[Data]) -> str:
    """`item_lists` are the values that are sent only where the step asks for them."""
    scope = frame.scope
    is_item_list = scope.previous in item_lists
    previous = "" if is_item_list or step.context is not None else as_text(scope[PREVIOUS])
    if step.action:
        parts = [frame.fill(step.action)]
        used = parse_template(step.action).names(scope)
        quoted = "previous_output" in used or not used.isdisjoint(scope.previous_names)
        # The item takes the place of the list, for an action that speaks of neither.
        needs_item = frame.first and bool(item_lists) and not quoted and not _reads_the_item(used, scope)
    else:
        quoted = bool(previous) and not frame.first
        parts = [previous if quoted else "" if scope.input in item_lists else as_text(scope["input"])]
        needs_item = frame.first or is_item_list
    if needs_item and CURRENT_ITEM in scope:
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
        parts.append(_feedback(frame.feedback, told_in_earlier_attempts(frame.run.view, frame.node)))
    return "\n\n".join(filter(None, parts)) or prompts.EMPTY_TASK


def _reads_the_item(names: frozenset[str], scope: Scope) -> bool:
    return "loop_index" in names or any(scope.get(name) is scope.get(CURRENT_ITEM) for name in names)


def _output_of(frame: Frame, name: str) -> str:
    return as_text(frame.scope.get(f"{name}_output", frame.scope.get(name)))


def _feedback(feedback: tuple[tuple[Data, str], ...], told: list[str]) -> str:
    notes = "".join(f"\n- {note}" for note in (*told, *(note for _, note in feedback)) if note)
    request = prompts.FOLLOW_NOTES.format(notes=notes) if notes else prompts.DO_BETTER
    return prompts.REJECTED.format(attempt=as_text(feedback[-1][0]), request=request)
