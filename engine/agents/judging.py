"""A model's decision on the way: a route's branch, or a manager's verdict."""

from typing import Any

from flowdeck.engine.agents.agent_loop import Assignment
from flowdeck.engine.agents.teams import open_agent
from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.endings import record_ending
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.agents import LLM, Agent
from flowdeck.engine.flow.plan import Namer
from flowdeck.engine.language import prompts

VERDICT = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved", "reason"],
}


def manager_on(llm: LLM | None) -> Agent:
    return Agent.model_construct(id="manager", name="manager", instructions=prompts.MANAGER, llm=llm)


async def ask_for(frame: Frame, name: str, agent: Agent, request: str, output_type: Any) -> Data:
    # The mark keeps it apart from a branch or a task of the same name.
    inner = frame.at(f"~{Namer()(name)}")
    inner.begin("decision", agent.name)
    try:
        loop = await open_agent(inner, agent, Assignment(request, output_type, (agent.id, frame.plan.name)))
        answer = await loop.answer()
    except BaseException as ending:
        record_ending(inner, ending)
        raise
    inner.end(output=answer)
    return answer
