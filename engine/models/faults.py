"""Tells what kind of fault a failed call is, and words its cause and remedy. Every route comes through here."""

import math
import re
import time
from collections.abc import Iterable, Mapping

from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.base.keys import KEY_MASK
from flowdeck.engine.base.schemas import json_in
from flowdeck.engine.journal.messages import Message
from flowdeck.engine.models.base import Fault, ModelError
from flowdeck.engine.models.catalog import model_info
from flowdeck.engine.models.endpoints import Endpoint

_LONGEST_WAIT_SECONDS = 300
_LONGEST_QUOTE = 400
_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|maximum number of tokens allowed"
    r"|input tokens exceed|reduce the length of the messages",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit balance is too low|specified API usage limits|spend_limit_reached", re.IGNORECASE
)
_DAILY_LIMIT = re.compile(r"quotaId\W+\w*PerDay")
_OVER_THE_RATE = re.compile(r"Request too large for .*(TPM|tokens per min)", re.IGNORECASE)
_FILTERED = re.compile(r"content.(filter|management policy)|ResponsibleAIPolicy|requires moderation|was flagged", re.I)
_SLIP = re.compile(r"tool_use_failed|json_validate_failed|output_parse_failed|error parsing tool call")
_NO_SUCH_MODEL = re.compile(
    r"model_(not_found|decommissioned)|not_found_error|DeploymentNotFound|No endpoints found"
    r"|model.{0,100}(not found|does not exist|no longer|decommissioned|deprecated|retired)",
    re.IGNORECASE,
)
_WAIT_IN_BODY = re.compile(r"(?:retryDelay\W+|(?:try again|retry) (?:in|after) )((?:[\d.]+ ?[a-z]+ ?)+)", re.I)
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|[smh])", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}
# What an error inside a stream would have had as its status.
_STATUSES = {
    "rate_limit_exceeded": 429,
    "rate_limit_error": 429,
    "too_many_requests": 429,
    "overloaded_error": 529,
    "server_is_overloaded": 503,
    "authentication_error": 401,
    "invalid_request_error": 400,
    "invalid_prompt": 400,
}
_BAD_KEY = re.compile(r"API key not valid|API_KEY_INVALID|incorrect API key", re.IGNORECASE)
_WORD = re.compile(r"[\w*•…+=-]+(?:\.+[\w*•…+=-]+)*")
_BLANKED = re.compile(r"[*•…]+|\.{2,}")


class TransportError(Exception):
    """What a transport saw, in the other side's words. It may quote a key, so only `explain` reads it."""

    def __init__(self, said: Data, status: int | None = None, headers: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self.said = as_text(said)
        # None where the fault lay in the connection or in the stream.
        self.status = status
        self.headers = {name.lower(): value for name, value in (headers or {}).items()}

    @classmethod
    def in_stream(cls, error: Data) -> "TransportError":
        """Makes one from an error that came under HTTP 200."""
        given = [error.get(name) for name in ("status_code", "code", "type")] if isinstance(error, dict) else []
        statuses = (each if isinstance(each, int) else _STATUSES.get(as_text(each), 0) for each in given)
        return cls(error, next((status for status in statuses if 400 <= status < 600), 500))


def is_overflow(error: TransportError) -> bool:
    return error.status == 413 or bool(_OVERFLOW.search(error.said))


def is_slip(error: TransportError) -> bool:
    return bool(_SLIP.search(error.said))


def rejected_json(error: TransportError) -> str:
    """Gives the reply that Groq quotes in an error when it does not fit its schema, or nothing."""
    if "json_validate_failed" not in error.said:
        return ""
    found: Data = next((value for value in json_in(error.said) if isinstance(value, dict)), {})
    inner = found.get("error", found)
    return as_text(inner.get("failed_generation")).strip() if isinstance(inner, dict) else ""


def explain(
    error: TransportError, endpoint: Endpoint, messages: list[Message], keys: Iterable[str], *, began: bool
) -> ModelError:
    """`began`: whether any of the reply had come."""
    wait = _retry_after(error.headers) or _wait_in_body(error.said)
    fault, cause, remedy = _classify(error, endpoint, wait, began)
    if fault == "context":
        cause += _sizes(messages, endpoint)
    quote = shorten(hide_keys(_message_in(error.said)[: _LONGEST_QUOTE * 10], keys), _LONGEST_QUOTE).rstrip(".")
    seen = ": ".join(filter(None, (f"HTTP {error.status}" if error.status else "", quote)))
    message = ". ".join(filter(None, (f"{cause} ({seen})" if seen else cause, remedy)))
    return ModelError(fault, message, retry_after=wait if wait and wait <= _LONGEST_WAIT_SECONDS else None)


def _classify(error: TransportError, endpoint: Endpoint, wait: float | None, began: bool) -> tuple[Fault, str, str]:
    status, said, place = error.status, error.said, endpoint.place
    if is_slip(error):
        return "slip", "the model wrote something that its provider could not read", ""
    if limit := _limit_reached(error, wait):
        return limit
    if status in (400, 403) and _FILTERED.search(said):
        return "request", "the provider's content filter stopped the request", "Reword the prompt"
    if status in (401, 403) or _BAD_KEY.search(said):
        return "key", *_key_trouble(endpoint, status)
    if is_overflow(error):
        return "context", "the request does not fit the model's context window", "Send less, or name a larger model"
    # LiteLLM gives Anthropic's 529 as a 500.
    if status in (502, 503, 504, 529) or (status == 500 and "overloaded" in said.lower()):
        return "overloaded", f"the server at {place} is overloaded or down", ""
    if status is None or began:
        return _broken_line(said, endpoint, began)
    if status >= 500 or status in (408, 409):
        return "unavailable", f"the server at {place} failed", ""
    if status in (400, 404, 410) and (gone := _gone(error, endpoint)):
        return "gone", *gone
    if status in (200, 404, 405) or status < 400:
        address = ", and that the base URL is whole: most end in /v1" if endpoint.base_url else ""
        return "request", f"{place} has no such model or path", f"Check the model's name{address}"
    return "request", "the request was refused", "Check the model's name and its settings under `llm`"


def _limit_reached(error: TransportError, wait: float | None) -> tuple[Fault, str, str] | None:
    if error.status == 402 or _NO_CREDIT.search(error.said):
        return "quota", "the account has no credit left", "Check its billing and spend limit, or name another model"
    if _OVER_THE_RATE.search(error.said):
        remedy = "Send less, lower `max_tokens`, or have the provider raise the limit"
        return "quota", "this one request is over the account's limit on tokens a minute", remedy
    if error.status != 429:
        return None
    if wait and wait > _LONGEST_WAIT_SECONDS:
        return "quota", f"the provider's rate limit holds for {math.ceil(wait / 60)} more minutes", "Resume after that"
    if _DAILY_LIMIT.search(error.said):
        return "quota", "the provider's limit for the day was reached", "Resume tomorrow, or name another model"
    return "rate_limit", "the provider's rate limit was reached", "`requests_per_minute` can keep a flow under it"


def _gone(error: TransportError, endpoint: Endpoint) -> tuple[str, str] | None:
    is_named = bool(_NO_SUCH_MODEL.search(error.said))
    if error.status == 400 and "decommissioned" not in error.said:
        return None
    info = model_info(endpoint.provider, endpoint.name)
    if info and info.is_closed:
        return f"the model closed on {info.closes_on}", f"Name {info.successor or 'another model'} in its place"
    if is_named and endpoint.provider == "ollama_chat":
        return f"Ollama at {endpoint.place} does not have this model", f"Run: ollama pull {endpoint.name}"
    return (f"{endpoint.place} has no such model", "Check the model's name") if is_named else None


def _broken_line(said: str, endpoint: Endpoint, began: bool) -> tuple[Fault, str, str]:
    if "CERTIFICATE_VERIFY_FAILED" in said:
        remedy = "If it is your own authority's, name that authority's file in SSL_CERT_FILE"
        return "request", f"the certificate of {endpoint.place} is not trusted", remedy
    if began:
        return "cut", "the stream was cut off before the reply was finished", ""
    remedy = "Check the address, and that the server is running" if endpoint.base_url else "Check the network"
    return "unavailable", f"there was no answer from {endpoint.place}", remedy


def _key_trouble(endpoint: Endpoint, status: int | None) -> tuple[str, str]:
    if not endpoint.key_name:
        return "the credentials were refused", f"Check the key or the sign-in for {endpoint.provider}"
    if not endpoint.key:
        return f"{endpoint.place} wants a key", f"Set {endpoint.key_name}"
    access = ", and that it may use this model" if status == 403 else ""
    return "the key was refused", f"Check the API key in {endpoint.key_name}{access}"


def _sizes(messages: list[Message], endpoint: Endpoint) -> str:
    sizes = [(len(message.text), message.role) for message in messages]
    size, role = max(sizes)
    largest = {"system": "the instructions", "user": "the prompt", "tool": "a tool's result"}.get(role, "a reply")
    total = sum(size for size, _ in sizes)
    window = f" of {tokens:,} tokens" if (tokens := endpoint.entry.get("max_input_tokens")) else ""
    return f"{window}: it has {total:,} characters, of which {size:,} are {largest}"


def _message_in(said: str) -> str:
    """The part that is meant for people: the sentence inside an error's JSON, or the text of an error page."""
    if "Connect call failed" in said:
        return "connection refused or unreachable"
    if said.lstrip().startswith("<"):
        return re.sub(r"<[^<>]*>", " ", said)
    found: Data = next((value for value in json_in(said) if isinstance(value, dict)), {})
    while isinstance(found, dict):
        found = found.get("message") or found.get("error") or found.get("detail") or said
    return as_text(found)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    given = headers.get("retry-after", "")
    try:
        seconds = float(headers["retry-after-ms"]) / 1000 if "retry-after-ms" in headers else float(given)
    except ValueError:
        from email.utils import mktime_tz, parsedate_tz

        date = parsedate_tz(given)
        seconds = mktime_tz(date) - time.time() if date and date[0] < 9999 else 0
    return seconds if 0 < seconds < math.inf else None


def _wait_in_body(said: str) -> float | None:
    """Reads Gemini's `"retryDelay": "34s"`, and sentences such as "try again in 1m2.5s"."""
    waits = (
        sum(float(number) * _SECONDS[unit.lower()] for number, unit in _AMOUNT.findall(found))
        for found in _WAIT_IN_BODY.findall(said)
    )
    return max(waits, default=0) or None


def hide_keys(text: str, keys: Iterable[str]) -> str:
    """Providers quote a key whole, cut short, or with its middle blanked out."""
    # Shorter ones are stand-ins for local servers, such as "none".
    keys = [key for key in keys if len(key) >= 8]
    for key in keys:
        text = text.replace(key, KEY_MASK)
    return _WORD.sub(lambda word: KEY_MASK if any(_is_part_of(key, word[0]) for key in keys) else word[0], text)


def _is_part_of(key: str, word: str) -> bool:
    if any(word[start : start + 10] in key for start in range(len(word) - 9)):
        return True
    pieces = _BLANKED.split(word.rpartition("=")[2])
    # Beside a blank, any end of the key counts. Alone, one of letters only is more likely a word.
    ends = (piece for piece in pieces if len(piece) >= 4 and (len(pieces) > 1 or not piece.isalpha()))
    return any(key.startswith(end) or key.endswith(end) for end in ends)
