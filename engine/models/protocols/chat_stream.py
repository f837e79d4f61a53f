"""Reads a reply in Chat Completions, with each provider's additions to it."""

from collections import defaultdict

from msgspec import DecodeError, Struct, json

from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.models.assembler import Assembler, PartialCall, is_known_failure, joined
from flowdeck.engine.models.faults import TransportError
from flowdeck.engine.models.prices import Tokens
from flowdeck.engine.models.protocols.base import Reader, decode

_XAI_TICKS_PER_DOLLAR = 1e10


class _Function(Struct, gc=False):
    name: str | None = None
    # Text, though some servers send the object itself.
    arguments: Data = None


class _Fragment(Struct, gc=False):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    # Gemini's signature.
    extra_content: Data = None


class _Delta(Struct, gc=False):
    # A list from Mistral, when it thinks.
    content: str | list[dict[str, Data]] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    # OpenRouter's.
    reasoning_details: list[dict[str, Data]] | None = None
    extra_content: Data = None
    refusal: str | None = None
    tool_calls: list[_Fragment] | None = None


class _Choice(Struct, gc=False):
    index: int | None = None
    delta: _Delta | None = None
    # In place of `delta`, from a server that answers in one piece.
    message: _Delta | None = None
    finish_reason: str | None = None
    # What the provider behind a gateway said.
    native_finish_reason: str | None = None


class _Cached(Struct, gc=False):
    cached_tokens: int | None = None
    cache_creation_tokens: int | None = None
    cache_write_tokens: int | None = None


class _Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Cached | None = None
    prompt_cache_hit_tokens: int | None = None
    cost: Data = None
    cost_details: Data = None
    is_byok: bool | None = None
    estimated_cost: float | None = None
    cost_in_usd_ticks: float | None = None


class _GroqExtras(Struct, gc=False):
    usage: _Usage | None = None
    error: Data = None


class Chunk(Struct, gc=False):
    model: str | None = None
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    x_groq: _GroqExtras | None = None
    error: Data = None


_DECODER = json.Decoder(Chunk)


class ChatReader(Reader):
    def __init__(self, reply: Assembler) -> None:
        super().__init__(reply)
        self._by_id: dict[tuple[int | None, str], PartialCall] = {}
        # The latest call at each index, and under None the latest of all.
        self._latest: dict[int | None, PartialCall] = {}
        # By the field that it came in, which is the one that it goes back in.
        self._reasoning: dict[str, list[str]] = defaultdict(list)
        self._details: list[dict[str, Data]] = []
        self._extras: dict[str, Data] = {}
        self._thinking_signature: dict[str, str] = {}

    def read(self, event: bytes | bytearray) -> None:
        self.add(decode(event, _DECODER))

    def add(self, chunk: Chunk) -> None:
        reply, groq = self.reply, chunk.x_groq
        reply.model = chunk.model or reply.model
        if usage := chunk.usage or (groq and groq.usage):
            _count(usage, reply)
        for choice in chunk.choices or ():
            if choice.index:
                continue
            if delta := choice.delta or choice.message:
                self._add_delta(delta, whole=choice.delta is None)
            if choice.finish_reason:
                native = choice.native_finish_reason
                reply.finish_reason = native if native and is_known_failure(native) else choice.finish_reason
        if error := chunk.error or (groq and groq.error):
            raise TransportError.in_stream(error)

    def state(self) -> Data:
        fields: dict[str, Data] = {name: joined(pieces) for name, pieces in self._reasoning.items()}
        content = []
        if "thinking" in fields:
            text = {"type": "text", "text": fields.pop("thinking")}
            content.append({"type": "thinking", "thinking": [text], **self._thinking_signature})
        if self._details:
            fields = {"reasoning_details": self._details}
        calls = {call.id: call.state for call in self.reply.calls if call.state}
        parts = {"message": fields | self._extras, "content": content, "calls": calls}
        return {name: part for name, part in parts.items() if part} or None

    def _add_delta(self, delta: _Delta, *, whole: bool) -> None:
        if delta.reasoning_content:
            self._add_reasoning("reasoning_content", delta.reasoning_content)
        elif delta.reasoning:
            self._add_reasoning("reasoning", delta.reasoning)
        if isinstance(delta.content, list):
            for part in delta.content:
                self._add_part(part)
        elif delta.content:
            self.reply.add_text(delta.content)
        for detail in delta.reasoning_details or ():
            self._add_detail(detail)
        if delta.extra_content:
            self._extras["extra_content"] = delta.extra_content
        if delta.refusal:
            self.reply.add_refusal(delta.refusal)
        for fragment in delta.tool_calls or ():
            self._add_fragment(fragment, whole=whole)

    def _add_reasoning(self, field: str, piece: str) -> None:
        self._reasoning[field].append(piece)
        self.reply.add_reasoning(piece)

    def _add_part(self, part: dict[str, Data]) -> None:
        if part.get("type") == "text":
            self.reply.add_text(as_text(part.get("text")))
        elif part.get("type") == "thinking":
            for inner in part.get("thinking") or ():
                self._add_reasoning("thinking", as_text(inner.get("text") if isinstance(inner, dict) else inner))
            if part.get("signature"):
                self._thinking_signature = {"signature": part["signature"]}

    def _add_detail(self, detail: dict[str, Data]) -> None:
        """A block of reasoning comes in fragments, with its signature last, and must go back in one piece."""
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(as_text(detail.get("type")))
        last = self._details[-1] if self._details else {}
        is_same_kind = all(last.get(name) == detail.get(name) for name in ("type", "index"))
        if field and is_same_kind and not last.get("signature"):
            text = as_text(last.get(field)) + as_text(detail.get(field))
            last |= {name: value for name, value in detail.items() if value} | {field: text}
        else:
            self._details.append(detail)

    def _add_fragment(self, fragment: _Fragment, *, whole: bool) -> None:
        function = fragment.function or _Function()
        call = None if whole else self._call_continued_by(fragment, function)
        if call is None:
            call = self.reply.start_call(fragment.id or "", function.name or "")
            self._latest[fragment.index] = self._latest[None] = call
        call.id, call.name = call.id or fragment.id or "", call.name or function.name or ""
        if call.id:
            self._by_id[fragment.index, call.id] = self._by_id[None, call.id] = call
        if fragment.extra_content:
            call.state["extra_content"] = fragment.extra_content
        self.reply.add_arguments(call, as_text(function.arguments))

    def _call_continued_by(self, fragment: _Fragment, function: _Function) -> PartialCall | None:
        """Some servers put every call at index 0, some repeat the name in each fragment, and some send no ids."""
        if same := self._by_id.get((fragment.index, fragment.id or "")):
            return same
        last = self._latest.get(fragment.index)
        if last and function.name and last.name and (fragment.id or _starts_anew(last, as_text(function.arguments))):
            return None
        return last


def _starts_anew(last: PartialCall, piece: str) -> bool:
    # The ends are looked at first, since parsing all that has come at each fragment would take quadratic time.
    if not last.arguments or not last.arguments[-1].rstrip().endswith("}") or piece.lstrip()[:1] not in ("", "{"):
        return False
    try:
        return isinstance(json.decode(joined(last.arguments)), dict)
    except (DecodeError, RecursionError):
        return False


def _count(usage: _Usage, reply: Assembler) -> None:
    if not (usage.prompt_tokens or usage.completion_tokens):
        return
    cached, prompt = usage.prompt_tokens_details or _Cached(), usage.prompt_tokens or 0
    # Gemini and xAI count reasoning in the total alone.
    output = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - prompt)
    read = cached.cached_tokens or usage.prompt_cache_hit_tokens
    written = cached.cache_write_tokens or cached.cache_creation_tokens
    reply.tokens = Tokens(*(max(count or 0, 0) for count in (prompt, output, read, written)))
    reply.reported_cost = _reported_cost(usage)


def _reported_cost(usage: _Usage) -> float | None:
    """Reads the forms of xAI, Perplexity, DeepInfra and OpenRouter."""
    if usage.cost_in_usd_ticks:
        return usage.cost_in_usd_ticks / _XAI_TICKS_PER_DOLLAR
    cost = usage.cost.get("total_cost") if isinstance(usage.cost, dict) else usage.cost
    if not isinstance(cost, int | float) or cost < 0:
        return usage.estimated_cost
    # With the user's own key, OpenRouter's cost is only its fee.
    upstream = usage.cost_details.get("upstream_inference_cost") if isinstance(usage.cost_details, dict) else None
    return cost + upstream if usage.is_byok and isinstance(upstream, int | float) else cost
