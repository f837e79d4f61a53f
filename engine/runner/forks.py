"""Settles the models of a fork: a rerun in which some agents, or all, get another model."""

from collections.abc import Collection, Mapping

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import nearest
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.focus import focused
from flowdeck.engine.flow.plan import roles_of, walk
from flowdeck.engine.journal.events import EVERY_AGENT, Options
from flowdeck.engine.models.choice import named_llms

_MOST_LISTED = 20


def forked_models(flow: AgentFlow, earlier: Options, chosen: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Adds to the earlier run's choice of models. Also gives a warning for each of its agents that has gone."""
    if not (chosen or earlier.models):
        return {}, []
    chosen = {name.strip(): model.strip() for name, model in chosen.items()}
    if earlier.talk:
        flow = focused(flow, earlier.talk.step, earlier.talk.members)
    require_agents(flow, chosen)
    agents = [{*names, EVERY_AGENT} for names, _ in named_llms(flow, Options())]
    # An earlier choice would win over a new one that is wider, so it goes where it has no agent left.
    untouched = {name for names in agents if names.isdisjoint(chosen) for name in names}
    kept = {name: model for name, model in earlier.models.items() if name in untouched}
    gone = earlier.models.keys() - {EVERY_AGENT}.union(*agents) if not (earlier.talk or EVERY_AGENT in chosen) else ()
    warnings = [
        f"The earlier run had {name!r} on {earlier.models[name]}, and the flow no longer has that agent. "
        "If it has a new name, give that one: --model NAME=MODEL"
        for name in sorted(gone)
    ]
    return kept | chosen, warnings


def require_agents(flow: AgentFlow, models: Mapping[str, str]) -> None:
    """Raises UsageError unless each entry gives a model to some agent of the flow."""
    if not models:
        return
    known = dict.fromkeys(name for names, _ in named_llms(flow, Options()) for name in names)
    for name, model in models.items():
        if not model:
            raise UsageError(f"No model is named for {name or 'the run'}. Give one, such as openai/gpt-4o-mini.")
        if not known or (name != EVERY_AGENT and name not in known):
            raise UsageError(_why_unknown(flow, name, known))


def _why_unknown(flow: AgentFlow, name: str, known: Collection[str]) -> str:
    steps = [(step, list(roles_of(step))) for step, _ in walk(flow)]
    if any(name in role.names for _, roles in steps for role in roles):
        return f"{name!r} is an outside agent, which runs its own model. Set the model in that agent."
    if not known:
        return f"The flow {flow.title} calls no model, so there is none to replace."
    unknown = f"The flow {flow.title} has no agent or team {name!r}."
    if at_step := [role.names[0] for step, roles in steps if step.output_name == name for role in roles]:
        return f"{unknown} That is a step, in which these work: {_listed(dict.fromkeys(at_step))}."
    folded = {each.casefold(): each for each in known}
    close = nearest(name.casefold(), folded)
    return f"{unknown} Did you mean {folded[close]!r}?" if close else f"{unknown} It has: {_listed(known)}."


def _listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(list(names)[:_MOST_LISTED]) + more
