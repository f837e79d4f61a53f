"""Chooses the settings to send: the flow's, less those that the model does not take, and those that Flowdeck adds."""

import re

from flowdeck.engine.base.data import Data
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.models.base import ModelRequest
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.protocols import ollama
from flowdeck.engine.models.routes import LITELLM, PROTOCOLS, REQUEST_OPTIONS

_SAMPLING = {"temperature", "top_p", "top_k"}
_FOR_TOOLS = {"parallel_tool_calls", "tool_choice"}
_NOT_WHILE_REASONING = {"temperature", "top_p", "frequency_penalty", "presence_penalty", "logit_bias", "stop"}
_NEW_MODELS_WITH_FIXED_SAMPLING = re.compile(r"claude-[a-z]+-[5-9]|gemini-[4-9]")
# They report usage unasked, and Mistral refuses the request for it.
_COUNT_UNASKED = ("mistral", "groq", "perplexity")
_CLAUDES_LIMIT, _SMALL_LIMIT = 64_000, 4096


def written_settings(llm: LLM) -> dict[str, Data]:
    own = {"temperature": llm.temperature, "max_tokens": llm.max_tokens, "top_p": llm.top_p}
    settings = {name: value for name, value in llm.options.items() if name not in REQUEST_OPTIONS}
    return settings | {name: value for name, value in own.items() if value is not None}


def choose_settings(request: ModelRequest, endpoint: Endpoint, route: str) -> tuple[dict[str, Data], list[str]]:
    """Gives the settings to send, and the names of those that were dropped because the model does not take them."""
    settings = written_settings(request.llm)
    if not request.tools:
        settings = {name: value for name, value in settings.items() if name not in _FOR_TOOLS}
    # A model that must always call a tool could never answer.
    if _forces_a_call(settings) and any(message.role == "tool" for message in request.messages):
        del settings["tool_choice"]
    if route in ("messages", "ollama") and "max_completion_tokens" in settings:
        settings["max_tokens"] = settings.pop("max_completion_tokens")
    if route == "chat" and "max_tokens" in settings and _is_openais_reasoner(endpoint):
        settings["max_completion_tokens"] = settings.pop("max_tokens")
    refused = _not_taken(settings, endpoint)
    if route != LITELLM:
        refused |= settings.keys() - PROTOCOLS[route].SETTINGS
    kept = {name: value for name, value in settings.items() if name not in refused}
    return _added(request, endpoint, route) | kept, [name for name in settings if name in refused]


def _forces_a_call(settings: dict[str, Data]) -> bool:
    return settings.get("tool_choice", "auto") not in ("auto", "none", {"type": "auto"}, {"type": "none"})


def _is_openais_reasoner(endpoint: Endpoint) -> bool:
    return endpoint.provider in ("openai", "azure") and endpoint.reasons and not endpoint.is_own_server


def _not_taken(settings: dict[str, Data], endpoint: Endpoint) -> set[str]:
    """Names what is known to be refused. The rest is learned from the provider's answer."""
    entry, names = endpoint.entry, set[str]()
    is_new_and_fixed = not entry and _NEW_MODELS_WITH_FIXED_SAMPLING.search(endpoint.name)
    if entry.get("supports_sampling_params") is False or is_new_and_fixed:
        names |= _SAMPLING
    effort = settings.get("reasoning_effort", entry.get("default_reasoning_effort"))
    if _is_openais_reasoner(endpoint) and effort != "none":
        names |= _NOT_WHILE_REASONING
    if entry and not endpoint.reasons and endpoint.provider in ("openai", "anthropic"):
        names.add("reasoning_effort")
    if entry.get("supports_forced_tool_use") is False and _forces_a_call(settings):
        names.add("tool_choice")
    if endpoint.provider != "ollama_chat":
        names |= ollama.OWN_SETTINGS
    return names


def _added(request: ModelRequest, endpoint: Endpoint, route: str) -> dict[str, Data]:
    added: dict[str, Data] = {}
    if route == LITELLM or (route == "chat" and endpoint.provider not in _COUNT_UNASKED):
        added["stream_options"] = {"include_usage": True}
    if route == "responses" and (endpoint.reasons or not endpoint.entry):
        added["include"] = ["reasoning.encrypted_content"]
    # Messages requires a limit, and without one Bedrock stops Claude at 4,096 tokens.
    needs_a_limit = route == "messages" or (endpoint.provider == "bedrock" and endpoint.is_claude)
    if needs_a_limit and "max_completion_tokens" not in request.llm.options:
        guess = _CLAUDES_LIMIT if endpoint.is_claude and endpoint.reasons else _SMALL_LIMIT
        added["max_tokens"] = endpoint.entry.get("max_output_tokens") or guess
    # Other providers cache unasked. Claude charges more to write its cache, which pays only if there is a next turn.
    goes_on = request.tools or any(message.role == "assistant" for message in request.messages)
    if goes_on and endpoint.is_claude:
        if endpoint.provider == "anthropic" or (endpoint.provider == "openrouter" and route != LITELLM):
            added["cache_control"] = {"type": "ephemeral"}
        elif route == LITELLM and endpoint.entry.get("supports_prompt_caching"):
            added["cache_control_injection_points"] = [{"location": "message", "index": -1}]
    return added
