"""Which model an agent gets."""

from collections.abc import Iterator, Mapping

from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.flow.flow import AgentFlow, Include
from flowdeck.engine.flow.plan import agents_of, walk
from flowdeck.engine.journal.events import Options, RunCreated
from flowdeck.engine.models.endpoints import first_set
from flowdeck.engine.models.providers import PROVIDERS

# The default of the runs that were stored with none on record.
_FIRST_DEFAULT = "openai/gpt-4o-mini"
# Settings that belong to one model, and are dropped when `--model` replaces it.
_OF_ONE_MODEL = {"model", "base_url", "api_key_env", "prices", "fallbacks", "context_window"}
_NOT_PASSED_ON = _OF_ONE_MODEL | {"options", "place"}


def default_model(environment: Mapping[str, str], earlier: RunCreated | None = None) -> str:
    """Gives the model of a flow that names none. A rerun keeps that of the `earlier` run, so as not to pay again."""
    if named := environment.get("FLOWDECK_MODEL", "").strip():
        return named
    if earlier and (kept := earlier.options.default_model or _FIRST_DEFAULT) in earlier.models:
        return kept
    for name, provider in PROVIDERS.items():
        if provider.default_model and first_set(provider.keys + provider.other_credentials, environment):
            return f"{name}/{provider.default_model}"
    return f"openai/{PROVIDERS['openai'].default_model}"


def choose_llm(options: Options, *nearest_first: LLM | None) -> LLM:
    """The nearest that names a model, with the settings of any that are nearer still."""
    settings: dict[str, object] = {}
    for llm in filter(None, nearest_first):
        settings = {name: getattr(llm, name) for name in llm.model_fields_set if name != "place"} | settings
        settings["model"] = llm.model
        if llm.model:
            break
    if options.model:
        settings = {name: value for name, value in settings.items() if name not in _OF_ONE_MODEL}
    settings["model"] = options.model or settings.get("model") or options.default_model or _FIRST_DEFAULT
    return LLM.model_validate(settings)


def with_fallbacks(llm: LLM) -> list[LLM]:
    """The models to try, in order. A fallback keeps the settings that are not one model's, unless it has its own."""
    chain = [llm]
    for fallback in llm.fallbacks:
        kept = {name: getattr(llm, name) for name in llm.model_fields_set - fallback.model_fields_set - _NOT_PASSED_ON}
        chain += with_fallbacks(fallback.model_copy(update=kept | {"model": fallback.model or llm.model}))
    return chain


def llms_of(flow: AgentFlow, options: Options) -> Iterator[LLM]:
    """Every model that the flow may call, fallbacks aside."""
    inherited = {id(flow): flow.model}
    for step, owner in walk(flow):
        default = inherited[id(owner)]
        if isinstance(step, Include):
            inherited[id(step.workflow)] = step.workflow.model or default
        agents = list(agents_of(step))
        for agent, from_teams in agents:
            manager = owner.manager_llm if step.kind == "tasks" and agent.id == "manager" else None
            if not agent.acp:
                yield choose_llm(options, agent.llm, from_teams, manager, default)
        if agents and owner.process == "hierarchical":
            yield choose_llm(options, owner.manager_llm, default)
