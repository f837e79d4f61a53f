"""`repeat`."""

from dataclasses import replace

from msgspec import UNSET

from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import as_text
from flowdeck.engine.execution import approvals
from flowdeck.engine.execution.approvers import approvers_at
from flowdeck.engine.execution.decisions import decide
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.pauses import Question, ask
from flowdeck.engine.execution.scope import PREVIOUS
from flowdeck.engine.flow.base import is_code
from flowdeck.engine.flow.steps import Repeat
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import Answered
from flowdeck.engine.language import near_misses
from flowdeck.engine.language.keywords import find_keyword
from flowdeck.engine.language.placeholders import parse_template
from flowdeck.engine.steps.control import run_group
from flowdeck.engine.steps.handlers import handles


@handles(Repeat)
async def run_repeat(step: Repeat, frame: Frame) -> StepResult:
    frame.record(notes.SIZE, notes.Size(most=step.max_iterations))
    scope, feedback, earlier = frame.scope, frame.feedback, None
    for number in range(1, step.max_iterations + 1):
        this_round = frame.at(str(number))
        this_round.feedback = feedback
        await run_group(step.steps, this_round, "round")
        answer = await _review_round(step, this_round, earlier, is_last=number == step.max_iterations)
        earlier = scope.previous
        if answer and answer.action == "reject":
            feedback = (*feedback, (scope.previous, answer.note))
        elif why := (f"accepted by {answer.by}" if answer else await _reason_to_end(step, this_round)):
            frame.record(
                notes.REPEAT_END, notes.RepeatEnd(rounds=number, capped=False), f"ended after round {number}: {why}"
            )
            edited = answer.edit if answer else UNSET
            names = () if edited is UNSET else scope.previous_names
            return StepResult(edited, {"repeat_iterations": number, **dict.fromkeys(names, edited)})
    frame.record(notes.REPEAT_END, notes.RepeatEnd(rounds=number, capped=True), f"ended at its cap of {number} rounds")
    if step.until is not None:
        frame.warn(
            f"ended at its cap of {number} rounds (max_iterations) without meeting `until`. Raise it, or ease `until`"
        )
    return StepResult(UNSET, {"repeat_iterations": number})


async def _reason_to_end(step: Repeat, frame: Frame) -> str | None:
    until = step.until
    if until is None:
        return None
    if is_code(until) or not isinstance(until, str) or parse_template(until).placeholders:
        holds = await decide(frame, until, notes.UNTIL)
        return (note.text if (note := frame.node.note(notes.UNTIL)) else "") if holds else None
    if recorded := frame.recorded(notes.UNTIL):
        return recorded.text if recorded.values["holds"] else None
    reading = find_keyword(as_text(frame.scope[PREVIOUS]), until)
    if reading.doubt:
        frame.warn(f"the output is unclear to `until`: {reading.doubt}. {near_misses.ADVICE}")
    holds = reading.key is not None
    frame.record(
        notes.UNTIL, notes.Decision(holds=holds), why := f"{until!r} is {'in' if holds else 'not in'} the output"
    )
    return why if holds else None


async def _review_round(step: Repeat, frame: Frame, earlier: object, *, is_last: bool) -> Answered | None:
    """An approval or a request for another round; None where no person is asked."""
    gate = step.review_each
    if gate is None or not await approvals.applies(frame, gate, "review"):
        return None
    wants_more = gate.on_reject in (None, "retry")
    question = Question(
        name="review",
        kind="review",
        message=frame.fill(gate.message),
        content=frame.scope[PREVIOUS],
        earlier_content=earlier,
        editable=True,
        on_reject="again" if wants_more and not is_last else approvals.refusal_of(gate),
        gate=gate,
        approvers=approvers_at(frame, gate),
    )
    again = question.on_reject == "again"
    answer = await ask(frame, question, (lambda _: True) if again else approvals.settles)
    if not (again and answer.action == "reject") or answer.drop:
        # Skipping drops the whole repeat, not one round of it.
        approvals.require_approval(replace(frame, address=frame.address.rpartition("/")[0]), question, answer)
    return answer
