"""Chat Completions, which most providers and local servers speak. LiteLLM is given the same request."""

import re
from collections.abc import Mapping

from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.journal.messages import PDF, Attachment, Message, Reasoning, Text, ToolCall, ToolResult
from flowdeck.engine.models.attachments import data_url, labelled, pdf_name, with_tool_images_apart
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.protocols.base import Call, state_of
from flowdeck.engine.models.protocols.chat_stream import ChatReader
from flowdeck.engine.models.protocols.openai_address import openai_address

NAME = "chat"
SETTINGS = frozenset(
    {"temperature", "top_p", "max_tokens", "max_completion_tokens", "seed", "stop", "user", "logit_bias"}
    | {"frequency_penalty", "presence_penalty", "tool_choice", "parallel_tool_calls", "reasoning_effort"}
    | {"service_tier", "verbosity", "prompt_cache_key", "cache_control", "stream_options"}
)
_MISTRAL_ID = re.compile(r"[A-Za-z0-9]{9}")

reader = ChatReader


def address(endpoint: Endpoint, environment: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    return openai_address(endpoint, "/chat/completions", environment)


def body(call: Call) -> dict[str, Data]:
    endpoint = call.endpoint
    sent = {"model": _name(endpoint), **common_body(call)}
    if endpoint.provider == "mistral" and "seed" in sent:
        sent["random_seed"] = sent.pop("seed")
    return sent


def common_body(call: Call) -> dict[str, Data]:
    """Writes all but the model's name."""
    messages = [_message(message, call) for message in with_tool_images_apart(call.messages)]
    sent = call.settings | {"messages": messages, "stream": True}
    if call.tools:
        sent["tools"] = [{"type": "function", "function": tool} for tool in call.tools]
    if call.schema and call.endpoint.provider == "deepseek":
        # It has no mode for a schema.
        sent["response_format"] = {"type": "json_object"}
    elif call.schema:
        # Not in strict mode, which would refuse most schemas that people write.
        sent["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": call.schema}}
    return sent


def _name(endpoint: Endpoint) -> str:
    name = endpoint.name
    if endpoint.provider != "fireworks_ai" or name.startswith("accounts/"):
        return name
    if name.startswith(("models/", "routers/")):
        return f"accounts/fireworks/{name}"
    is_router = name.endswith("-fast") or name.startswith(("firerouter", "auto"))
    return f"accounts/fireworks/{'routers' if is_router else 'models'}/{name}"


def _message(message: Message, call: Call) -> dict[str, Data]:
    if message.role == "assistant":
        return _assistant(message, call)
    sent = {"role": message.role, "content": _content(message, call)}
    for result in message.parts_of(ToolResult):
        sent["tool_call_id"] = _call_id(result.call_id, call.endpoint)
    return sent


def _content(message: Message, call: Call) -> Data:
    return [_part(part, call) for part in labelled(message)] if message.parts_of(Attachment) else message.text


def _part(part: Text | Attachment, call: Call) -> dict[str, Data]:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    if part.media_type == PDF:
        return {"type": "file", "file": {"filename": pdf_name(part), "file_data": data_url(part, call.files)}}
    return {"type": "image_url", "image_url": {"url": data_url(part, call.files)}}


def _assistant(message: Message, call: Call) -> dict[str, Data]:
    state = state_of(message) or {}
    sent: dict[str, Data] = {"role": "assistant", "content": message.text, **state.get("message", {})}
    if calls := message.parts_of(ToolCall):
        sent["content"] = message.text or None
        sent["tool_calls"] = [
            _tool_call(each, call.endpoint) | state.get("calls", {}).get(each.id, {}) for each in calls
        ]
    if chunks := state.get("content"):
        sent["content"] = [*chunks, {"type": "text", "text": message.text}] if message.text else chunks
    is_deepseek = call.endpoint.provider == "deepseek" or call.endpoint.name.startswith("deepseek-")
    if is_deepseek and call.tools and not state:
        # It refuses a turn without this field, even one that it did not write or think about.
        sent["reasoning_content"] = "".join(part.text for part in message.parts_of(Reasoning)) or " "
    return sent


def _tool_call(call: ToolCall, endpoint: Endpoint) -> dict[str, Data]:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": _call_id(call.id, endpoint), "type": "function", "function": function}


def _call_id(given: str, endpoint: Endpoint) -> str:
    """Mistral takes only ids like its own."""
    return digest(given)[:9] if endpoint.provider == "mistral" and not _MISTRAL_ID.fullmatch(given) else given
