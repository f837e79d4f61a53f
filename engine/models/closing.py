"""Warns of a flow's models that their providers have closed, or will close."""

from collections.abc import Iterator, Mapping

from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.plan import agents_of, walk
from flowdeck.engine.flow.problems import Position, Problem, problem_at
from flowdeck.engine.models.catalog import model_info
from flowdeck.engine.models.choice import with_fallbacks
from flowdeck.engine.models.endpoints import locate


def closing_notice(llm: LLM, environment: Mapping[str, str]) -> str | None:
    """Says when the provider closes this model, or closed it, and what to name in its place."""
    endpoint = locate(llm, environment)
    info = model_info(endpoint.provider, endpoint.name)
    if not info or not info.closes_on:
        return None
    when = f"closed on {info.closes_on}" if info.is_closed else f"closes on {info.closes_on}"
    remedy = f"Its successor is {info.successor}." if info.successor else "Name another model."
    return f"The model {llm.model} {when}. {remedy}"


def closing_models(flow: AgentFlow, environment: Mapping[str, str]) -> list[Problem]:
    """Gives one warning for each such model, at the first place that names it."""
    problems: dict[str, Problem] = {}
    for first, at in _named_in(flow, environment):
        for llm in with_fallbacks(first):
            if llm.model and (notice := closing_notice(llm, environment)):
                problems.setdefault(notice, problem_at(at.onto(llm.model), notice, "warning"))
    return list(problems.values())


def _named_in(flow: AgentFlow, environment: Mapping[str, str]) -> Iterator[tuple[LLM, Position]]:
    uses_default = False
    for step, owner in walk(flow):
        named = [(owner.model, owner.place.of("model")), (owner.manager_llm, owner.place.of("manager_llm"))]
        for agent, from_teams in agents_of(step):
            named += [(agent.llm, agent.place.of("llm")), (from_teams, step.place.of())]
            uses_default |= not any(llm and llm.model for llm in (agent.llm, from_teams, owner.model, flow.model))
        for llm, at in named:
            if llm:
                yield llm, llm.place.of() if llm.place.positions else at
    if uses_default:
        yield LLM(model=environment.get("FLOWDECK_MODEL")), flow.place.of()
