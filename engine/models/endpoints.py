"""Where a model's requests go, and with which key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from flowdeck.engine.base.data import Data
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.models import catalog
from flowdeck.engine.models.providers import PROVIDERS, Provider, find_provider

# LiteLLM's `ollama` is the older interface, which cannot call tools.
_SAME_AS = {"ollama": "ollama_chat", "cohere": "cohere_chat"}
_NEWER_THAN_THE_TABLE = {
    "openai": re.compile(r"(ft:)?(gpt-|o\d)"),
    "anthropic": re.compile("claude-"),
    "gemini": re.compile("gemini-"),
}
_NAMES_THAT_REASON = re.compile(r"^(gpt-[5-9]|o\d)|claude-[a-z]+-[5-9]|gemini-[3-9]|deepseek-v[4-9]")
_VERTEX_VARIABLES = ("VERTEXAI_PROJECT", "VERTEXAI_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS")
_RESPONSES_PREFIX = "responses/"
_OLLAMA_PORT = 11434


@dataclass(frozen=True)
class Endpoint:
    # Empty if the model's name does not tell.
    provider: str
    name: str
    # Empty for a hosted provider's own address.
    base_url: str
    # The variable that holds the key, or that should.
    key_name: str
    key: str = field(repr=False)
    # The name was written as PROVIDER/responses/NAME.
    asks_for_responses: bool = False

    @property
    def about(self) -> Provider:
        return find_provider(self.provider) or Provider()

    @property
    def entry(self) -> dict[str, Data]:
        return catalog.entry_for(self.provider, self.name)

    @property
    def url(self) -> str:
        return self.base_url or self.about.default_url

    @property
    def is_own_server(self) -> bool:
        """An OpenAI-compatible server with a model of its own, as against OpenAI's models behind another address."""
        return self.about.self_hosted or (self.provider == "openai" and bool(self.base_url) and not self.entry)

    @property
    def is_claude(self) -> bool:
        return "claude" in self.name.lower()

    @property
    def is_gemini(self) -> bool:
        return "gemini" in self.name.lower()

    @property
    def reasons(self) -> bool:
        """Whether the model thinks before it answers. A model newer than the table is judged by its name."""
        if self.entry:
            return bool(self.entry.get("supports_reasoning"))
        return bool(_NAMES_THAT_REASON.search(self.name.rpartition("/")[2]))

    @property
    def place(self) -> str:
        """For messages: without any password or query that the address holds."""
        parts = urlsplit(self.base_url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}" if self.base_url else self.provider


def locate(llm: LLM, environment: Mapping[str, str]) -> Endpoint:
    provider, slash, name = (llm.model or "").strip().partition("/")
    if not slash:
        name, provider = provider, _provider_for(provider, llm, environment)
    provider = _SAME_AS.get(provider, provider)
    known = find_provider(provider)
    about = known or Provider()
    base_url = llm.base_url or address_of(about, environment)
    keys = about.keys if known else (f"{provider.upper()}_API_KEY",)
    key_name = llm.api_key_env or first_set(keys, environment) or next(iter(about.keys), "")
    asks_for_responses = about.protocol == "chat" and name.startswith(_RESPONSES_PREFIX)
    return Endpoint(
        provider,
        name.removeprefix(_RESPONSES_PREFIX) if asks_for_responses else name,
        base_url.strip().rstrip("/"),
        key_name,
        environment.get(key_name, "").strip(),
        asks_for_responses,
    )


def first_set(names: tuple[str, ...], environment: Mapping[str, str]) -> str:
    """Gives the first of these variables that holds something, or nothing."""
    return next((name for name in names if environment.get(name, "").strip()), "")


def address_of(provider: Provider, environment: Mapping[str, str]) -> str:
    """Gives the address that is set for a provider. A local server has a default; a hosted provider's is empty."""
    variable = first_set(provider.urls, environment)
    if variable == "OLLAMA_HOST":
        return _ollama_url(environment[variable].strip())
    if variable:
        return environment[variable]
    return provider.default_url if provider.self_hosted else ""


def _ollama_url(host: str) -> str:
    """OLLAMA_HOST is also where the server listens, so it may lack a scheme or a port, or name every interface."""
    if "://" not in host:
        host = f"http://{host}" if re.search(r":\d+(/|$)", host) else f"http://{host.rstrip('/')}:{_OLLAMA_PORT}"
    return re.sub(r"://(0\.0\.0\.0|\[::\]|(?=:))", "://127.0.0.1", host)


def _provider_for(name: str, llm: LLM, environment: Mapping[str, str]) -> str:
    listed = catalog.provider_of(name)
    # The table puts a bare `gemini-...` under Vertex AI, which takes no API key.
    has_only_a_key = first_set(PROVIDERS["gemini"].keys, environment) and not first_set(_VERTEX_VARIABLES, environment)
    if listed == "vertex_ai" and name.startswith("gemini") and has_only_a_key:
        return "gemini"
    if listed:
        return listed
    if llm.base_url or first_set(PROVIDERS["openai"].urls, environment):
        return "openai"
    return next((provider for provider, start in _NEWER_THAN_THE_TABLE.items() if start.match(name)), "")
