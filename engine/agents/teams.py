"""Runs an agent or a team."""

from dataclasses import replace
from typing import Any

from flowdeck.engine.agents.agent_loop import AgentLoop, Assignment
from flowdeck.engine.agents.conversation import Earlier
from flowdeck.engine.agents.leaders import BroadcastLeader, CoordinatingLeader, RoutingLeader
from flowdeck.engine.agents.task_board import BoardLeader
from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.agents import LLM, Agent, Team
from flowdeck.engine.flow.plan import leader_names, names_of
from flowdeck.engine.journal.messages import AttachedFile

_LEADERS = {
    "coordinate": CoordinatingLeader,
    "route": RoutingLeader,
    "broadcast": BroadcastLeader,
    "tasks": BoardLeader,
}


async def open_agent(frame: Frame, agent: Agent, assignment: Assignment) -> AgentLoop:
    if agent.acp:
        from flowdeck.engine.agents.outside.loop import open_outside

        return await open_outside(frame, agent, assignment)
    return await AgentLoop.open(frame, agent, assignment)


async def run_member(frame: Frame, member: Agent | Team, prompt: str, **details: Any) -> Data:
    """Gives the answer of the conversation that `open_member` opens."""
    loop = await open_member(frame, member, prompt, **details)
    return await loop.answer()


async def open_member(
    frame: Frame,
    member: Agent | Team,
    prompt: str,
    *,
    output_type: Any = None,
    step_name: str = "",
    inherited: LLM | None = None,
    earlier: Earlier | None = None,
    attached: tuple[AttachedFile, ...] = (),
    names: tuple[str, ...] = (),
) -> AgentLoop:
    """Opens a conversation with the agent, or with the team's leader. A team gives its member's `names`."""
    names = names or names_of(member, step_name)
    # A script that lists a step by a name of its own means that step, whoever runs it.
    script_keys = tuple(dict.fromkeys(filter(None, (step_name, member.id))))
    if isinstance(member, Agent):
        assignment = Assignment(prompt, output_type, script_keys, inherited, earlier, attached, names)
        return await open_agent(frame, member, assignment)
    assignment = Assignment(
        prompt, output_type, (*script_keys, member.leader.id), member.llm or inherited, earlier, attached, names
    )
    leader = member.leader
    if "max_iter" not in leader.model_fields_set and member.max_delegations > leader.max_iter:
        # A leader that delegates once a turn would else never get to the cap that it was given.
        leader = leader.model_copy(update={"max_iter": member.max_delegations})
    strategy = _LEADERS[member.mode](frame, member, assignment, run_member)
    return await AgentLoop.open(frame, leader, replace(assignment, names=leader_names(member, names)), strategy)
