"""Carries out one call of a tool: confirmation, timeout, the journal, and what the model is told."""

from dataclasses import replace
from functools import partial

from flowdeck.engine.agents.call_order import PendingCall, Place
from flowdeck.engine.agents.questions import ask_person
from flowdeck.engine.agents.strategy import OfferedTool, Strategy
from flowdeck.engine.base.ambient import current_owner
from flowdeck.engine.base.data import Data, as_text, digest, shorten
from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.base.fields import FormField, type_name
from flowdeck.engine.base.limits import MAX_TOOL_RESULT_CHARS
from flowdeck.engine.base.user_code import describe_error
from flowdeck.engine.execution import approvals
from flowdeck.engine.execution.debugger import hold_before_call
from flowdeck.engine.execution.effects import Effect, Outcome, also_in_rehearsal, current_attempts, from_script, perform
from flowdeck.engine.execution.endings import record_ending, replay_failure
from flowdeck.engine.execution.exceptions import Rejected, RunEnded, StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.pauses import Question, ask, earlier_answer, recorded_pause
from flowdeck.engine.execution.processes import CommandError, end_programs_of, run_command
from flowdeck.engine.execution.reuse_decision import decide_reuse, dotenv_digest
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.execution.strands import time_limit
from flowdeck.engine.flow.agents import Agent, ToolUse
from flowdeck.engine.flow.gates import Gate
from flowdeck.engine.journal.events import TIMED_OUT, Answered
from flowdeck.engine.journal.messages import RecordedCall
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.payloads import (
    ToolDetail,
)
from flowdeck.engine.language import prompts
from flowdeck.engine.tools.base import Tool, ToolContext, ToolError

_FIELD_TYPES = {"array": "list"}
# With fewer calls than this, a tool that failed while others worked was only a wrong first guess.
_PERSISTENT_CALLS = 3


async def tool_offers(frame: Frame, agent: Agent, strategy: Strategy) -> list[OfferedTool]:
    def accept(tool: Tool, use: ToolUse, arguments: dict[str, Data]) -> PendingCall:
        is_concurrent = (tool.read_only or tool.concurrent) if use.concurrent is None else use.concurrent
        run = partial(_call, strategy.child(tool.name), tool, use, arguments)
        return PendingCall(run, "concurrent" if is_concurrent else "alone")

    case = frame.run.options.script
    try:
        tools = await frame.run.toolbox.equip(
            agent.tools,
            frame.flow,
            scripted=None if case is None else case.get("tools", {}),
            reserved=[offer.name for offer in strategy.offers()],
            warn=frame.run.warn,
        )
    except ToolError as error:
        raise frame.fail(str(error), "tool") from error
    return [
        OfferedTool(tool.name, tool.description, tool.parameters, partial(accept, tool, use)) for tool, use in tools
    ]


def refuse(frame: Frame, call: RecordedCall, reason: str) -> PendingCall:
    async def run(_: Place) -> str:
        frame.begin("tool", detail=ToolDetail(tool=call["name"], arguments=call["arguments"]))
        frame.end("failed", error=reason, failure=frame.failure(reason, "tool"), handled=True)
        return prompts.BAD_CALL.format(reason=reason)

    return PendingCall(run, "idle")


def was_refused(frame: Frame, call: RecordedCall) -> bool:
    """Says whether `refuse` has recorded this very call in the conversation."""
    return any(node.detail == {"tool": call["name"], "arguments": call["arguments"]} for node in frame.node.children)


def warn_of_failures(frame: Frame) -> None:
    """Flags an answer that the model gave although its tools, or one that it kept trying, never worked."""
    calls = [node for node in frame.node.children if node.kind in ("tool", "delegation")]
    by_tool: dict[str, list[Node]] = {}
    for node in calls:
        if node.kind == "tool":
            by_tool.setdefault(_tool_of(node), []).append(node)
    for name, tried in by_tool.items():
        compared = tried if len(tried) >= _PERSISTENT_CALLS else calls
        if all(node.state == "failed" for node in compared) and (ended := tried[-1].ended):
            reason = (ended.error or "").removeprefix(f"{tried[-1].address}: ")
            frame.warn(
                f"every call of {name} failed, and the model answered all the same. Mend the cause, or take "
                f"the tool out of the agent's `tools`. The last error: {shorten(reason, 200)}"
            )


def fit_for_model(frame: Frame, text: str) -> str:
    if len(text) <= MAX_TOOL_RESULT_CHARS:
        return text
    frame.warn(
        f"its result of {len(text):,} characters was cut to {MAX_TOOL_RESULT_CHARS:,} for the model. "
        "Have the tool give less at a time"
    )
    return prompts.RESULT_CUT.format(text=text[:MAX_TOOL_RESULT_CHARS], kept=MAX_TOOL_RESULT_CHARS, total=len(text))


async def _call(frame: Frame, tool: Tool, use: ToolUse, arguments: dict[str, Data], place: Place) -> str:
    frame.strand = place.strand
    frame.begin("tool", detail=ToolDetail(tool=tool.name, arguments=arguments))
    try:
        replay_failure(frame)
        allowed = await _confirmed(frame, tool, use, arguments, place)
        await place.reached()
        if not any(tried.ended for tried in frame.node.attempts):
            await hold_before_call(frame, "tool call")
        result = await perform(frame, _effect(frame, tool, use, allowed), partial(_run, frame, tool, use, allowed))
    except BaseException as ending:
        record_ending(frame, ending, handled=True)
        if isinstance(ending, StepFailed):
            return fit_for_model(
                frame, prompts.TOOL_FAILED.format(reason=str(ending).removeprefix(f"{frame.address}: "))
            )
        if isinstance(ending, Rejected) and ending.address == frame.address:
            return prompts.TOOL_REFUSED.format(reason=ending)
        raise
    frame.end()
    edited = "" if allowed == arguments else prompts.ARGUMENTS_EDITED.format(arguments=as_text(allowed))
    return edited + fit_for_model(frame, as_text(result) or prompts.NO_OUTPUT)


def _effect(frame: Frame, tool: Tool, use: ToolUse, arguments: dict[str, Data]) -> Effect:
    request = {"tool": tool.name, "arguments": arguments}
    repeatable = tool.read_only if use.idempotent is None else use.idempotent
    script_keys = (f"tool {frame.address}", f"tool {tool.name}", tool.name)
    stub = from_script(script_keys, f"[rehearsal result of {tool.name}]")
    if tool.only_asks and frame.run.script and not frame.run.script.has(script_keys):
        stub = also_in_rehearsal(partial(_run, frame, tool, use, arguments))
    effect = Effect("call", "tool", digest(request), stub, request, repeatable, not tool.read_only, tool.source)
    effect.depends = {**tool.depends, "env": dotenv_digest(frame)} if tool.runs_commands else tool.depends
    effect.files = tool.files(arguments, frame.run.folder) if tool.files else None
    return effect


async def _confirmed(
    frame: Frame, tool: Tool, use: ToolUse, arguments: dict[str, Data], place: Place
) -> dict[str, Data]:
    """The arguments as a person allowed them."""
    gate = use.confirm or (Gate() if tool.asks_first and not use.waives_confirmation else None)
    if gate is None:
        return arguments
    seeing = replace(frame, scope=Scope(frame.scope, {"arguments": arguments}))
    if not await approvals.applies(seeing, gate, "confirm"):
        return arguments
    question = Question(
        name="confirm",
        kind="confirm",
        message=seeing.fill(gate.message) or f"Allow {tool.name}?",
        content=arguments,
        fields=_fields(tool, arguments),
        schema=tool.parameters,
        on_reject="cancel" if gate.on_reject == "cancel" else "refuse",
        gate=gate,
    )
    has_acted = any(tried.ended for tried in current_attempts(frame, _effect(frame, tool, use, arguments)))
    if has_acted and recorded_pause(frame, question) is None:
        # An earlier version of Flowdeck did not ask about this tool.
        return arguments

    def carries(earlier: Answered) -> bool:
        decision = decide_reuse(frame, _effect(frame, tool, use, arguments | earlier.values))
        return approvals.approved(earlier) and (decision.earlier is not None or decision.reason == "put_back")

    if earlier_answer(frame, question):
        # Whether its result can be reused depends on what the calls before it do to the files.
        await place.reached()
    answer = await ask(frame, _with_earlier_refusal(frame, question), carries)
    approvals.require_approval(frame, question, answer)
    return arguments | answer.values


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
        if pause.opened.content == content and _tool_of(node) == _tool_of(call)
    ]
    if not refusals:
        return question
    last = max(refusals, key=lambda answer: answer.at)
    reminder = f"This same call was refused before by {last.by}" + (f": {last.note}" if last.note else ".")
    return replace(question, message=f"{question.message}\n{reminder}")


def _tool_of(node: Node) -> str:
    return node.name.partition("~")[0]


def _fields(tool: Tool, arguments: dict[str, Data]) -> dict[str, FormField]:
    fields = {name: FormField(type=type_name(value), default=value) for name, value in arguments.items()}
    for name, about in tool.parameters.get("properties", {}).items():
        field = fields.setdefault(name, FormField(type="any"))
        if isinstance(about, dict):
            if isinstance(kind := about.get("type"), str):
                field.type = _FIELD_TYPES.get(kind, kind)
            field.description, field.choices = about.get("description", ""), about.get("enum")
    return fields


async def _run(frame: Frame, tool: Tool, use: ToolUse, arguments: dict[str, Data]) -> Outcome:
    try:
        async with time_limit(frame.strand, use.timeout) as clock:
            context = ToolContext(
                frame.run.folder,
                confirm=partial(_confirm_midway, replace(frame, strand=clock), use),
                run_command=partial(run_command, frame),
                stream=partial(frame.run.journal.stream, frame.address),
                extend_timeout=clock.restart,
                ask=partial(ask_person, replace(frame, strand=clock)),
            )
            return Outcome(await _reporting_errors(tool, arguments, context))
    except TimeoutError:
        if owner := current_owner.get():
            await end_programs_of(owner)
        return Outcome(error=f"{tool.label} timed out after {use.timeout:g} s", fault=TIMED_OUT)
    except ToolError as error:
        return Outcome(error=str(error))


async def _reporting_errors(tool: Tool, arguments: dict[str, Data], context: ToolContext) -> Data:
    try:
        return await tool.run(arguments, context)
    except (ToolError, Rejected, RunEnded, StoreError):
        raise
    except (Exception, SystemExit) as error:
        raise ToolError(str(error) if isinstance(error, CommandError) else describe_error(error)) from error


async def _confirm_midway(frame: Frame, use: ToolUse, message: str, content: Data) -> None:
    if not use.waives_confirmation:
        question = Question(name="midway", kind="confirm", message=message, content=content, on_reject="refuse")
        approvals.require_approval(frame, question, await ask(frame, _with_earlier_refusal(frame, question)))
