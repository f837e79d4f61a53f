"""Settles which model and which history an agent has at one step."""

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.agents import LLM, Agent
from flowdeck.engine.flow.focus import outer_names
from flowdeck.engine.flow.llm_placeholders import fill_llm
from flowdeck.engine.flow.plan import agents_of, names_of, walk
from flowdeck.engine.models.choice import choose_llm


def llm_for(frame: Frame, agent: Agent, inherited: LLM | None, names: tuple[str, ...]) -> LLM:
    names = (*(names or names_of(agent, frame.plan.name.partition("~")[0])), *outer_names(frame.flow))
    try:
        return fill_llm(choose_llm(frame.run.options, names, agent.llm, inherited, frame.flow.model), frame.value)
    except UsageError as error:
        raise frame.fail(str(error)) from error


def history_key(frame: Frame, agent: Agent) -> str:
    """Names an agent's conversation. One with no id goes by its first place in the flow, which any process can tell."""
    if agent.id:
        return agent.id
    agents = (each for step, _ in walk(frame.run.flow) for each, _ in agents_of(step))
    return next((f"#{place}" for place, each in enumerate(agents) if each is agent), f"#{frame.plan.key}")
