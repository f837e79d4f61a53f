"""Asks a person before a tool acts, unless a rule or an earlier answer allows the call. A file change is a diff."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from msgspec import UNSET

from flowdeck.engine.agents import file_calls
from flowdeck.engine.agents.call_order import Place
from flowdeck.engine.agents.calls import Approval, Call, effect_of
from flowdeck.engine.base.data import Data
from flowdeck.engine.base.fields import FormField, type_name
from flowdeck.engine.execution import approvals, file_writes
from flowdeck.engine.execution.approvers import approvers_at
from flowdeck.engine.execution.effects import current_attempts
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.pauses import Question, ask, earlier_answer, recorded_pause
from flowdeck.engine.execution.permissions import is_allowed
from flowdeck.engine.execution.reuse_decision import decide_reuse
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.flow.agents import ToolUse
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.flow.tool_names import BUILT_IN_NAMES
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.approvers import is_approver
from flowdeck.engine.journal.events import Answered, FileWritten
from flowdeck.engine.journal.file_records import Permission, ProposedChange, digest_of
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.store.file_versions import diff_between
from flowdeck.engine.tools.base import Tool, ToolError
from flowdeck.engine.tools.editing import Rewrite

_FIELD_TYPES = {"array": "list"}

# Has a tool that changes a file say what it would change.
Planner = Callable[[], Awaitable[Rewrite]]


async def confirmed(call: Call, place: Place, plan: Planner) -> Approval:
    """Returns only if the call may go ahead."""
    frame, as_called = call.frame, Approval(call.arguments)
    question = await _question(call)
    if question is None:
        return as_called
    recorded = recorded_pause(frame, question)
    if recorded is None and any(tried.ended for tried in current_attempts(frame, effect_of(call, as_called))):
        # It was allowed, or an earlier version of Flowdeck did not ask about this tool.
        return as_called
    earlier = earlier_answer(frame, question)
    if earlier or (recorded is None and call.tool.rewrites_file and file_calls.depends_on_earlier_call(call)):
        # Its diff, and whether its result can be reused, depend on what the calls before it do to the files.
        await place.reached()
    if recorded:
        question = replace(question, diff=recorded.opened.diff, file=recorded.opened.file)
    elif await _is_allowed_unasked(call, place, question.approvers):
        return as_called
    elif call.tool.rewrites_file:
        try:
            change = await _change_to_show(call, place, plan, earlier)
        except ToolError as error:
            frame.record(notes.NOT_ASKED, notes.Nothing(), "nobody was asked, since it could only fail")
            return Approval(call.arguments, problem=str(error))
        diff = diff_between(frame.run.journal.store, change.path, change.before, change.after) if change else None
        question = replace(question, diff=diff, file=change)
    answer = await ask(frame, question, partial(_carries, call, question.file))
    approvals.require_approval(frame, question, answer)
    return _approval(call, answer, question.file)


async def confirm_midway(frame: Frame, use: ToolUse, message: str, content: Data) -> None:
    if not use.waives_confirmation:
        approvers = approvers_at(frame, use.confirm)
        question = Question(
            name="midway", kind="confirm", message=message, content=content, on_reject="refuse", approvers=approvers
        )
        approvals.require_approval(frame, question, await ask(frame, _with_earlier_refusal(frame, question)))


def tool_of(node: Node) -> str:
    return node.name.partition("~")[0]


async def _question(call: Call) -> Question | None:
    tool, use = call.tool, call.use
    asks = (tool.asks_first or use.allow) and not use.waives_confirmation
    gate = use.confirm or (Gate() if asks else None)
    if gate is None:
        return None
    seeing = replace(call.frame, scope=Scope(call.frame.scope, {"arguments": call.arguments}))
    if not await approvals.applies(seeing, gate, "confirm"):
        return None
    question = Question(
        name="confirm",
        kind="confirm",
        message=seeing.fill(gate.message) or f"Allow {tool.name}?",
        content=call.arguments,
        fields=_fields(tool, call.arguments),
        schema=tool.parameters,
        on_reject="cancel" if gate.on_reject == "cancel" else "refuse",
        gate=gate,
        approvers=approvers_at(seeing, gate),
        permission=_permission(call),
    )
    return _with_earlier_refusal(call.frame, question)


def _permission(call: Call) -> Permission:
    """Names the tool by what it is, since two agents may know one tool by two names, or two tools by one."""
    tool, command = call.tool, call.arguments.get("command")
    built_in = BUILT_IN_NAMES.get(tool.own_name, "")
    if tool.server:
        name = f"{tool.server}_{tool.own_name}"
    elif tool.source or not built_in:
        name = call.use.name
    else:
        name = built_in
    is_a_command = isinstance(command, str) and (call.use.allow or built_in == "run_command")
    return Permission(tool=name, command=command if is_a_command else None)


def _approval(call: Call, answer: Answered, shown: ProposedChange | None = None) -> Approval:
    return Approval(call.arguments | answer.values, shown, None if answer.edit is UNSET else answer.edit)


async def _change_to_show(call: Call, place: Place, plan: Planner, earlier: Answered | None) -> ProposedChange | None:
    frame = call.frame
    if earlier and approvals.approved(earlier):
        effect = effect_of(call, _approval(call, earlier))
        if decide_reuse(frame, effect).earlier:
            write = next(iter(_earlier_writes(frame, effect.fingerprint)), None)
            return ProposedChange(path=write.path, before=write.before, after=write.after) if write else None
    try:
        return file_calls.propose(call, await plan())
    except ToolError:
        if frame.run.script:
            return _rehearsed_change(call)
    # A call before it may yet make the file what this one needs.
    await place.reached()
    return file_calls.propose(call, await plan())


def _rehearsed_change(call: Call) -> ProposedChange:
    """A rehearsal has written none of the files that the call may count on, so its arguments are all there is."""
    old, new = call.arguments.get("old_text"), call.arguments["content" if "content" in call.arguments else "new_text"]
    before = None if old is None else old.encode(errors="replace")
    change = file_writes.propose(call.frame, call.frame.run.folder, before, new.encode(errors="replace"))
    change.path = call.arguments["path"]
    return change


def _carries(call: Call, shown: ProposedChange | None, earlier: Answered) -> bool:
    """An earlier run's yes counts for a result that is reused, and for the very same change made again."""
    if not approvals.approved(earlier):
        return False
    effect = effect_of(call, _approval(call, earlier))
    decision = decide_reuse(call.frame, effect)
    if decision.earlier is not None or decision.reason != "put_back":
        return decision.earlier is not None
    starts = [digest_of(write.before) for write in _earlier_writes(call.frame, effect.fingerprint)]
    return shown is None or digest_of(shown.before) in starts


def _earlier_writes(frame: Frame, fingerprint: str) -> list[FileWritten]:
    views = frame.run.earlier.views if frame.run.earlier else []
    writes = (write for view in views for write in view.file_writes.values())
    return [write for write in writes if write.fingerprint == fingerprint and write.state == "made"]


async def _is_allowed_unasked(call: Call, place: Place, approvers: list[str]) -> bool:
    if is_allowed(call.frame, _permission(call), call.use.allow, approvers):
        return True
    return await _was_allowed_and_is_reused(call, place, approvers)


async def _was_allowed_and_is_reused(call: Call, place: Place, approvers: list[str]) -> bool:
    """`--always` ends with its run. But a rerun need not ask about such a call if it only takes its result."""
    frame, earlier = call.frame, call.frame.run.earlier
    if earlier is None:
        return False
    effect = effect_of(call, Approval(call.arguments))
    for ended in earlier.results(frame.address, effect.name, effect.fingerprint):
        view = earlier.run_of(ended)
        allowed = view.nodes[ended.address].note(notes.ALLOWED)
        if allowed and ("rule" in allowed.values or is_approver(allowed.values.get("approver", ""), approvers)):
            await place.reached()
            if decide_reuse(frame, effect).action != "reuse":
                return False
            values = allowed.values.copy()
            origin = values.setdefault("run", view.id)
            frame.record(notes.ALLOWED, values, f"it was allowed in run {origin}, and its result is reused")
            return True
    return False


def _with_earlier_refusal(frame: Frame, question: Question) -> Question:
    """Tells the person if this very call was refused before in the same step, whichever member made it."""
    if recorded_pause(frame, question):
        return question
    call = step = frame.node
    while step.parent and step.kind in ("tool", "delegation", "attempt"):
        step = step.parent
    content = frame.run.hide(question.content)
    refusals = [
        pause.answer
        for node in step.walk()
        if node is not call
        for pause in node.pauses
        if pause.answer and pause.answer.action == "reject"
        if pause.opened.content == content and tool_of(node) == tool_of(call)
    ]
    if not refusals:
        return question
    last = max(refusals, key=lambda answer: answer.at)
    reminder = f"This same call was refused before by {last.by}" + (f": {last.note}" if last.note else ".")
    return replace(question, message=f"{question.message}\n{reminder}")


def _fields(tool: Tool, arguments: dict[str, Data]) -> dict[str, FormField]:
    fields = {name: FormField(type=type_name(value), default=value) for name, value in arguments.items()}
    for name, about in tool.parameters.get("properties", {}).items():
        field = fields.setdefault(name, FormField(type="any"))
        if isinstance(about, dict):
            if isinstance(kind := about.get("type"), str):
                field.type = _FIELD_TYPES.get(kind, kind)
            field.description, field.choices = about.get("description", ""), about.get("enum")
    return fields
