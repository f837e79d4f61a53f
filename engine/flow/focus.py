"""Narrows a flow to one of its agents or teams, for a follow-up or a chat."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.flow.agents import LLM, Agent, Team
from flowdeck.engine.flow.approvers import InheritedApprovers
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.owners import walk_planned
from flowdeck.engine.flow.plan import names_of
from flowdeck.engine.flow.steps import Step


@dataclass(frozen=True)
class Partner:
    """An agent or a team, and where the flow has it."""

    name: str
    # The step's key in the plan, and the ids that lead from its team down to this member.
    step: str
    members: tuple[str, ...]
    member: Agent | Team
    # The flow that the step was written in.
    owner: AgentFlow
    # What a fork may call it or the teams around it.
    known_as: tuple[str, ...]


class FocusedFlow(AgentFlow):
    """A flow that was cut down to one conversation."""

    # The folder of the file that its step was written in, which may be an included one.
    beside: Path | None = None
    # What a fork may call its agent or team in the whole flow.
    known_as: tuple[str, ...] = ()

    @property
    def folder(self) -> Path | None:
        return self.beside


def find_partner(flow: AgentFlow, wanted: str = "") -> Partner:
    """Finds the last agent or team step, or the last step or member that is called `wanted`."""
    partners = list(_partners(flow))
    if not partners:
        raise UsageError(f"The flow {flow.title} has no agent or team to talk to.")
    fitting = [each for each in partners if not wanted or wanted in _names_of(each)]
    if not fitting:
        names = ", ".join(dict.fromkeys(each.name for each in partners))
        raise UsageError(f"The flow {flow.title} has no agent, team or member {wanted!r}. It has: {names}.")
    return min(reversed(fitting), key=lambda each: len(each.members))


def focused(flow: AgentFlow, step: str, members: list[str]) -> AgentFlow:
    """Gives a flow whose only step is that agent or team. Of the step's own keys, only `approvers` carries over."""
    if isinstance(flow, FocusedFlow):
        return flow
    partner = next((each for each in _partners(flow) if (each.step, list(each.members)) == (step, members)), None)
    if partner is None:
        raise UsageError(f"The flow {flow.title} no longer has the agent or team {'/'.join([step, *members])!r}.")
    member, owner = partner.member, partner.owner
    only = Step(name=partner.name, team=member) if isinstance(member, Team) else Step(name=partner.name, agent=member)
    variables = flow.variables | owner.variables
    approvers = InheritedApprovers(flow).at(step) or None
    # An input that only other steps read must not be asked for.
    written = repr([member, variables, approvers])
    return FocusedFlow.model_construct(
        steps=[only],
        name=flow.title,
        model=owner.model,
        inputs={name: field for name, field in (flow.inputs | owner.inputs).items() if name in written},
        variables=variables,
        budget=flow.budget,
        requests_per_minute=flow.requests_per_minute,
        mcp_servers=owner.mcp_servers,
        strict=owner.strict,
        notify=flow.notify,
        approvers=approvers,
        origin=replace(flow.origin, warnings=()),
        beside=owner.folder,
        known_as=partner.known_as,
    )


def outer_names(flow: AgentFlow) -> tuple[str, ...]:
    """Gives the names that narrowing took away, by which a fork may have chosen the model."""
    return flow.known_as if isinstance(flow, FocusedFlow) else ()


def _names_of(partner: Partner) -> tuple[str, ...]:
    return partner.name, partner.member.id, partner.member.name, "/".join([partner.step, *partner.members])


def _partners(flow: AgentFlow) -> Iterator[Partner]:
    for step, owner, plan in walk_planned(flow):
        if isinstance(step, Step) and step.executor is None:
            member = step.team or step.agent or Agent()
            yield from _with_members(
                Partner(plan.name, plan.key, (), member, owner, names_of(member, step.output_name))
            )


def _with_members(partner: Partner) -> Iterator[Partner]:
    yield partner
    if isinstance(team := partner.member, Team):
        for member_id, member in team.roster():
            member = member.model_copy(update={"llm": _llm_of(member, team)})
            members, known_as = (*partner.members, member_id), (*names_of(member, member_id), *partner.known_as)
            yield from _with_members(
                replace(partner, name=member_id, members=members, member=member, known_as=known_as)
            )


def _llm_of(member: Agent | Team, team: Team) -> LLM | None:
    """Gives the model that the member has in its team."""
    own = member.llm
    if own is None or team.llm is None:
        return own or team.llm
    if own.model or isinstance(member, Team):
        return own
    return team.llm.model_copy(update={name: getattr(own, name) for name in own.model_fields_set - {"model"}})
