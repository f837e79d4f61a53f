"""Anthropic's Messages. Thinking blocks go back as they came, in their places among the calls."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec
from msgspec import Struct, json

from flowdeck.engine.base.data import Data, as_text, digest
from flowdeck.engine.journal.messages import PDF, Attachment, Message, Text, ToolCall, ToolResult
from flowdeck.engine.models.assembler import Assembler, PartialCall, joined
from flowdeck.engine.models.attachments import labelled
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.faults import TransportError
from flowdeck.engine.models.prices import Tokens
from flowdeck.engine.models.protocols.base import Call, Reader, arguments_object, bearer, decode, state_of, url_with

NAME = "messages"
_AS_THEY_ARE = {"max_tokens", "temperature", "top_p", "top_k", "thinking", "output_config", "cache_control"}
SETTINGS = frozenset(_AS_THEY_ARE | {"stop", "user", "tool_choice", "parallel_tool_calls", "reasoning_effort"})
# Tokens, for the older models that take a budget in place of an effort.
_BUDGETS = {"low": 1024, "medium": 2048, "high": 4096, "xhigh": 8192, "max": 16384}
_CALL_ID = re.compile(r"[\w-]+", re.ASCII)


def address(endpoint: Endpoint, environment: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    token = environment.get("ANTHROPIC_AUTH_TOKEN", "").strip()
    headers = {"x-api-key": endpoint.key} if endpoint.key else bearer(token)
    url = url_with(endpoint.url, "/v1/messages", without=("/v1/messages", "/v1"))
    return url, headers | {"anthropic-version": "2023-06-01"}


def body(call: Call) -> dict[str, Data]:
    settings = call.settings
    sent = {"model": call.endpoint.name, "messages": _turns(call), "stream": True}
    sent |= {name: value for name, value in settings.items() if name in _AS_THEY_ARE}
    if system := "\n\n".join(message.text for message in call.messages if message.role == "system").strip():
        sent["system"] = system
    if stop := settings.get("stop"):
        sent["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if "user" in settings:
        sent["metadata"] = {"user_id": settings["user"]}
    if call.tools:
        sent["tools"] = list(map(_tool, call.tools))
    if "tool_choice" in settings or "parallel_tool_calls" in settings:
        sent["tool_choice"] = _tool_choice(settings)
    output: dict[str, Data] = {"format": {"type": "json_schema", "schema": call.schema}} if call.schema else {}
    if (effort := as_text(settings.get("reasoning_effort", "none"))) != "none":
        effort = "low" if effort == "minimal" else effort
        if call.endpoint.entry.get("supports_adaptive_thinking") or not call.endpoint.entry:
            sent.setdefault("thinking", {"type": "adaptive"})
            output["effort"] = effort
        else:
            sent.setdefault("thinking", {"type": "enabled", "budget_tokens": _BUDGETS.get(effort, _BUDGETS["medium"])})
    return sent | {"output_config": output | settings.get("output_config", {})} if output else sent


def _tool(tool: dict[str, Data]) -> dict[str, Data]:
    described = {"description": tool["description"]} if tool.get("description") else {}
    return {"name": tool["name"], **described, "input_schema": tool["parameters"]}


def _tool_choice(settings: dict[str, Data]) -> dict[str, Data]:
    given = settings.get("tool_choice", "auto")
    if not isinstance(given, dict):
        choice = {"type": "any" if given == "required" else given}
    elif "function" in given:
        choice = {"type": "tool", **given["function"]}
    else:
        choice = given
    if settings.get("parallel_tool_calls") is False and given != "none":
        return choice | {"disable_parallel_tool_use": True}
    return choice


def _turns(call: Call) -> list[dict[str, Data]]:
    """All the results of a turn's calls must be in one message of the user's."""
    turns: list[dict[str, Data]] = []
    for message in call.messages:
        if message.role == "system":
            continue
        role = "assistant" if message.role == "assistant" else "user"
        blocks = _assistant(message) if role == "assistant" else _content(message, call)
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    for turn in turns:
        # Some chat templates of local servers show a list of blocks as nothing.
        if [block["type"] for block in turn["content"]] == ["text"]:
            turn["content"] = turn["content"][0]["text"]
    return turns


def _content(message: Message, call: Call) -> list[dict[str, Data]]:
    blocks = [_block(part, call) for part in labelled(message)]
    for result in message.parts_of(ToolResult):
        content = {"content": blocks if message.parts_of(Attachment) else message.text} if blocks else {}
        return [{"type": "tool_result", "tool_use_id": _call_id(result.call_id), **content}]
    # Blank text is refused, and so is a conversation with no turn of the user's.
    return blocks or [{"type": "text", "text": "."}]


def _block(part: Text | Attachment, call: Call) -> dict[str, Data]:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    source = {"type": "base64", "media_type": part.media_type, "data": call.files[part.digest]}
    return {"type": "document" if part.media_type == PDF else "image", "source": source}


def _assistant(message: Message) -> list[dict[str, Data]]:
    """The state lists the reply's blocks: thinking in full, text by its length, and calls by their place."""
    text, blocks = message.text, []
    calls = [
        {"type": "tool_use", "id": _call_id(call.id), "name": call.name, "input": arguments_object(call.arguments)}
        for call in message.parts_of(ToolCall)
    ]
    for block in state_of(message) or ():
        if block["type"] == "text":
            blocks.append({"type": "text", "text": text[: block["length"]]})
            text = text[block["length"] :]
        elif block["type"] != "tool_use":
            blocks.append(block)
        elif calls:
            blocks.append(calls.pop(0))
    blocks += [{"type": "text", "text": text}, *calls]
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def _call_id(given: str) -> str:
    return given if _CALL_ID.fullmatch(given) else f"call_{digest(given)}"


class _Block(Struct, gc=False):
    """A block as it starts, or a change to one, or to the message."""

    type: str = ""
    text: str = ""
    thinking: str = ""
    signature: str = ""
    data: Data = None
    id: str = ""
    name: str = ""
    input: Data = None
    partial_json: str = ""
    stop_reason: str | None = None


class _Usage(Struct, omit_defaults=True):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None


class _Message(Struct, gc=False):
    content: list[_Block] | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Event(_Message, gc=False):
    """An event, or else a whole message."""

    type: str = ""
    index: int = 0
    delta: _Block | None = None
    content_block: _Block | None = None
    message: _Message | None = None
    error: Data = None


_DECODER = json.Decoder(_Event)


@dataclass
class _OpenBlock:
    start: _Block
    call: PartialCall | None = None
    pieces: list[str] = field(default_factory=list)
    signature: str = ""


class _Reader(Reader):
    def __init__(self, reply: Assembler) -> None:
        super().__init__(reply)
        self._blocks: dict[int, _OpenBlock] = {}
        self._counts: dict[str, int] = {}

    def read(self, event: bytes | bytearray) -> None:
        said = decode(event, _DECODER)
        if said.type == "content_block_delta" and said.delta:
            self._add(self._blocks.get(said.index) or self._open(said.index, _Block("text")), said.delta)
        elif said.content_block:
            self._open(said.index, said.content_block)
        elif said.type == "content_block_stop":
            self._close(said.index)
        elif said.type == "message_stop":
            self.is_over = True
        elif said.error:
            raise TransportError.in_stream(said.error)
        else:
            self._take_message(said.message or said)
            if said.delta and said.delta.stop_reason:
                self.reply.finish_reason = said.delta.stop_reason

    def state(self) -> Data:
        blocks: list[dict[str, Data]] = []
        for block in self._blocks.values():
            kind = block.start.type
            if kind == "thinking" and block.signature:
                blocks.append({"type": kind, "thinking": joined(block.pieces), "signature": block.signature})
            elif kind == "redacted_thinking":
                blocks.append({"type": kind, "data": block.start.data})
            elif kind == "text":
                blocks.append({"type": kind, "length": len(joined(block.pieces))})
            elif kind == "tool_use":
                blocks.append({"type": kind})
        return blocks if any("thinking" in block["type"] for block in blocks) else None

    def _open(self, index: int, start: _Block) -> _OpenBlock:
        block = self._blocks[index] = _OpenBlock(start)
        if start.type == "tool_use":
            block.call = self.reply.start_call(start.id, start.name)
            # Each argument is held back until it is whole.
            self.reply.is_busy = True
        elif start.type == "thinking":
            self.reply.start_thinking()
        self._add(block, start)
        return block

    def _add(self, block: _OpenBlock, delta: _Block) -> None:
        if delta.text:
            block.pieces.append(delta.text)
            self.reply.add_text(delta.text)
        elif delta.thinking:
            block.pieces.append(delta.thinking)
            self.reply.add_reasoning(delta.thinking)
        elif block.call:
            self.reply.add_arguments(block.call, delta.partial_json)
        if delta.signature:
            block.signature += delta.signature

    def _close(self, index: int) -> None:
        self.reply.is_busy = False
        block = self._blocks.get(index)
        if block and block.call and not block.call.arguments:
            self.reply.add_arguments(block.call, as_text(block.start.input))

    def _take_message(self, message: _Message) -> None:
        for index, block in enumerate(message.content or ()):
            self._open(index, block)
            self._close(index)
        self.reply.finish_reason = message.stop_reason or self.reply.finish_reason
        if message.usage:
            # A later count replaces an earlier one, and may leave some out.
            self._counts |= {name: count for name, count in msgspec.to_builtins(message.usage).items() if count > 0}
            fresh, output, read, written = (self._counts.get(name, 0) for name in _Usage.__struct_fields__)
            self.reply.tokens = Tokens(fresh + read + written, output, read, written) if self._counts else None


reader = _Reader
