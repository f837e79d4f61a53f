"""OpenAI's Responses. Nothing is kept at OpenAI, so reasoning comes encrypted and goes back with each turn."""

from collections.abc import Iterator, Mapping

from msgspec import Struct, json

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.messages import PDF, Attachment, Message, Text, ToolCall, ToolResult
from flowdeck.engine.models.assembler import Assembler, PartialCall
from flowdeck.engine.models.attachments import data_url, labelled, pdf_name
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.faults import TransportError
from flowdeck.engine.models.prices import Tokens
from flowdeck.engine.models.protocols.base import Call, Reader, decode, state_of
from flowdeck.engine.models.protocols.openai_address import openai_address

NAME = "responses"
_AS_THEY_ARE = {"temperature", "top_p", "user", "parallel_tool_calls", "service_tier", "prompt_cache_key", "include"}
SETTINGS = frozenset(
    _AS_THEY_ARE | {"max_tokens", "max_completion_tokens", "tool_choice", "reasoning_effort", "verbosity"}
)


def address(endpoint: Endpoint, environment: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    return openai_address(endpoint, "/responses", environment)


def body(call: Call) -> dict[str, Data]:
    settings = call.settings
    items = [item for message in call.messages for item in _items(message, call)]
    sent = {"model": call.endpoint.name, "input": items, "stream": True, "store": False}
    sent |= {name: value for name, value in settings.items() if name in _AS_THEY_ARE}
    if limit := settings.get("max_completion_tokens") or settings.get("max_tokens"):
        sent["max_output_tokens"] = limit
    if effort := settings.get("reasoning_effort"):
        sent["reasoning"] = effort if isinstance(effort, dict) else {"effort": effort}
    if call.tools:
        # Unless told otherwise, this API makes a schema strict, and so every optional argument required.
        sent["tools"] = [{"type": "function", **tool, "strict": False} for tool in call.tools]
    if choice := settings.get("tool_choice"):
        is_named = isinstance(choice, dict) and "function" in choice
        sent["tool_choice"] = {"type": "function", **choice["function"]} if is_named else choice
    text = {"verbosity": settings["verbosity"]} if "verbosity" in settings else {}
    if call.schema:
        text["format"] = {"type": "json_schema", "name": "answer", "schema": call.schema, "strict": False}
    return sent | {"text": text} if text else sent


def _items(message: Message, call: Call) -> Iterator[dict[str, Data]]:
    if message.role == "assistant":
        yield from _assistant(message)
    elif results := message.parts_of(ToolResult):
        yield {"type": "function_call_output", "call_id": results[0].call_id, "output": _content(message, call)}
    else:
        yield {"type": "message", "role": message.role, "content": _content(message, call)}


def _content(message: Message, call: Call) -> Data:
    return [_input(part, call) for part in labelled(message)] if message.parts_of(Attachment) else message.text


def _input(part: Text | Attachment, call: Call) -> dict[str, Data]:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    if part.media_type == PDF:
        return {"type": "input_file", "filename": pdf_name(part), "file_data": data_url(part, call.files)}
    return {"type": "input_image", "image_url": data_url(part, call.files), "detail": "auto"}


def _assistant(message: Message) -> Iterator[dict[str, Data]]:
    state = state_of(message) or {}
    yield from state.get("reasoning", ())
    if message.text:
        phase = {"phase": state["phase"]} if "phase" in state else {}
        yield {"type": "message", "role": "assistant", "content": message.text, **phase}
    for call in message.parts_of(ToolCall):
        yield {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


class _Part(Struct):
    type: str = ""
    text: str = ""
    refusal: str = ""


class _Item(Struct):
    type: str = ""
    id: str | None = None
    call_id: str | None = None
    name: str | None = None
    arguments: Data = None
    content: list[_Part] | None = None
    summary: list[dict[str, Data]] | None = None
    encrypted_content: str | None = None
    phase: str | None = None


class _Cached(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct):
    input_tokens: int = 0
    output_tokens: int = 0
    input_tokens_details: _Cached | None = None
    cost: float | None = None


class _Response(Struct):
    model: str | None = None
    status: str | None = None
    output: list[_Item] | None = None
    usage: _Usage | None = None
    incomplete_details: dict[str, Data] | None = None
    error: Data = None


class _Event(_Response):
    """An event, or else a whole response, which has no `type`."""

    type: str = ""
    delta: Data = None
    item_id: str | None = None
    item: _Item | None = None
    response: _Response | None = None
    code: Data = None
    message: Data = None


_DECODER = json.Decoder(_Event)
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "")
_REASONING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


class _Reader(Reader):
    def __init__(self, reply: Assembler) -> None:
        super().__init__(reply)
        # By the id of the item, and by that of the call.
        self._calls: dict[str | None, PartialCall] = {}
        self._reasoning: dict[str | None, dict[str, Data]] = {}
        self._phase: dict[str, str] = {}
        self._has_text = False

    def read(self, event: bytes | bytearray) -> None:
        said, reply = decode(event, _DECODER), self.reply
        if isinstance(said.delta, str):
            self._add_delta(said, said.delta)
        elif said.type == "response.output_item.added" and said.item:
            self._open(said.item)
        elif said.type == "response.output_item.done" and said.item:
            reply.is_busy = False
            self._close(said.item)
        elif said.type == "response.reasoning_summary_part.done":
            reply.add_reasoning("\n\n")
        elif said.type == "error":
            raise TransportError.in_stream(said.error or {"code": said.code, "message": said.message})
        elif said.type in _ENDINGS:
            self._end(said.response or said, said.type.removeprefix("response."))

    def state(self) -> Data:
        reasoning = {"reasoning": list(self._reasoning.values())} if self._reasoning else {}
        return (reasoning | self._phase) or None

    def _add_delta(self, said: _Event, piece: str) -> None:
        if said.type == "response.output_text.delta":
            self._has_text = True
            self.reply.add_text(piece)
        elif said.type == "response.function_call_arguments.delta" and self.reply.calls:
            self.reply.add_arguments(self._calls.get(said.item_id, self.reply.calls[-1]), piece)
        elif said.type in _REASONING:
            self.reply.add_reasoning(piece)
        elif said.type == "response.refusal.delta":
            self._has_text = True
            self.reply.add_refusal(piece)

    def _open(self, item: _Item) -> None:
        if item.type == "reasoning":
            self.reply.start_thinking()
        elif item.type == "function_call":
            self._call_of(item)

    def _call_of(self, item: _Item) -> PartialCall:
        if not (call := self._calls.get(item.call_id or item.id)):
            call = self.reply.start_call(item.call_id or "", item.name or "")
            self._calls[item.id] = self._calls[item.call_id] = call
        return call

    def _close(self, item: _Item) -> None:
        """An item may be seen twice: once as it ends, and again in the whole response."""
        if item.type == "reasoning" and item.encrypted_content:
            kept = {"id": item.id, "summary": item.summary or [], "encrypted_content": item.encrypted_content}
            self._reasoning[item.id] = {"type": "reasoning", **kept}
        elif item.type == "function_call":
            call = self._call_of(item)
            if isinstance(item.arguments, str) and len(item.arguments) > call.size:
                call.arguments, call.size = [], 0
                self.reply.add_arguments(call, item.arguments)
        elif item.type == "message" and item.phase:
            self._phase = {"phase": item.phase}

    def _end(self, response: _Response, ending: str) -> None:
        reply = self.reply
        reply.model, self.is_over = response.model or "", True
        if usage := response.usage:
            cached = usage.input_tokens_details or _Cached()
            counts = usage.input_tokens, usage.output_tokens, cached.cached_tokens, cached.cache_write_tokens
            reply.tokens, reply.reported_cost = Tokens(*(max(count or 0, 0) for count in counts)), usage.cost
        if response.error:
            raise TransportError.in_stream(response.error)
        for item in response.output or ():
            self._close(item)
            if self._has_text:
                continue
            for part in item.content or ():
                if part.type == "refusal":
                    reply.add_refusal(part.refusal)
                elif part.type == "output_text":
                    reply.add_text(part.text)
        reason = (response.incomplete_details or {}).get("reason")
        reply.finish_reason = str(reason or response.status or ending)


reader = _Reader
