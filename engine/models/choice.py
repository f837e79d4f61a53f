"""Which model an agent gets."""

from collections.abc import Iterator, Mapping
from typing import Any

from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.flow.flow import AgentFlow, Include
from flowdeck.engine.flow.focus import outer_names
from flowdeck.engine.flow.plan import roles_of, walk
from flowdeck.engine.journal.events import EVERY_AGENT, Options, RunCreated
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


def choose_llm(options: Options, names: tuple[str, ...], *nearest_first: LLM | None) -> LLM:
    """The nearest that names a model, with the settings of any that are nearer still. `names` are the agent's."""
    settings: dict[str, Any] = {}
    for llm in filter(None, nearest_first):
        settings = {name: getattr(llm, name) for name in llm.model_fields_set if name != "place"} | settings
        settings["model"] = llm.model
        if llm.model:
            break
    if options.model:
        settings = {name: value for name, value in settings.items() if name not in _OF_ONE_MODEL}
    settings["model"] = options.model or settings.get("model") or options.default_model or _FIRST_DEFAULT
    forked = next((options.models[name] for name in (*names, EVERY_AGENT) if name in options.models), None)
    if forked and forked != settings["model"]:
        settings = _passed_on(settings, forked) | {"model": forked}
    return LLM.model_validate(settings)


def _passed_on(settings: dict[str, Any], model: str) -> dict[str, Any]:
    """Keeps what shapes a reply. Any other option may be a header, an address or a credential of the first server."""
    kept = {name: value for name, value in settings.items() if name not in _NOT_PASSED_ON and name != "vision"}
    if isinstance(written := settings.get("options"), dict):
        from flowdeck.engine.models.routes import PROTOCOLS, REQUEST_OPTIONS

        known = {name for protocol in PROTOCOLS.values() for name in protocol.SETTINGS}
        has_own_address = settings.get("base_url") or not written.keys() <= known | REQUEST_OPTIONS
        if not has_own_address and _names_one_provider(settings["model"], model):
            known |= REQUEST_OPTIONS
        kept["options"] = {name: value for name, value in written.items() if name in known}
    return kept


def _names_one_provider(first: str, second: str) -> bool:
    provider, slash, _ = first.partition("/")
    return bool(slash) and second.startswith(f"{provider}/")


def with_fallbacks(llm: LLM) -> list[LLM]:
    """The models to try, in order. A fallback keeps the settings that are not one model's, unless it has its own."""
    chain = [llm]
    for fallback in llm.fallbacks:
        kept = {name: getattr(llm, name) for name in llm.model_fields_set - fallback.model_fields_set - _NOT_PASSED_ON}
        chain += with_fallbacks(fallback.model_copy(update=kept | {"model": fallback.model or llm.model}))
    return chain


def llms_of(flow: AgentFlow, options: Options) -> Iterator[LLM]:
    """Every model that the flow may call, fallbacks aside."""
    return (llm for _, llm in named_llms(flow, options))


def named_llms(flow: AgentFlow, options: Options) -> Iterator[tuple[tuple[str, ...], LLM]]:
    """Yields the model of each agent at each of its places, with the names that a fork may call it by."""
    inherited = {id(flow): flow.model}
    for step, owner in walk(flow):
        default = inherited[id(owner)]
        if isinstance(step, Include):
            inherited[id(step.workflow)] = step.workflow.model or default
        roles = list(roles_of(step))
        for agent, from_teams, own_names in roles:
            manager = owner.manager_llm if step.kind == "tasks" and agent.id == "manager" else None
            if not agent.acp:
                names = (*own_names, *outer_names(flow))
                yield names, choose_llm(options, names, agent.llm, from_teams, manager, default)
        if roles and owner.process == "hierarchical":
            yield ("manager",), choose_llm(options, ("manager",), owner.manager_llm, default)
