"""The one tool-calling loop. An agent alone and a team's leader differ only in what they are offered."""

import json
import re
from dataclasses import dataclass
from typing import Any

from msgspec import UNSET

from flowdeck.engine.agents.strategy import BadCallError, OfferedTool, PendingCall, Strategy
from flowdeck.engine.agents.structured import json_schema
from flowdeck.engine.agents.tool_calls import refuse, tool_offers
from flowdeck.engine.agents.turns import Turn
from flowdeck.engine.base.data import Data, to_data
from flowdeck.engine.base.schemas import schema_problem
from flowdeck.engine.execution.exceptions import RunEnded
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.samples import sample_of
from flowdeck.engine.flow.agents import LLM, Agent
from flowdeck.engine.models.base import ModelRequest
from flowdeck.engine.models.choice import choose_llm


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
    history = frame.scope.histories.get(agent.id, []) if agent.history else []
    asked = {"role": "user", "content": assignment.prompt + _shape_note(assignment.output_type)}
    messages: list[Data] = [{"role": "system", "content": system}, *history, asked]
    llm = choose_llm(frame.run.options, agent.llm, assignment.inherited, frame.flow.model)
    tools = [offer.specification for offer in offers.values()]
    number, recorded, cap = 0, 0, None
    while True:
        number += 1
        stub = (strategy.stub(number) or _stub(assignment)) if frame.run.script else None
        request = ModelRequest(
            llm, list(messages), tools, script_keys=(frame.address, *assignment.script_keys), stub=stub
        )
        reply = await Turn(frame, number, request, assignment.output_type, recorded).take()
        recorded = len(messages)
        answer: Data = UNSET
        if reply["tool_calls"]:
            if not cap or all(call["name"] == strategy.answering_tool for call in reply["tool_calls"]):
                messages += await _run_calls(reply, offers, strategy)
                answer = strategy.answer_from_calls()
        elif objection := strategy.objection():
            messages += [{"role": "assistant", "content": reply["text"]}, {"role": "user", "content": objection}]
        else:
            answer = reply["value"] if assignment.output_type else reply["text"]
        if answer is not UNSET:
            break
        if cap:
            raise RunEnded("limit", f"{frame.address}: reached {cap}, and {strategy.left_undone()}")
        if cap := strategy.cap() or (f"max_iter ({agent.max_iter})" if number >= agent.max_iter else None):
            frame.warn(f"reached {cap}, so the model had one last turn to answer")
            notice = f"\n\n[You have reached {cap}. Call no more tools: give your final answer now.]"
            messages[-1] = messages[-1] | {"content": messages[-1]["content"] + notice}
    if agent.history:
        said = {"role": "assistant", "content": reply["text"] or json.dumps(answer)}
        frame.scope.histories = {**frame.scope.histories, agent.id: [*history, asked, said]}
    return answer


async def _run_calls(reply: dict[str, Data], offers: dict[str, OfferedTool], strategy: Strategy) -> list[Data]:
    """The assistant's message and each call's result. Calls are accepted in order before any runs."""
    calls, jobs = [], []
    for call in reply["tool_calls"]:
        arguments: Data = {}
        try:
            arguments = _parse_arguments(call["arguments"])
            jobs.append(_accept(call["name"], arguments, offers))
        except BadCallError as error:
            jobs.append(refuse(strategy.child(call["name"][:64] or "unnamed"), call, str(error)))
        # Providers refuse a history that holds arguments which are not JSON, or a name that no tool could have.
        name = call["name"] if call["name"] in offers else re.sub(r"[^\w-]", "_", call["name"], flags=re.A)[:64]
        function = {"name": name or "unnamed", "arguments": json.dumps(arguments, ensure_ascii=False)}
        calls.append({"id": call["id"], "type": "function", "function": function})
    results = await strategy.run_jobs(jobs)
    answers = [
        {"role": "tool", "tool_call_id": call["id"], "content": result}
        for call, result in zip(calls, results, strict=True)
    ]
    return [{"role": "assistant", "content": reply["text"] or None, "tool_calls": calls}, *answers]


def _parse_arguments(text: str) -> dict[str, Data]:
    try:
        arguments = to_data(json.loads(text.strip() or "{}"))
    except (ValueError, RecursionError) as error:
        raise BadCallError(f"the arguments are not valid JSON ({error}). Send one whole JSON object") from error
    if not isinstance(arguments, dict):
        raise BadCallError("the arguments must be a JSON object")
    return arguments


def _accept(name: str, arguments: dict[str, Data], offers: dict[str, OfferedTool]) -> PendingCall:
    if name not in offers:
        raise BadCallError(f"there is no tool {name!r}. The tools are: {', '.join(offers) or 'none'}")
    if problem := schema_problem(arguments, offers[name].parameters):
        raise BadCallError(f"bad arguments for {name}: {problem}")
    return offers[name].accept(arguments)


def _system_prompt(frame: Frame, agent: Agent) -> str:
    role, goal = agent.role and f"Your role: {agent.role}", agent.goal and f"Your goal: {agent.goal}"
    parts = dict.fromkeys(part.strip() for part in (agent.backstory, agent.instructions, role, goal) if part.strip())
    return "\n\n".join(map(frame.fill, parts)) or "You are a helpful assistant."


def _shape_note(output_type: Any) -> str:
    if not output_type:
        return ""
    return (
        f"\n\nAnswer with only JSON that fits this schema:\n{json.dumps(json_schema(output_type), ensure_ascii=False)}"
    )


def _stub(assignment: Assignment) -> Data:
    script_key = next(filter(None, assignment.script_keys), "the model")
    return (
        {"json": sample_of(json_schema(assignment.output_type))}
        if assignment.output_type
        else f"[rehearsal reply of {script_key}]"
    )
