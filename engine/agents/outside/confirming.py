"""Turns an agent's permission request into a confirmation that a later runner can put again from the journal alone."""

from dataclasses import dataclass

import msgspec

from flowdeck.engine.agents.outside.edits import proposed_diff
from flowdeck.engine.agents.outside.reports import ReportedCall
from flowdeck.engine.base.data import as_text, shorten, to_data
from flowdeck.engine.execution.approvers import approvers_at
from flowdeck.engine.execution.debugger import hold_before_call
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.pauses import Question, ask
from flowdeck.engine.execution.permissions import is_allowed
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.file_records import Permission
from flowdeck.engine.language import prompts


@dataclass(frozen=True)
class Verdict:
    is_approved: bool
    # Why not.
    reason: str = ""
    # What the person wrote, which the protocol's answer has no room for.
    note: str = ""


def describe_request(call: ReportedCall, agent_name: str) -> notes.Requested:
    names = {path: call.name_of(path) for path in call.changed_paths}
    by_file = {path: [edit for edit in call.edits if edit.path == path] for path in names}
    diff = "".join(proposed_diff(names[path], edits, call.before[path]) for path, edits in by_file.items() if edits)
    permission = None
    if call.command is not None:
        wish = f"run a command in {call.other_folder}" if call.other_folder else "run a command"
        permission = None if call.other_folder else Permission(tool="run_command", command=call.command)
    elif call.edits:
        wish = f"change {', '.join(names.values())}"
        # A yes to all edits is one to those in the run's folder.
        if not any(name.startswith("/") for name in names.values()):
            permission = Permission(tool=call.detail()["tool"])
    else:
        wish = f"do this: {shorten(call.title or call.kind, 200)}"
        if call.title and call.kind != "execute" and not names:
            permission = Permission(tool=f"{agent_name}'s {call.title}")
    request = notes.Requested(
        stage="asked",
        key=call.key(diff),
        message=f"Allow {agent_name} to {wish}?",
        diff=diff or None,
        permission=msgspec.to_builtins(permission),
    )
    described: notes.Requested = to_data(request)
    return described


def request_at(frame: Frame) -> notes.Requested | None:
    note = frame.node.note(notes.REQUESTED)
    return note.values if note else None


def is_allowed_unasked(frame: Frame, rules: list[str]) -> bool:
    permission = _permission_at(frame)
    return permission is not None and is_allowed(frame, permission, rules, approvers_at(frame))


async def decide(frame: Frame, rules: list[str]) -> Verdict:
    """Gives the answer to the request that this node holds, from a rule, the journal or a person."""
    request, call = request_at(frame), frame.node.tool_call
    assert request and call
    if not frame.node.pauses and is_allowed_unasked(frame, rules):
        await hold_before_call(frame, "tool call")
        return Verdict(True)
    question = Question(
        name="confirm",
        kind="confirm",
        message=request["message"],
        content=call["arguments"],
        on_reject="refuse",
        diff=request["diff"],
        permission=_permission_at(frame),
        approvers=approvers_at(frame),
    )
    answer = await ask(frame, question)
    if answer.action == "approve":
        return Verdict(True, note=answer.note)
    return Verdict(False, f"rejected by {answer.by}" + (f": {answer.note}" if answer.note else ""), answer.note)


def news_of(frame: Frame, verdict: Verdict) -> str:
    """Words a decision for an agent whose request is no longer open."""
    call = frame.node.tool_call
    assert call
    what = f"{call['tool']} {shorten(as_text(call['arguments']), 2_000)}"
    if verdict.is_approved:
        return prompts.REQUEST_APPROVED.format(call=what)
    return prompts.REQUEST_REFUSED.format(call=what, reason=verdict.reason)


def _permission_at(frame: Frame) -> Permission | None:
    request = request_at(frame)
    return msgspec.convert(request["permission"], Permission) if request and request["permission"] else None
