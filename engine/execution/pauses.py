"""Asks a person, at any depth. Only the strand that asks waits; the answer is an event like any other."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.base.fields import FormField
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.strands import Wakeup
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.approvers import is_approver
from flowdeck.engine.journal.file_records import Permission, ProposedChange
from flowdeck.engine.journal.nodes import Pause
from flowdeck.engine.journal.payloads import (
    OnReject,
)


@dataclass(kw_only=True)
class Question:
    # Tells it from other pauses at the same address.
    name: str
    kind: ev.PauseKind
    message: str
    # From `approvers_at`. It has no default, so that no pause is open to anyone by oversight.
    approvers: list[str]
    content: Data = None
    earlier_content: Data = None
    fields: dict[str, FormField] | None = None
    choices: list[str] | None = None
    many: bool = False
    schema: dict[str, Data] | None = None
    editable: bool = False
    on_reject: OnReject = "cancel"
    gate: Gate | None = None
    # The content is a prompt, and so partly Flowdeck's own wording.
    shows_prompt: bool = False
    # These are no part of the fingerprint. A pause keeps the diff that it first showed, whatever the file holds later.
    diff: str | None = None
    file: ProposedChange | None = None
    permission: Permission | None = None

    @property
    def fingerprint(self) -> str:
        shown = [self.kind, self.message, self.content, self.fields, self.choices, self.many, self.schema]
        # Where anyone could answer, the name on an answer was never checked, so it must not pass for an approver's.
        return digest([*shown, "approvers"] if self.approvers else shown)


async def ask(frame: Frame, question: Question, carries: Callable[[ev.Answered], bool] | None = None) -> ev.Answered:
    """In a rerun, `carries` says whether the earlier run's answer to this same question still counts."""
    run = frame.run
    if run.planner:
        earlier = earlier_answer(frame, question) if carries else None
        return run.planner.answer(frame, question, earlier if earlier and carries and carries(earlier) else None)
    if run.trial:
        run.trial.pause(frame, question)
    pause = recorded_pause(frame, question)
    if pause is None or (pause.withdrawn and pause.answer is None):
        pause = _open(frame, question)
    if pause.answer is None and carries and (earlier := earlier_answer(frame, question)) and carries(earlier):
        origin = earlier.carried_from or run.options.rerun_of
        run.journal.send(msgspec.structs.replace(earlier, id=pause.opened.id, carried_from=origin, at=time.time()))
        run.take_commands()
    if pause.answer is None:
        run.waiting.setdefault(pause.opened.id, []).append(wakeup := Wakeup(frame.strand))
        try:
            await wakeup.wait()
        finally:
            run.waiting.pop(pause.opened.id, None)
            if pause.is_open and not run.leaving:
                run.emit(ev.PauseWithdrawn(id=pause.opened.id))
    assert pause.answer
    frame.scope.depend_on(pause.answer.at)
    return pause.answer


def recorded_pause(frame: Frame, question: Question) -> Pause | None:
    """Finds this question in the journal, also where an earlier version of Flowdeck worded it otherwise."""
    if pause := frame.run.view.pauses.get(_pause_id(frame, question)):
        return pause
    for pause in reversed(frame.node.pauses):
        opened = pause.opened
        if (opened.name, opened.kind) == (question.name, question.kind):
            if opened.approvers != question.approvers:
                is_settled = pause.answer and is_approver(pause.answer.by, question.approvers)
                return pause if is_settled and opened.fingerprint == question.fingerprint else None
            is_same = question.shows_prompt or opened.content == frame.run.hide(question.content)
            return pause if is_same and frame.still_stands(opened.at) else None
    return None


def earlier_answer(frame: Frame, question: Question) -> ev.Answered | None:
    """Gives what was said to this question in a rerun's earlier run, if that person may still answer it."""
    if frame.run.earlier is None or frame.scope.fresh:
        return None
    answer = frame.run.earlier.answers.take(frame.node, question.name, question.fingerprint)
    return answer if answer and is_approver(answer.by, question.approvers) else None


def _pause_id(frame: Frame, question: Question) -> str:
    """From what is shown, so that an answer can never settle anything else."""
    return digest([frame.run.view.id, frame.address, question.name, question.fingerprint, *question.approvers])[:12]


def _open(frame: Frame, question: Question) -> Pause:
    for replaced in frame.node.pauses:
        if replaced.is_open and replaced.opened.name == question.name and replaced.opened.id not in frame.run.waiting:
            frame.run.emit(ev.PauseWithdrawn(id=replaced.opened.id))
    timeout = question.gate.timeout if question.gate else None
    permission = question.permission
    opened = ev.PauseOpened(
        id=_pause_id(frame, question),
        address=frame.address,
        name=question.name,
        step=frame.plan.name,
        kind=question.kind,
        fingerprint=question.fingerprint,
        message=frame.run.hide(question.message),
        content=frame.run.hide(question.content),
        earlier_content=question.earlier_content,
        fields=question.fields,
        choices=question.choices,
        many=question.many,
        schema=question.schema,
        editable=question.editable,
        on_reject=question.on_reject,
        deadline=None if timeout is None else time.time() + timeout,
        on_timeout=question.gate.on_timeout if question.gate else "cancel",
        diff=frame.run.hide(question.diff),
        file=question.file,
        approvers=question.approvers,
        permission=permission and msgspec.structs.replace(permission, command=frame.run.hide(permission.command)),
    )
    frame.run.emit(opened)
    frame.run.journal.commit()
    return frame.run.view.pauses[opened.id]
