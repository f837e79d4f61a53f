"""Learns from a refused request how to ask again. A refusal costs nothing, and what helped is kept for the run."""

import re
from dataclasses import dataclass, replace

from flowdeck.engine.models.attachments import refuses_images
from flowdeck.engine.models.faults import TransportError, is_overflow, is_slip
from flowdeck.engine.models.protocols import ollama
from flowdeck.engine.models.protocols.base import Call, state_of
from flowdeck.engine.models.routes import LITELLM

SCHEMA = "response_format"
_WANTS_RESPONSES = re.compile(r"(use|only supported in|only available in) (the )?/?(v1/responses|responses api)", re.I)
_NAMES_THE_SCHEMA = re.compile(
    r"response.?(format|schema)|json.?schema|grammar|(text|output_config)\.format|output_(config|format)", re.I
)
_NAMES_THE_REASONING = re.compile(
    r"signature|thinking.? block|encrypted.content|reasoning_(content|details)|\.reasoning\b|rs_\w+", re.I
)
_NOT_TAKEN = re.compile(
    r"unsupported|not support|n't support|deprecated|unknown|unrecogni[sz]ed|unexpected|not (permitted|allowed)"
    r"|cannot (both|be)|may (only|not)|only .{0,30}(supported|allowed)|extra.forbidden|not (compatible|available)",
    re.I,
)
# What a refusal may call a setting, besides its name.
_ALSO_CALLED = {
    "stream_options": "include_usage",
    "reasoning_effort": r"reasoning.?effort|effort|thinking",
    "include": "encrypted.content",
    "stop": "stop_sequences",
    "cache_control_injection_points": "cache_control|prompt caching",
}
# A limit on tokens guards the user's money, so it is never dropped.
_NEVER_DROPPED = ("max_tokens", "max_completion_tokens", "num_ctx")
_ADDED_BY_FLOWDECK = ("stream_options", "include", "cache_control", "cache_control_injection_points")


@dataclass(frozen=True)
class Corrections:
    # A protocol to use in place of the chosen one.
    protocol: str = ""
    left_out: frozenset[str] = frozenset()
    # The server wants `max_completion_tokens` in place of `max_tokens`.
    renames_limit: bool = False
    # The least context to ask Ollama for.
    context_size: int = 0
    without_images: bool = False
    # For this call alone.
    without_reasoning: bool = False


def correct(known: Corrections, error: TransportError, call: Call, route: str) -> Corrections:
    """Gives `known` itself when there is nothing else to try."""
    if refuses_images(error, call.messages):
        return replace(known, without_images=True)
    if not known.protocol and (protocol := _other_protocol(error, call, route)):
        return replace(known, protocol=protocol)
    if error.status not in (400, 422) or is_slip(error):
        return known
    said = error.said
    if is_overflow(error):
        # Some text, such as a table of numbers, has a token for each byte.
        most = ollama.context_size(call, bytes_per_token=1) if route == "ollama" else 0
        return replace(known, context_size=most) if most > call.settings.get("num_ctx", 0) else known
    if "max_tokens" in call.settings and "max_completion_tokens" in said and route in ("chat", LITELLM):
        return replace(known, renames_limit=True)
    if _NAMES_THE_REASONING.search(said) and any(map(state_of, call.messages)):
        return replace(known, without_reasoning=True)
    if name := _refused_setting(said, call):
        return replace(known, left_out=known.left_out | {name})
    if call.schema and _NAMES_THE_SCHEMA.search(said):
        return replace(known, left_out=known.left_out | {SCHEMA})
    return known


def _other_protocol(error: TransportError, call: Call, route: str) -> str:
    endpoint = call.endpoint
    if route in ("chat", LITELLM) and error.status in (400, 404) and _WANTS_RESPONSES.search(error.said):
        return "responses"
    lacks_the_path = error.status in (404, 405) and not re.search("model|deployment", error.said, re.I)
    if not lacks_the_path or not endpoint.base_url:
        return ""
    if route == "ollama" or (route == "responses" and not endpoint.asks_for_responses):
        return "chat"
    return "responses" if route == "chat" and "/v1/responses" in endpoint.entry.get("supported_endpoints", ()) else ""


def _refused_setting(said: str, call: Call) -> str | None:
    """Gives the setting that is named first, if the refusal is of the setting and not of its value."""
    places = {}
    for name in call.settings:
        found = re.search(rf"\b({re.escape(name)}|{_ALSO_CALLED.get(name, re.escape(name))})\b", said, re.I)
        if found and name not in _NEVER_DROPPED and (name in _ADDED_BY_FLOWDECK or _NOT_TAKEN.search(said)):
            places[name] = found.start()
    return min(places, key=places.__getitem__, default=None)
