"""The pause that the built-in tool `ask_user` opens."""

from flowdeck.engine.base.data import as_text
from flowdeck.engine.base.fields import FormField
from flowdeck.engine.execution import approvals
from flowdeck.engine.execution.approvers import approvers_at
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.pauses import Question, ask


async def ask_person(frame: Frame, text: str, choices: list[str]) -> str:
    """Gives the person's answer. A rerun takes an earlier answer to the same question, and a rejection is a refusal."""
    field = FormField(required=True, choices=frame.run.hide(list(dict.fromkeys(choices))) or None)
    question = Question(
        name="ask_user",
        kind="ask",
        message=text,
        fields={"answer": field},
        on_reject="refuse",
        approvers=approvers_at(frame),
    )
    answer = await ask(frame, question, approvals.approved)
    approvals.require_approval(frame, question, answer)
    return as_text(answer.values["answer"])
