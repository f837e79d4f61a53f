"""Carries out one call of a tool: confirmation, timeout, the journal, and what the model is told."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from flowdeck.engine.agents import file_calls
from flowdeck.engine.agents.attachments import images_from_call, outcome_of_tool
from flowdeck.engine.agents.call_order import PendingCall, Place
from flowdeck.engine.agents.calls import Approval, Call, effect_of
from flowdeck.engine.agents.confirmation import confirm_midway, confirmed, tool_of
from flowdeck.engine.agents.questions import ask_person
from flowdeck.engine.agents.strategy import OfferedTool, Strategy
from flowdeck.engine.base.ambient import current_owner
from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.base.limits import MAX_TOOL_RESULT_CHARS
from flowdeck.engine.base.user_code import describe_error
from flowdeck.engine.execution.debugger import hold_before_call
from flowdeck.engine.execution.effects import Outcome, also_in_rehearsal, perform
from flowdeck.engine.execution.endings import record_ending, replay_failure
from flowdeck.engine.execution.exceptions import Rejected, RunEnded, StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.processes import CommandError, end_programs_of, run_command
from flowdeck.engine.execution.strands import time_limit
from flowdeck.engine.flow.agents import Agent, ToolUse
from flowdeck.engine.flow.tool_names import BUILT_IN_NAMES
from flowdeck.engine.journal.events import TIMED_OUT
from flowdeck.engine.journal.messages import RecordedCall
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.payloads import (
    ToolDetail,
)
from flowdeck.engine.language import prompts
from flowdeck.engine.tools.base import Tool, ToolContext, ToolError
from flowdeck.engine.tools.editing import Rewrite

# With fewer calls than this, a tool that failed while others worked was only a wrong first guess.
_PERSISTENT_CALLS = 3


async def tool_offers(frame: Frame, agent: Agent, strategy: Strategy) -> list[OfferedTool]:
    # The calls that have not ended. A turn's are all accepted before any of them runs.
    turn: list[Call] = []

    def accept(tool: Tool, use: ToolUse, arguments: dict[str, Data]) -> PendingCall:
        is_concurrent = (tool.read_only or tool.concurrent) if use.concurrent is None else use.concurrent
        call = Call(strategy.child(tool.name), tool, use, arguments, agent.id, tuple(turn), can_read)
        turn.append(call)
        return PendingCall(
            partial(_call, call, turn),
            "concurrent" if is_concurrent else "alone",
            partial(images_from_call, call.frame),
        )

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
    can_read = any(BUILT_IN_NAMES.get(tool.name) == "read_file" and tool.read_only for tool, _ in tools)
    return [
        OfferedTool(tool.name, tool.description, tool.parameters, partial(accept, tool, use), _briefing(tool))
        for tool, use in tools
    ]


def _briefing(tool: Tool) -> str:
    said = tool.server_instructions.strip()
    return said and prompts.SERVER_SAYS.format(server=tool.server, instructions=said)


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
            by_tool.setdefault(tool_of(node), []).append(node)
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


async def _call(call: Call, turn: list[Call], place: Place) -> str:
    frame = call.frame
    frame.strand = place.strand
    frame.begin("tool", detail=ToolDetail(tool=call.tool.name, arguments=call.arguments))
    try:
        replay_failure(frame)
        approval = await confirmed(call, place, partial(_plan, call))
        await place.reached()
        if not any(tried.ended for tried in frame.node.attempts):
            await hold_before_call(frame, "tool call")
        result = await _perform(call, approval)
    except BaseException as ending:
        record_ending(frame, ending, handled=True)
        if isinstance(ending, StepFailed):
            return fit_for_model(
                frame, prompts.TOOL_FAILED.format(reason=str(ending).removeprefix(f"{frame.address}: "))
            )
        if isinstance(ending, Rejected) and ending.address == frame.address:
            return prompts.TOOL_REFUSED.format(reason=ending)
        raise
    finally:
        turn.remove(call)
    frame.end()
    allowed = approval.arguments
    edited = "" if allowed == call.arguments else prompts.ARGUMENTS_EDITED.format(arguments=as_text(allowed))
    return edited + fit_for_model(frame, as_text(result) or prompts.NO_OUTPUT)


async def _perform(call: Call, approval: Approval) -> Data:
    frame, effect, action = call.frame, effect_of(call, approval), partial(_run, call, approval)
    if call.tool.only_asks and frame.run.script and not frame.run.script.has(call.script_keys):
        effect.stub = also_in_rehearsal(action)
    result = await perform(frame, effect, action)
    if call.tool.rewrites_file:
        file_calls.take_over_reused(frame)
    return result


async def _plan(call: Call) -> Rewrite:
    rewrite: Rewrite = await _reporting_errors(call.tool, call.arguments, _context(call, call.frame, [], lambda: None))
    return rewrite


async def _run(call: Call, approval: Approval) -> Outcome:
    frame, tool, timeout = call.frame, call.tool, call.use.timeout
    if approval.problem:
        return Outcome(error=approval.problem)
    reads: list[tuple[Path, bytes | None]] = []
    try:
        async with time_limit(frame.strand, timeout) as clock:
            context = _context(call, replace(frame, strand=clock), reads, clock.restart)
            result = await _reporting_errors(tool, approval.arguments, context)
        if tool.rewrites_file:
            return Outcome(file_calls.carry_out(call, approval, result))
        return await outcome_of_tool(frame, tool.name, result)
    except TimeoutError:
        if owner := current_owner.get():
            await end_programs_of(owner)
        return Outcome(error=f"{tool.label} timed out after {timeout:g} s", fault=TIMED_OUT)
    except ToolError as error:
        return Outcome(error=str(error))
    finally:
        for path, content in reads:
            file_calls.note_read(frame, path, content)


def _context(
    call: Call, timed: Frame, reads: list[tuple[Path, bytes | None]], extend_timeout: Callable[[], None]
) -> ToolContext:
    """`timed` is the call's frame on the strand of its clock, which stops while a person is asked."""
    frame = call.frame
    return ToolContext(
        frame.run.folder,
        confirm=partial(confirm_midway, timed, call.use),
        run_command=partial(run_command, frame),
        stream=partial(frame.run.journal.stream, frame.address),
        extend_timeout=extend_timeout,
        ask=partial(ask_person, timed),
        saw_file=lambda path, content: reads.append((path, content)),
    )


async def _reporting_errors(tool: Tool, arguments: dict[str, Data], context: ToolContext) -> Data:
    try:
        return await tool.run(arguments, context)
    except (ToolError, Rejected, RunEnded, StoreError):
        raise
    except (Exception, SystemExit) as error:
        raise ToolError(str(error) if isinstance(error, CommandError) else describe_error(error)) from error
