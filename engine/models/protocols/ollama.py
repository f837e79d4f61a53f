"""Ollama's own protocol. Unlike its Chat Completions, it takes a context size and can be told not to cut a prompt."""

from collections.abc import Mapping

from msgspec import Struct, field, json

from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.journal.messages import Attachment, Message, Reasoning, ToolCall, ToolResult
from flowdeck.engine.models.attachments import tokens_of_images, with_tool_images_apart
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.faults import TransportError
from flowdeck.engine.models.prices import Tokens
from flowdeck.engine.models.protocols.base import Call, Reader, arguments_object, bearer, decode, url_with

NAME = "ollama"
# No other server takes these.
OWN_SETTINGS = frozenset({"num_ctx", "num_predict", "num_gpu", "num_thread", "num_batch", "keep_alive", "think"})
_SAMPLING = {"temperature", "top_p", "top_k", "min_p", "seed", "stop", "frequency_penalty", "presence_penalty"}
_OPTIONS = (OWN_SETTINGS | _SAMPLING | {"repeat_penalty", "repeat_last_n"}) - {"keep_alive", "think"}
SETTINGS = OWN_SETTINGS | _OPTIONS | {"max_tokens", "reasoning_effort"}
_SMALLEST_CONTEXT = 8192
_ROOM_FOR_A_REPLY = 4096


def context_size(call: Call, bytes_per_token: int = 3) -> int:
    """Gives a size that holds the request and its reply. Each new size reloads the model, so sizes double."""
    needed = len(json.encode([_messages(call.messages, {}), call.tools])) // bytes_per_token
    needed += tokens_of_images(call.messages)
    needed += call.settings.get("max_tokens") or _ROOM_FOR_A_REPLY
    return max(_SMALLEST_CONTEXT, 1 << (needed - 1).bit_length())


def address(endpoint: Endpoint, environment: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    return url_with(endpoint.url, "/api/chat", without=("/chat/completions", "/v1", "/api/chat")), bearer(endpoint.key)


def body(call: Call) -> dict[str, Data]:
    settings = call.settings
    options = {name: value for name, value in settings.items() if name in _OPTIONS}
    if "max_tokens" in settings:
        options["num_predict"] = settings["max_tokens"]
    if isinstance(options.get("stop"), str):
        options["stop"] = [options["stop"]]
    sent = {
        "model": call.endpoint.name,
        "messages": _messages(call.messages, call.files),
        "stream": True,
        "options": options,
    }
    # By default it drops what does not fit, and answers as if it had read it all.
    sent |= {"truncate": False, "shift": False}
    if effort := settings.get("reasoning_effort"):
        sent["think"] = effort if effort in ("low", "medium", "high") else effort != "none"
    sent |= {name: settings[name] for name in ("keep_alive", "think") if name in settings}
    if call.tools:
        sent["tools"] = [{"type": "function", "function": tool} for tool in call.tools]
    return sent | {"format": call.schema} if call.schema else sent


def _messages(messages: list[Message], files: Mapping[str, str]) -> list[dict[str, Data]]:
    names = {call.id: call.name for message in messages for call in message.parts_of(ToolCall)}
    return [_message(message, names, files) for message in with_tool_images_apart(messages)]


def _message(message: Message, tool_names: dict[str, str], files: Mapping[str, str]) -> dict[str, Data]:
    sent: dict[str, Data] = {"role": message.role, "content": message.text}
    for part in message.parts:
        if isinstance(part, Reasoning) and part.text:
            sent["thinking"] = part.text
        elif isinstance(part, ToolCall):
            function = {"name": part.name, "arguments": arguments_object(part.arguments)}
            sent.setdefault("tool_calls", []).append({"id": part.id, "function": function})
        elif isinstance(part, Attachment) and part.digest in files:
            sent.setdefault("images", []).append(files[part.digest])
        elif isinstance(part, ToolResult):
            sent |= {"tool_call_id": part.call_id, "tool_name": tool_names.get(part.call_id, "")}
    return sent


class _Function(Struct):
    name: str = ""
    arguments: Data = None


class _Call(Struct):
    function: _Function
    id: str = ""


class _Message(Struct, gc=False):
    content: str | None = None
    thinking: str | None = None
    tool_calls: list[_Call] | None = None


class _Line(Struct, gc=False):
    message: _Message = field(default_factory=_Message)
    done: bool = False
    done_reason: str = "stop"
    prompt_eval_count: int = 0
    eval_count: int = 0
    error: Data = None


_DECODER = json.Decoder(_Line)


class _Reader(Reader):
    def read(self, event: bytes | bytearray) -> None:
        line, reply = decode(event, _DECODER), self.reply
        if line.error:
            raise TransportError.in_stream(line.error)
        reply.add_reasoning(line.message.thinking or "")
        reply.add_text(line.message.content or "")
        for call in line.message.tool_calls or ():
            reply.add_arguments(reply.start_call(call.id, call.function.name), as_text(call.function.arguments))
        if line.done:
            reply.finish_reason = line.done_reason
        if line.prompt_eval_count or line.eval_count:
            reply.tokens = Tokens(line.prompt_eval_count, line.eval_count)

    def state(self) -> Data:
        return None


reader = _Reader
