"""What a front end needs to fill in a `Launch`. It imports pydantic and the model tables."""

from pathlib import Path

from flowdeck.engine.base.environment import environment_in
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.focus import focused
from flowdeck.engine.flow.llm_placeholders import placeholders_in
from flowdeck.engine.journal.events import Options
from flowdeck.engine.models.api_keys import MissingKeyError as MissingKeyError, problem_with, required_keys
from flowdeck.engine.models.choice import default_model, llms_of, named_llms, with_fallbacks
from flowdeck.engine.models.endpoints import locate
from flowdeck.engine.runner.launch import Launch as Launch
from flowdeck.engine.testing.cases import rehearsal_script as rehearsal_script


def model_names(flow: AgentFlow, folder: Path) -> list[str]:
    """Names the models that the flow would call if it were started in `folder`."""
    return list(dict.fromkeys(str(llm.model) for llm in _llms(flow, folder)))


def agent_models(flow: AgentFlow, options: Options) -> dict[str, str]:
    """Gives each agent's model under a run's options, by a name that a fork takes."""
    if options.talk:
        flow = focused(flow, options.talk.step, options.talk.members)
    return {names[0]: str(llm.model) for names, llm in named_llms(flow, options)}


def require_models(flow: AgentFlow, folder: Path) -> None:
    """Raises MissingKeyError if one of them cannot be used. It may import LiteLLM, which takes seconds."""
    # One with a placeholder is checked at the launch, when its value is known.
    known = [llm for llm in _llms(flow, folder) if not any(placeholders_in(llm))]
    required_keys(known, environment_in(folder))


def missing_keys(flow: AgentFlow, folder: Path) -> list[str]:
    """Names the variable of each key that the flow's own models lack. It is quick, and never imports LiteLLM."""
    environment = environment_in(folder)
    known = (each for llm in _llms(flow, folder) if not any(placeholders_in(llm)) for each in with_fallbacks(llm))
    located = ((llm, locate(llm, environment)) for llm in known)
    names = (at.key_name for llm, at in located if not at.key and problem_with(llm, at, environment))
    return list(dict.fromkeys(filter(None, names)))


def _llms(flow: AgentFlow, folder: Path) -> list[LLM]:
    return list(llms_of(flow, Options(default_model=default_model(environment_in(folder)))))
