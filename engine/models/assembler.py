"""Builds a reply from the chunks of a stream, whichever transport carried them."""

from dataclasses import dataclass, field

from msgspec import DecodeError, Struct, json

from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.journal.messages import ToolCall
from flowdeck.engine.models.base import ModelError, OnText
from flowdeck.engine.models.catalog import Tokens

_OPENING, _CLOSING = "<think>", "</think>"


class _Function(Struct, gc=False):
    name: str | None = None
    # Text, though some servers send the object itself.
    arguments: Data = None


class _Fragment(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(Struct, gc=False):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    refusal: str | None = None
    tool_calls: list[_Fragment] | None = None


class _Choice(Struct, gc=False):
    index: int | None = None
    delta: _Delta | None = None
    # In place of `delta`, from a server that answers in one piece.
    message: _Delta | None = None
    finish_reason: str | None = None


class _Cached(Struct, gc=False):
    cached_tokens: int | None = None
    cache_creation_tokens: int | None = None


class _Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None


class Chunk(Struct, gc=False):
    """The parts of OpenAI's chat format that matter here."""

    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Data = None


@dataclass
class _Call:
    index: int | None
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class Assembler:
    def __init__(self, on_text: OnText) -> None:
        self.finish_reason = ""
        # None until the server reports them.
        self.tokens: Tokens | None = None
        # Characters received.
        self.size = 0
        self._on_text = on_text
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._refusal: list[str] = []
        self._calls: list[_Call] = []
        self._thinking = _ThinkBlock()

    def add(self, chunk: Chunk) -> None:
        if (usage := chunk.usage) and (usage.prompt_tokens or usage.completion_tokens):
            cached = usage.prompt_tokens_details or _Cached()
            counts = usage.prompt_tokens, usage.completion_tokens, cached.cached_tokens, cached.cache_creation_tokens
            self.tokens = Tokens(*(max(count or 0, 0) for count in counts))
        for choice in chunk.choices or ():
            if choice.index:
                continue
            if delta := choice.delta or choice.message:
                self._add_delta(delta, whole=choice.delta is None)
            self.finish_reason = choice.finish_reason or self.finish_reason
        if self.size > MAX_OUTPUT_BYTES:
            raise ModelError("length", f"the reply went past {MAX_OUTPUT_BYTES >> 20} MB, the limit for one output")

    def finish(self, turn: int) -> tuple[str, str, list[ToolCall]]:
        """The answer, the reasoning and the tool calls. `turn` keeps made-up call ids apart from earlier ones."""
        if self.finish_reason in ("", "error", "abort"):
            raise ModelError("cut", "the stream was cut off before the reply was finished")
        if self.finish_reason == "content_filter":
            raise ModelError("request", "the provider's content filter stopped the reply. Reword the prompt")
        if self._refusal:
            raise ModelError("request", f"the model refused: {shorten(''.join(self._refusal), 300)}")
        self._keep(*self._thinking.rest())
        calls: dict[str, ToolCall] = {}
        for number, call in enumerate(self._calls, 1):
            call_id = call.id if call.id and call.id not in calls else f"call_{turn}_{number}"
            calls[call_id] = ToolCall(call_id, call.name, "".join(call.arguments))
        return "".join(self._text), "".join(self._reasoning).strip(), list(calls.values())

    def _add_delta(self, delta: _Delta, *, whole: bool) -> None:
        if reasoning := delta.reasoning_content or delta.reasoning:
            self.size += len(reasoning)
            self._keep("", reasoning)
        if text := delta.content:
            self.size += len(text)
            self._keep(*self._thinking.split(text))
        if delta.refusal:
            self.size += len(delta.refusal)
            self._refusal.append(delta.refusal)
        for fragment in delta.tool_calls or ():
            function = fragment.function or _Function()
            if whole or (call := self._call_continued_by(fragment, function)) is None:
                self._calls.append(call := _Call(fragment.index, fragment.id or ""))
            call.id, call.name = call.id or fragment.id or "", call.name or function.name or ""
            call.arguments.append(as_text(function.arguments))
            self.size += len(call.arguments[-1]) + 1

    def _call_continued_by(self, fragment: _Fragment, function: _Function) -> _Call | None:
        """Some servers put every call at index 0, some repeat the name in each fragment, and some send no ids."""
        there = [call for call in self._calls if fragment.index in (None, call.index)]
        if same := next((call for call in there if call.id and call.id == fragment.id), None):
            return same
        if not there:
            return None
        last = there[-1]
        starts_another = function.name and last.name and (fragment.id or _is_whole_object(last.arguments))
        return None if starts_another else last

    def _keep(self, text: str, reasoning: str) -> None:
        if text:
            self._text.append(text)
        if reasoning:
            self._reasoning.append(reasoning)
        if text or reasoning:
            self._on_text(text, reasoning)


def _is_whole_object(pieces: list[str]) -> bool:
    try:
        return isinstance(json.decode("".join(pieces)), dict)
    except (DecodeError, RecursionError):
        return False


class _ThinkBlock:
    """Takes a leading <think> block out of the answer as it streams, though a tag may be split across chunks."""

    def __init__(self) -> None:
        self._state = "before"
        # Text that cannot be told from the start of a tag yet.
        self._held = ""

    def split(self, piece: str) -> tuple[str, str]:
        """The parts that are now known to be answer and reasoning."""
        if self._state == "answer":
            return piece, ""
        text, self._held, reasoning = self._held + piece, "", ""
        if self._state == "before":
            start = text.lstrip()
            if start.startswith(_OPENING):
                self._state, text = "inside", start.removeprefix(_OPENING)
            elif _OPENING.startswith(start) and len(text) < 1000:
                self._held, text = text, ""
            else:
                self._state = "answer"
        if self._state == "inside":
            reasoning, closed, text = text.partition(_CLOSING)
            tag = reasoning.rfind("<")
            if closed:
                self._state = "after"
            elif tag >= 0 and _CLOSING.startswith(reasoning[tag:]):
                reasoning, self._held = reasoning[:tag], reasoning[tag:]
        if self._state == "after" and (text := text.lstrip()):
            self._state = "answer"
        return text, reasoning

    def rest(self) -> tuple[str, str]:
        return ("", self._held) if self._state == "inside" else (self._held, "")
