"""Carries out the tool calls of a model's reply, and turns the reply into messages."""

import json
import re

from flowdeck.engine.agents.call_order import PendingCall, run_in_order
from flowdeck.engine.agents.strategy import BadCallError, OfferedTool, Strategy
from flowdeck.engine.agents.tool_calls import refuse, was_refused
from flowdeck.engine.base.coercion import coerce
from flowdeck.engine.base.data import Data
from flowdeck.engine.base.schemas import parse_json, schema_problem
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.journal.messages import (
    Message,
    Part,
    Reasoning,
    RecordedCall,
    RecordedReply,
    Text,
    ToolCall,
    ToolResult,
)
from flowdeck.engine.language import prompts


async def run_calls(reply: RecordedReply, offers: dict[str, OfferedTool], strategy: Strategy) -> list[Message]:
    """Runs a turn's calls, and gives the assistant's message and each result. All are accepted before any runs."""
    calls, jobs = [], []
    for call in reply["tool_calls"]:
        arguments: Data = {}
        try:
            arguments = _parse_arguments(call["arguments"])
            jobs.append(_accept(strategy.frame, call, arguments, offers))
        except BadCallError as error:
            jobs.append(refuse(strategy.child(call["name"][:64] or "unnamed"), call, str(error)))
        # Providers refuse a history that holds arguments which are not JSON, or a name that no tool could have.
        name = call["name"] if call["name"] in offers else re.sub(r"[^\w-]", "_", call["name"], flags=re.A)[:64]
        calls.append(ToolCall(call["id"], name or "unnamed", json.dumps(arguments, ensure_ascii=False)))
    results = await run_in_order(strategy.frame.strand, jobs, strategy.width)
    answers = [
        Message("tool", (ToolResult(call.id, result), *job.images()))
        for call, job, result in zip(calls, jobs, results, strict=True)
    ]
    return [assistant_message(reply, calls), *answers]


def assistant_message(reply: RecordedReply, calls: list[ToolCall]) -> Message:
    parts: list[Part] = []
    if reply["reasoning"] or "state" in reply:
        parts.append(Reasoning(reply["reasoning"], reply["model"], reply.get("state")))
    if reply["text"]:
        parts.append(Text(reply["text"]))
    return Message("assistant", (*parts, *calls))


def _parse_arguments(text: str) -> dict[str, Data]:
    try:
        arguments = parse_json(text.strip() or "{}")
    except ValueError as error:
        raise BadCallError(prompts.ARGUMENTS_NOT_JSON.format(error=error)) from error
    if not isinstance(arguments, dict):
        raise BadCallError(prompts.ARGUMENTS_NOT_OBJECT)
    return arguments


def _accept(frame: Frame, call: RecordedCall, arguments: Data, offers: dict[str, OfferedTool]) -> PendingCall:
    name = call["name"]
    if name not in offers:
        raise BadCallError(prompts.NO_SUCH_TOOL.format(name=name, tools=", ".join(offers) or "none"))
    schema = offers[name].parameters
    problem = schema_problem(arguments, schema)
    # A refusal on record stands, also where an earlier version refused what could now be converted.
    if problem and not was_refused(frame, call):
        arguments = coerce(arguments, schema)
        problem = schema_problem(arguments, schema)
    if problem:
        raise BadCallError(prompts.BAD_ARGUMENTS.format(name=name, problem=problem))
    return offers[name].accept(arguments)
