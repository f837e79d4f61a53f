"""Runs an agent or a team."""

from typing import Any

from flowdeck.engine.agents.agent_loop import Assignment, converse
from flowdeck.engine.agents.leaders import BroadcastLeader, CoordinatingLeader, RoutingLeader
from flowdeck.engine.agents.task_board import BoardLeader
from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.agents import LLM, Agent, Team

_LEADERS = {
    "coordinate": CoordinatingLeader,
    "route": RoutingLeader,
    "broadcast": BroadcastLeader,
    "tasks": BoardLeader,
}


async def run_member(
    frame: Frame,
    member: Agent | Team,
    prompt: str,
    *,
    output_type: Any = None,
    step_name: str = "",
    inherited: LLM | None = None,
) -> Data:
    # A script that lists a step by a name of its own means that step, whoever runs it.
    script_keys = tuple(dict.fromkeys(filter(None, (step_name, member.id))))
    if isinstance(member, Agent):
        return await converse(frame, member, Assignment(prompt, output_type, script_keys, inherited))
    assignment = Assignment(prompt, output_type, (*script_keys, member.leader.id), member.llm or inherited)
    leader = member.leader
    if "max_iter" not in leader.model_fields_set and member.max_delegations > leader.max_iter:
        # A leader that delegates once a turn would else never get to the cap that it was given.
        leader = leader.model_copy(update={"max_iter": member.max_delegations})
    return await converse(frame, leader, assignment, _LEADERS[member.mode](frame, member, assignment, run_member))
