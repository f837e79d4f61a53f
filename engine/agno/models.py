"""Reads a model as Agno gives it: "provider:id", or one of its model objects. Agno itself is never imported."""

import dataclasses
from typing import Any

from flowdeck.engine.api.peers import UnsupportedArgumentError, key_variable, refuse, take
from flowdeck.engine.flow.agents import LLM

# Where LiteLLM's name for a provider is not Agno's.
_PROVIDERS = {
    "aws": "bedrock",
    "cohere": "cohere_chat",
    "fireworks": "fireworks_ai",
    "google": "gemini",
    "llama_cpp": "llamafile",
    "lmstudio": "lm_studio",
    "nvidia": "nvidia_nim",
    "ollama": "ollama_chat",
    "openai-chat": "openai",
    "openai-responses": "openai",
    "together": "together_ai",
    "vertexai": "vertex_ai",
    "vllm": "hosted_vllm",
}
_RENAMED = {
    "api_base": "base_url",
    "azure_endpoint": "base_url",
    "host": "base_url",
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "max_retries": "retries",
}
_SETTINGS = ("base_url", "max_tokens", "retries", "temperature", "timeout", "top_p")
_OPTIONS = ("extra_body", "frequency_penalty", "presence_penalty", "reasoning_effort", "seed", "stop", "top_k", "user")
# Agno fills these in itself.
_INTERNAL = ("id", "name", "provider", "model_type", "client", "async_client")


def read_model(model: Any) -> Any:
    if model is None or isinstance(model, LLM | dict):
        return model
    if isinstance(model, str):
        provider, colon, name = model.partition(":")
        return _full_name(provider, name) if colon and "/" not in provider else model
    modules = [kind.__module__.split(".") for kind in type(model).__mro__]
    providers = [parts[2] for parts in modules if parts[:2] == ["agno", "models"] and len(parts) > 2]
    if not providers or not dataclasses.is_dataclass(model):
        raise UnsupportedArgumentError(f'model={type(model).__name__}(...) is not supported. Write "provider:id".')
    owner = type(model).__name__
    given = {_RENAMED.get(name, name): value for name, value in _changed_fields(model).items()}
    settings = take(given, _SETTINGS)
    if "base_url" in settings:
        settings["base_url"] = str(settings["base_url"])
    if key := given.pop("api_key", None):
        settings["api_key_env"] = key_variable(owner, key)
    options = take(given, _OPTIONS) | (given.pop("request_params", None) or {})
    advice = dict.fromkeys(given, "Write model=flowdeck.engine.LLM(model=..., options={...}).")
    refuse(owner, given, advice, _INTERNAL)
    return LLM(model=_full_name(providers[0], vars(model)["id"]), options=options, **settings)


def _full_name(provider: str, name: str) -> str:
    provider = provider.strip().lower()
    return name if provider == "litellm" else f"{_PROVIDERS.get(provider, provider)}/{name.strip()}"


def _changed_fields(model: Any) -> dict[str, Any]:
    changed = {}
    for field in dataclasses.fields(model):
        default = field.default_factory() if callable(field.default_factory) else field.default
        if not field.name.startswith("_") and getattr(model, field.name) != default:
            changed[field.name] = getattr(model, field.name)
    return changed
