"""The one tool-calling loop. An agent alone and a team's leader differ only in what they are offered."""

import json
import re
from dataclasses import dataclass
from typing import Any

from msgspec import UNSET

from flowdeck.engine.agents.call_order import PendingCall, run_in_order
from flowdeck.engine.agents.conversation import Conversation
from flowdeck.engine.agents.settings import history_key, llm_for
from flowdeck.engine.agents.strategy import BadCallError, OfferedTool, Strategy
from flowdeck.engine.agents.structured import json_schema
from flowdeck.engine.agents.tool_calls import refuse, tool_offers, warn_of_failures, was_refused
from flowdeck.engine.agents.turns import Turn
from flowdeck.engine.base.coercion import coerce
from flowdeck.engine.base.data import Data
from flowdeck.engine.base.schemas import parse_json, schema_problem
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.samples import sample_of
from flowdeck.engine.flow.agents import LLM, Agent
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
from flowdeck.engine.models.base import ModelRequest


@dataclass(frozen=True)
class Assignment:
    prompt: str
    # What the answer must fit; see `structured`.
    output_type: Any = None
    # The names that a script may list its replies under.
    script_keys: tuple[str, ...] = ()
    # The model of the team that it works for.
    inherited: LLM | None = None


async def converse(frame: Frame, agent: Agent, assignment: Assignment, strategy: Strategy | None = None) -> Data:
    strategy = strategy or Strategy(frame)
    offers = {offer.name: offer for offer in (*await tool_offers(frame, agent, strategy), *strategy.offers())}
    system = "\n\n".join(filter(None, (_system_prompt(frame, agent), strategy.briefing())))
    history = frame.scope.histories.get(history_key(frame, agent)) if agent.history else None
    task = Message.of("user", assignment.prompt + _schema_note(assignment.output_type))
    conversation = Conversation(system, history, task)
    messages = conversation.messages
    llm = llm_for(frame, agent, assignment.inherited)
    tools = [offer.specification for offer in offers.values()]
    number, cap = 0, None
    while True:
        number += 1
        stub = (strategy.stub(number) or _stub(assignment)) if frame.run.script else None
        request = ModelRequest(
            llm, list(messages), tools, script_keys=(frame.address, *assignment.script_keys), stub=stub
        )
        reply = await Turn(frame, number, request, assignment.output_type, conversation).take()
        conversation.mark_recorded()
        answer: Data = UNSET
        if reply["tool_calls"]:
            if not cap or all(call["name"] == strategy.answering_tool for call in reply["tool_calls"]):
                messages += await _run_calls(reply, offers, strategy)
                answer = strategy.answer_from_calls()
        elif objection := strategy.objection():
            messages += [_assistant_message(reply, []), Message.of("user", objection)]
        else:
            answer = reply["value"] if assignment.output_type else reply["text"]
        if answer is not UNSET:
            break
        if cap:
            raise frame.end_run("limit", f"reached {cap}, and {strategy.left_undone()}", "limit")
        if cap := strategy.cap() or (f"max_iter ({agent.max_iter})" if number >= agent.max_iter else None):
            frame.warn(f"reached {cap}, so the model had one last turn to answer. Raise it if the work needs more")
            messages[-1] = messages[-1].followed_by(prompts.LAST_TURN.format(cap=cap))
    warn_of_failures(frame)
    if agent.history:
        said = json.dumps(answer) if reply["tool_calls"] else reply["text"]
        history = conversation.history_after(said, frame.address)
        frame.scope.histories = {**frame.scope.histories, history_key(frame, agent): history}
    return answer


async def _run_calls(reply: RecordedReply, offers: dict[str, OfferedTool], strategy: Strategy) -> list[Message]:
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
    answers = [Message("tool", (ToolResult(call.id, result),)) for call, result in zip(calls, results, strict=True)]
    return [_assistant_message(reply, calls), *answers]


def _assistant_message(reply: RecordedReply, calls: list[ToolCall]) -> Message:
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


def _system_prompt(frame: Frame, agent: Agent) -> str:
    role = agent.role and prompts.ROLE.format(role=agent.role)
    goal = agent.goal and prompts.GOAL.format(goal=agent.goal)
    parts = dict.fromkeys(part.strip() for part in (agent.backstory, agent.instructions, role, goal) if part.strip())
    return "\n\n".join(map(frame.fill, parts)) or prompts.DEFAULT_SYSTEM


def _schema_note(output_type: Any) -> str:
    if not output_type:
        return ""
    return prompts.ANSWER_AS_JSON.format(schema=json.dumps(json_schema(output_type), ensure_ascii=False))


def _stub(assignment: Assignment) -> Data:
    if assignment.output_type:
        return {"json": sample_of(json_schema(assignment.output_type))}
    name = next(filter(None, assignment.script_keys), "the model")
    return f"[rehearsal reply of {name}]"
