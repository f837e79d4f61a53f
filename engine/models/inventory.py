"""Lists the models that can be used here: those of each provider that has a key, and those of local servers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.models import catalog
from flowdeck.engine.models.api_keys import problem_with, providers_with_keys
from flowdeck.engine.models.choice import default_model
from flowdeck.engine.models.discovery import ServedModel, Server, find_servers
from flowdeck.engine.models.endpoints import locate
from flowdeck.engine.models.providers import PROVIDERS

_MOST_FEATURED = 5
_DATED = re.compile(r"\d{4}-?\d\d-?\d\d|-\d{4}$|preview|audio|realtime|search|tts|image")
_VERSION = re.compile(r"(\d+)(?:[.-](\d)(?!\d))?")


@dataclass(frozen=True)
class UsableModel:
    """None stands for unknown."""

    # As a flow writes it: PROVIDER/MODEL.
    model: str
    provider: str
    context_window: int | None = None
    # US dollars for a million tokens.
    input_price: float | None = None
    output_price: float | None = None
    calls_tools: bool | None = None
    # Whether short lists show it: a provider's default and newest models, and all of a server's.
    featured: bool = True


@dataclass(frozen=True)
class KeyedProvider:
    provider: str
    variable: str
    # Why its models cannot be used, although the key is there.
    problem: str = ""


@dataclass(frozen=True)
class Inventory:
    # The model of a flow that names none, or None if that one has no key.
    default: str | None
    providers: list[KeyedProvider]
    servers: list[Server]
    models: list[UsableModel]

    @property
    def best(self) -> str | None:
        """The model to offer first."""
        return next((model.model for model in self.models), self.default)


async def take_inventory(environment: Mapping[str, str]) -> Inventory:
    servers = await find_servers(environment)
    providers, models = [], []
    for provider, variable in providers_with_keys(environment).items():
        problem = problem_of(f"{provider}/any", environment)
        providers.append(KeyedProvider(provider, variable, problem or ""))
        # At an address of the person's own, the server has the last word. A proxy may answer and list nothing.
        own = next((server for server in servers if server.provider == provider), None)
        if not problem and (own is None or (own.answers and not own.models)):
            models += _hosted_models(provider)
    for server in servers:
        served = (_served_model(server, model) for model in server.models)
        models += [model for model in served if not problem_of(model.model, environment)]
    default = default_model(environment)
    if problem_of(default, environment):
        return Inventory(None, providers, servers, models)
    endpoint = locate(LLM(model=default), environment)
    is_served = any(server.address == endpoint.place for server in servers)
    if not is_served and all(model.model != default for model in models):
        models.append(_hosted_model(endpoint.provider, endpoint.name, featured=True))
    return Inventory(default, providers, servers, sorted(models, key=lambda model: model.model != default))


def problem_of(model: str, environment: Mapping[str, str]) -> str | None:
    """Says why a model cannot be used, as far as that can be told with no request."""
    llm = LLM(model=model)
    return problem_with(llm, locate(llm, environment), environment)


def _hosted_models(provider: str) -> list[UsableModel]:
    default = PROVIDERS[provider].default_model
    names = [info.model.partition("/")[2] for info in catalog.models_of(provider) if not info.is_closed]
    family = default.partition("-")[0]
    ranked = sorted(names, key=lambda name: (name.startswith(family), not _DATED.search(name), _version(name)))
    ordered = dict.fromkeys(filter(None, (default, *reversed(ranked))))
    return [_hosted_model(provider, name, featured=place < _MOST_FEATURED) for place, name in enumerate(ordered)]


def _version(name: str) -> tuple[int, int]:
    found = _VERSION.search(name)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def _hosted_model(provider: str, name: str, *, featured: bool) -> UsableModel:
    if (info := catalog.model_info(provider, name)) is None:
        return UsableModel(f"{provider}/{name}", provider, featured=featured)
    prices = info.input_price, info.output_price
    return UsableModel(info.model, provider, info.context_window, *prices, info.calls_tools, featured)


def _served_model(server: Server, served: ServedModel) -> UsableModel:
    if server.provider == "openai" and catalog.entry_for("openai", served.name):
        return _hosted_model("openai", served.name, featured=True)
    # No price, as in a run: a server on this machine may pass requests on to a model that costs money.
    name = f"{server.provider}/{served.name}"
    return UsableModel(name, server.provider, served.context_window, calls_tools=served.calls_tools)
