"""What a person's yes or no means for a step: confirmation before it, and review after it."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from msgspec import UNSET

from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.approvers import approvers_at
from flowdeck.engine.execution.decisions import decide
from flowdeck.engine.execution.endings import record_ending
from flowdeck.engine.execution.exceptions import Rejected
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.pauses import Question, ask, earlier_answer, recorded_pause
from flowdeck.engine.execution.scope import PREVIOUS, Guard, Scope
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import Answered
from flowdeck.engine.journal.items import item_around
from flowdeck.engine.journal.payloads import (
    OnReject,
)


def approved(answer: Answered) -> bool:
    return answer.action == "approve"


def settles(answer: Answered) -> bool:
    """Says whether the answer decides about the output, so that a rerun need not ask again."""
    return approved(answer) or answer.drop


async def applies(frame: Frame, gate: Gate, name: str) -> bool:
    return gate.when is None or await decide(frame, gate.when, notes.gate_topic(name), is_gate=True)


def require_approval(frame: Frame, question: Question, answer: Answered) -> None:
    """Returns only if the work may go on. Anything else skips it or cancels the run."""
    if answer.drop:
        item = item_around(frame.node)
        reason = f"dropped by {answer.by}" + (f": {answer.note}" if answer.note else "")
        raise Rejected(item.address if item else frame.address, reason)
    if answer.action == "timeout":
        assert question.gate
        outcome, reason = str(question.gate.on_timeout), f"nobody answered within {question.gate.timeout:g} s"
        if outcome == "approve" and question.approvers:
            frame.warn(f"it went ahead without its approvers, since {reason}. To prevent that, change `on_timeout`")
    else:
        outcome = "approve" if approved(answer) else question.on_reject
        reason = f"rejected by {answer.by}" + (f": {answer.note}" if answer.note else "")
    if outcome in ("skip", "skip_rest", "refuse"):
        raise Rejected(frame.address, reason)
    if outcome != "approve":
        raise frame.end_run("cancelled", reason, "rejected")


def refusal_of(gate: Gate) -> OnReject:
    """Says what a no does at a pause with nothing to send back, where `retry` must never come to mean yes."""
    return "skip" if gate.on_reject == "skip" else "cancel"


async def confirm(frame: Frame, question: Question) -> Guard | None:
    """Asks now, unless the earlier run of a rerun had a yes. That yes covers only what is reused, so the guard
    that is returned asks as soon as anything new is about to happen."""

    async def guard(asker: Frame) -> None:
        answer = await ask(replace(frame, strand=asker.strand), question)
        require_approval(frame, question, answer)

    earlier = earlier_answer(frame, question)
    if earlier and approved(earlier) and recorded_pause(frame, question) is None:
        origin = earlier.carried_from or frame.run.options.rerun_of
        why = f"{earlier.by} allowed this in run {origin}"
        frame.record(notes.CARRIED, notes.Carried(fingerprint=question.fingerprint, by=earlier.by, run=origin), why)
        return guard
    await guard(frame)
    return None


async def review(
    frame: Frame,
    gate: Gate,
    result: StepResult,
    *,
    names: list[str],
    schema: dict[str, Data] | None,
    redo: Callable[[Frame], Awaitable[StepResult]] | None,
    by_model: bool,
) -> StepResult:
    """The result as it was approved or edited. `names` are the variables that it will be stored in."""
    wanted = gate.on_reject or ("retry" if by_model else "cancel")
    feedback, earlier = frame.feedback, None
    for number in range(1, gate.max_retries + 2):
        shown = frame.scope[PREVIOUS] if result.output is UNSET else result.output
        seeing = replace(frame, scope=Scope(frame.scope, dict.fromkeys(names, shown) | result.variables))
        seeing.scope.previous = shown
        if not await applies(seeing, gate, f"review-{number}"):
            return result
        can_retry = redo is not None and number <= gate.max_retries
        question = Question(
            name=f"review-{number}",
            kind="review",
            message=seeing.fill(gate.message),
            content=shown,
            earlier_content=earlier,
            schema=schema,
            editable=True,
            on_reject=wanted if wanted != "retry" or can_retry else "cancel",
            gate=gate,
            approvers=approvers_at(seeing, gate),
        )
        sends_back = question.on_reject == "retry"
        answer = await ask(frame, question, (lambda _: True) if sends_back else settles)
        if not (redo and sends_back and answer.action == "reject") or answer.drop:
            require_approval(frame, question, answer)
            if answer.edit is UNSET:
                return result
            # A loop has put its list in its `output_variable`, which must not outlast the edit.
            overruled = {name: answer.edit for name in names if name in result.variables}
            return replace(result, output=answer.edit, variables=result.variables | overruled)
        feedback, earlier = (*feedback, (shown, answer.note)), shown
        result = await _another_attempt(frame, number + 1, feedback, redo)
    raise AssertionError("the last review cannot send the work back")


async def _another_attempt(
    frame: Frame, number: int, feedback: tuple[tuple[Data, str], ...], redo: Callable[[Frame], Awaitable[StepResult]]
) -> StepResult:
    again = frame.at(f"attempt-{number}", frame.preceding[1].plan if frame.preceding else None)
    again.feedback = feedback
    again.begin("attempt", feedback[-1][1])
    try:
        result = await redo(again)
    except BaseException as ending:
        record_ending(again, ending)
        if isinstance(ending, Rejected) and ending.address == again.address:
            # To skip an attempt is to skip its step.
            ending.address = frame.address
        raise
    again.end(output=result.output)
    frame.scope = again.scope
    return result
