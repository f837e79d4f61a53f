"""Where a model's requests go, and with which key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from flowdeck.engine.base.data import Data
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.models import catalog


@dataclass(frozen=True)
class Provider:
    # Variables that may hold its key or its address, the usual one first.
    keys: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()
    # Variables that LiteLLM reads for itself, and that will do in place of a key.
    other_credentials: tuple[str, ...] = ()
    # A server that people run themselves: it speaks OpenAI's protocol and may need no key.
    self_hosted: bool = False
    default_url: str = ""


def _hosted(*keys: str) -> Provider:
    return Provider(keys, (keys[0].replace("_API_KEY", "_API_BASE"),))


def _self_hosted(prefix: str, default_url: str = "") -> Provider:
    return Provider((f"{prefix}_API_KEY",), (f"{prefix}_API_BASE",), self_hosted=True, default_url=default_url)


# The common providers, so that a run can be checked without importing LiteLLM. Any other is left to LiteLLM.
PROVIDERS = {
    "openai": Provider(("OPENAI_API_KEY",), ("OPENAI_BASE_URL", "OPENAI_API_BASE")),
    "anthropic": Provider(
        ("ANTHROPIC_API_KEY",), ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL"), ("ANTHROPIC_AUTH_TOKEN",)
    ),
    "azure": Provider(
        ("AZURE_API_KEY", "AZURE_OPENAI_API_KEY"), ("AZURE_API_BASE",), ("AZURE_AD_TOKEN", "AZURE_CLIENT_ID")
    ),
    "cerebras": _hosted("CEREBRAS_API_KEY"),
    "cohere_chat": _hosted("COHERE_API_KEY", "CO_API_KEY"),
    "deepinfra": _hosted("DEEPINFRA_API_KEY"),
    "deepseek": _hosted("DEEPSEEK_API_KEY"),
    "fireworks_ai": _hosted("FIREWORKS_API_KEY", "FIREWORKS_AI_API_KEY", "FIREWORKSAI_API_KEY"),
    "gemini": _hosted("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "groq": _hosted("GROQ_API_KEY"),
    "huggingface": Provider(("HF_TOKEN", "HUGGINGFACE_API_KEY")),
    "mistral": _hosted("MISTRAL_API_KEY"),
    "openrouter": _hosted("OPENROUTER_API_KEY", "OR_API_KEY"),
    "perplexity": _hosted("PERPLEXITY_API_KEY", "PERPLEXITYAI_API_KEY"),
    "together_ai": _hosted("TOGETHER_AI_API_KEY", "TOGETHER_API_KEY", "TOGETHERAI_API_KEY"),
    "xai": _hosted("XAI_API_KEY"),
    "ollama_chat": _self_hosted("OLLAMA", "http://localhost:11434"),
    "lm_studio": _self_hosted("LM_STUDIO", "http://localhost:1234/v1"),
    "llamafile": _self_hosted("LLAMAFILE", "http://127.0.0.1:8080/v1"),
    "hosted_vllm": _self_hosted("HOSTED_VLLM"),
    # These find credentials in files, sign-ins or the machine's own role, so no variable is required.
    **dict.fromkeys(("bedrock", "sagemaker", "vertex_ai", "github_copilot", "chatgpt"), Provider()),
}
# LiteLLM's `ollama` is the older interface, which cannot call tools.
_SAME_AS = {"ollama": "ollama_chat", "cohere": "cohere_chat"}
_NEWER_THAN_THE_TABLE = {"openai": re.compile(r"(ft:)?(gpt-|o\d)"), "anthropic": re.compile("claude-")}


@dataclass(frozen=True)
class Endpoint:
    # Empty if the model's name does not tell.
    provider: str
    name: str
    # Empty for the provider's own address.
    base_url: str
    # The variable that holds the key, or that should.
    key_name: str
    key: str = field(repr=False)

    @property
    def about(self) -> Provider:
        return PROVIDERS.get(self.provider, Provider())

    @property
    def entry(self) -> dict[str, Data]:
        return catalog.entry_for(self.provider, self.name)

    @property
    def is_own_server(self) -> bool:
        """An OpenAI-compatible server with a model of its own, as against OpenAI's models behind another address."""
        return self.about.self_hosted or (self.provider == "openai" and bool(self.base_url) and not self.entry)

    @property
    def place(self) -> str:
        """For messages: without any password or query that the address holds."""
        parts = urlsplit(self.base_url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}" if self.base_url else self.provider


def locate(llm: LLM, environment: Mapping[str, str]) -> Endpoint:
    def first_set(names: tuple[str, ...]) -> str:
        return next((name for name in names if environment.get(name, "").strip()), "")

    provider, slash, name = (llm.model or "").strip().partition("/")
    if not slash:
        name = provider
        provider = _provider_for(name, llm, has_openai_url=bool(first_set(PROVIDERS["openai"].urls)))
    provider = _SAME_AS.get(provider, provider)
    about = PROVIDERS.get(provider, Provider())
    base_url = llm.base_url or environment.get(first_set(about.urls)) or about.default_url
    keys = about.keys if provider in PROVIDERS else (f"{provider.upper()}_API_KEY",)
    key_name = llm.api_key_env or first_set(keys) or next(iter(about.keys), "")
    return Endpoint(provider, name, base_url.strip().rstrip("/"), key_name, environment.get(key_name, "").strip())


def _provider_for(name: str, llm: LLM, *, has_openai_url: bool) -> str:
    if listed := catalog.provider_of(name):
        return listed
    if llm.base_url or has_openai_url:
        return "openai"
    return next((provider for provider, start in _NEWER_THAN_THE_TABLE.items() if start.match(name)), "")
