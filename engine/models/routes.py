"""Chooses the way to a model: a protocol that Flowdeck speaks itself, or LiteLLM."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.protocols import chat, messages, ollama, responses
from flowdeck.engine.models.protocols.base import WireProtocol

PROTOCOLS: dict[str, WireProtocol] = {"chat": chat, "responses": responses, "messages": messages, "ollama": ollama}
LITELLM = "litellm"
# Options that shape the HTTP request, and LiteLLM's switch for what Flowdeck always does.
REQUEST_OPTIONS = frozenset({"extra_body", "extra_headers", "drop_params"})
# A protocol that lacks one of these goes without it. Any other option may mean something to LiteLLM.
_KNOWN_OPTIONS = chat.SETTINGS | ollama.OWN_SETTINGS | REQUEST_OPTIONS
_LITELLM_VARIABLES = ("SSL_VERIFY", "SSL_CERTIFICATE", "SSL_SECURITY_LEVEL", "SSL_ECDH_CURVE")


def choose_route(llm: LLM, endpoint: Endpoint, environment: Mapping[str, str]) -> str:
    """Gives the name of a protocol, or LITELLM."""
    protocol = _protocol_of(endpoint)
    if not protocol or not llm.options.keys() <= _KNOWN_OPTIONS | PROTOCOLS[protocol].SETTINGS:
        return LITELLM
    is_forced = environment.get("FLOWDECK_TRANSPORT", "").strip().lower() == LITELLM
    has_own_tls = any(map(environment.get, _LITELLM_VARIABLES))
    signs_in = (endpoint.provider == "azure" and not endpoint.key) or "@" in urlsplit(endpoint.base_url).netloc
    return LITELLM if is_forced or has_own_tls or signs_in else protocol


def _protocol_of(endpoint: Endpoint) -> str:
    mode = endpoint.entry.get("mode", "chat")
    is_openais = endpoint.provider in ("openai", "azure")
    if endpoint.asks_for_responses or (mode == "responses" and (is_openais or endpoint.provider == "xai")):
        return "responses"
    if mode != "chat" and not endpoint.about.self_hosted:
        return ""
    # Only Responses keeps reasoning between turns. Many gateways lack it, so one is first asked the older way.
    is_at_openai = endpoint.provider == "openai" and urlsplit(endpoint.url).netloc.endswith("api.openai.com")
    if (is_at_openai or (endpoint.provider == "azure" and endpoint.entry)) and endpoint.reasons:
        return "responses"
    return endpoint.about.protocol
