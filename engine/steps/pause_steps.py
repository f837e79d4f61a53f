"""`review`, `approve` and `ask` as steps of their own."""

from msgspec import UNSET

from flowdeck.engine.base.context import StepResult
from flowdeck.engine.execution import approvals
from flowdeck.engine.execution.approvers import approvers_at
from flowdeck.engine.execution.exceptions import Rejected
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.pauses import Question, ask
from flowdeck.engine.execution.scope import PREVIOUS
from flowdeck.engine.flow.steps import Approve, Ask, Review
from flowdeck.engine.steps.common_keys import calls_a_model, schema_of
from flowdeck.engine.steps.handlers import handles
from flowdeck.engine.steps.interpreter import run_attempts
from flowdeck.engine.steps.output_file import write_output


@handles(Review)
async def run_review(step: Review, frame: Frame) -> StepResult:
    """Reviews the step before it as if written on that step, whose variables and file follow what is approved."""
    names = list(frame.scope.previous_names)
    subject, start = frame.preceding or (None, None)

    async def redo(again: Frame) -> StepResult:
        assert subject and start
        again.first = start.first
        return await run_attempts(subject, again, start.scope)

    try:
        result = await approvals.review(
            frame,
            step.gate,
            StepResult(UNSET),
            names=names,
            schema=schema_of(subject) if subject else None,
            redo=redo if subject else None,
            by_model=subject is not None and calls_a_model(subject),
        )
    except Rejected as rejection:
        if rejection.address != frame.address:
            raise
        text = f"{frame.address}: {rejection}; the output was dropped. `rerun --from` asks again"
        frame.run.warn(text, frame.address, topic="rejected")
        frame.scope.previous, frame.scope.previous_names = start.scope.previous if start else None, ()
        return StepResult(UNSET, dict.fromkeys(names))
    if result.output is not UNSET:
        frame.scope.previous = result.output
        names += [name for name in subject.output_variables if name not in names] if subject else []
    if subject and start and subject.output_file:
        node = start.node if result.output is UNSET else frame.node
        await write_output(frame, subject, node, frame.scope.previous, {**frame.scope, **result.variables})
    if result.output is UNSET and frame.scope.parent is not (start.scope if start else frame.scope):
        return result
    frame.scope.previous_names = names
    return StepResult(UNSET, dict.fromkeys(names, frame.scope.previous) | result.variables)


@handles(Approve)
async def run_approve(step: Approve, frame: Frame) -> StepResult:
    if await approvals.applies(frame, step.gate, "confirm"):
        question = _question(step, frame)
        if guard := await approvals.confirm(frame, question):

            async def standing_guard(asker: Frame) -> None:
                try:
                    await guard(asker)
                except Rejected as late:
                    # The list that a refusal would skip is already under way.
                    raise frame.end_run("cancelled", str(late), "rejected") from None

            frame.scope.guards += (standing_guard,)
    return StepResult(UNSET)


@handles(Ask)
async def run_ask(step: Ask, frame: Frame) -> StepResult:
    fields = {name: field.form_field() for name, field in step.fields.items()}
    for field in fields.values():
        field.default = frame.value(field.default)
    defaults = {name: field.default for name, field in fields.items() if not field.required}
    if not await approvals.applies(frame, step.gate, "ask"):
        return StepResult(UNSET, defaults)
    question = _question(step, frame)
    question.kind, question.fields = "ask", fields
    answer = await ask(frame, question, approvals.approved)
    approvals.require_approval(frame, question, answer)
    values = defaults | answer.values
    if missing := [name for name in fields if name not in values]:
        raise frame.fail(f"nobody answered in time, and {', '.join(missing)} has no default", "timeout")
    return StepResult(UNSET, values)


def _question(step: Approve | Ask, frame: Frame) -> Question:
    return Question(
        name=step.kind,
        kind="confirm",
        message=frame.fill(step.gate.message),
        content=frame.scope[PREVIOUS],
        on_reject="skip_rest" if step.gate.on_reject == "skip" else "cancel",
        gate=step.gate,
        approvers=approvers_at(frame, step.gate),
    )
