"""The shape of a flow before it runs. The names given here are the parts of every address."""

from collections.abc import Iterator
from typing import NamedTuple

from flowdeck.engine.base.data import digest, shorten
from flowdeck.engine.flow.agents import LLM, Agent, Team
from flowdeck.engine.flow.flow import AgentFlow, Include
from flowdeck.engine.flow.kinds import kind_of
from flowdeck.engine.flow.steps import AgentTeam, BaseStep, Route, Step
from flowdeck.engine.journal.events import Plan, join_address
from flowdeck.engine.journal.labels import Label


class Namer:
    """Gives siblings distinct names, in the order asked: `writer`, `writer~2`."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def __call__(self, wanted: str) -> str:
        name = wanted.replace("/", "-").replace("~", "-") or "-"
        uses = self._uses[name] = self._uses.get(name, 0) + 1
        return name if uses == 1 else f"{name}~{uses}"


class Role(NamedTuple):
    """An agent at one place in a flow."""

    agent: Agent
    # The model of its teams.
    inherited: LLM | None
    # What a fork may call it, nearest first: its own names, and then its teams'.
    names: tuple[str, ...]


def plan_of(flow: AgentFlow) -> Plan:
    labels: dict[str, Label] = {}
    return Plan(key="", name=flow.title, kind="flow", children=_plan_steps(flow.steps, "", labels), labels=labels)


def walk(flow: AgentFlow) -> Iterator[tuple[BaseStep, AgentFlow]]:
    """Yields every step at any depth, with the flow that it was written in."""
    pending = [(step, flow) for step in reversed(flow.steps)]
    while pending:
        step, owner = pending.pop()
        yield step, owner
        if branches := step.branches():
            owner = step.workflow if isinstance(step, Include) else owner
            pending += reversed([(inner, owner) for steps in branches.values() for inner in steps])


def agents_of(step: BaseStep) -> Iterator[tuple[Agent, LLM | None]]:
    """Yields the agents that one step may run, each with the model that it inherits from its teams."""
    return ((role.agent, role.inherited) for role in roles_of(step))


def roles_of(step: BaseStep) -> Iterator[Role]:
    if isinstance(step, Step):
        if step.executor is None:
            yield from _roles_in(step.team or step.agent or Agent(), step.output_name, None, ())
            for check in (check for check in step.verify if check.judge):
                yield Role(Agent(id="judge", llm=check.llm), None, (check.title, "judge"))
    elif isinstance(step, Route) and step.decide:
        yield Role(step.decide, None, names_of(step.decide, Namer()(step.output_name or step.kind)))
    elif isinstance(step, AgentTeam) and step.process == "hierarchical":
        agents = (Agent(id="manager", llm=step.manager_llm), *step.agents)
        yield from (Role(agent, None, names_of(agent, "agent")) for agent in agents)


def names_of(member: Agent | Team, place: str) -> tuple[str, ...]:
    """One with no id goes by its `place`: its step's name, or its number in its team."""
    return (member.id, member.name) if member.id else (place,)


def leader_names(team: Team, teams: tuple[str, ...]) -> tuple[str, ...]:
    """Takes the names of the leader's teams, its own team's first."""
    return f"{teams[0]}/leader", *names_of(team.leader, "leader"), *teams


def _roles_in(member: Agent | Team, place: str, inherited: LLM | None, teams: tuple[str, ...]) -> Iterator[Role]:
    names = (*names_of(member, place), *teams)
    if isinstance(member, Agent):
        yield Role(member, inherited, names)
        return
    inherited = member.llm or inherited
    yield Role(member.leader, inherited, leader_names(member, names))
    for member_id, inner in member.roster():
        yield from _roles_in(inner, member_id, inherited, names)


def _plan_steps(steps: list[BaseStep], parent: str, labels: dict[str, Label]) -> list[Plan]:
    namer = Namer()
    return [_plan_step(step, namer(step.output_name or _default_name(step)), parent, labels) for step in steps]


def _plan_step(step: BaseStep, name: str, parent: str, labels: dict[str, Label]) -> Plan:
    key = join_address(parent, name)
    branches = step.branches()
    if not branches:
        children = []
    # A route may have a branch for empty text.
    elif isinstance(step, Route) or "" not in branches:
        namer = Namer()
        children = [_plan_branch(steps, namer(label), key, labels) for label, steps in branches.items()]
    else:
        children = _plan_steps(branches[""], key, labels)
    kind = kind_of(step)
    labels[kind.name] = kind.label
    whole = kind.about(step)
    about = shorten(whole)
    about_digest = "" if about == whole else digest(ascii(whole))
    member = step.team or step.agent if isinstance(step, Step) else None
    speakers = list(dict.fromkeys((member.id, *_member_ids(member)))) if member else []
    return Plan(
        key=key, name=name, kind=kind.name, about=about, about_digest=about_digest, children=children, speakers=speakers
    )


def _member_ids(member: Agent | Team) -> Iterator[str]:
    for member_id, inner in member.roster() if isinstance(member, Team) else ():
        yield member_id
        yield from _member_ids(inner)


def _plan_branch(steps: list[BaseStep], name: str, parent: str, labels: dict[str, Label]) -> Plan:
    key = join_address(parent, name)
    return Plan(key=key, name=name, kind="branch", children=_plan_steps(steps, key, labels))


def _default_name(step: BaseStep) -> str:
    return step.workflow.title if isinstance(step, Include) else step.kind
