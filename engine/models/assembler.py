"""Builds a reply from the pieces of a stream, whichever protocol carried them."""

from collections.abc import Callable
from dataclasses import dataclass, field

from flowdeck.engine.base.data import Data, shorten
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.journal.messages import ToolCall
from flowdeck.engine.models.base import Fault, ModelError, OnText, Progress
from flowdeck.engine.models.prices import Tokens
from flowdeck.engine.models.think_tags import ThinkBlock, split_at_closing_tag

# Finish reasons, in lower case. Any other is a failure.
_FINISHED = {"stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed", "end"}
_CALLED = {"tool_calls", "tool_call", "tool_use", "function_call"}
_AT_THE_LIMIT = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
_FILTERED = {"content_filter", "safety", "recitation", "prohibited_content", "blocklist", "spii", "sensitive"}
_SLIPPED = {"malformed_function_call", "malformed_response", "unexpected_tool_call", "schema_enforcement_failed"}
_FAILURES: list[tuple[set[str], Fault, str]] = [
    ({"", "error", "abort"}, "cut", "the stream was cut off before the reply was finished"),
    (_FILTERED, "request", "the provider's content filter stopped the reply. Reword the prompt"),
    (_SLIPPED, "slip", "the model wrote something that its provider could not read ({reason})"),
    ({"refusal"}, "refusal", "the model refused to answer. Reword the prompt, or name another model"),
]


def is_known_failure(reason: str) -> bool:
    return any(reason.lower() in reasons for reasons, _, _ in _FAILURES)


def joined(pieces: list[str]) -> str:
    """Joins a stream's pieces, and with them the halves of any character that was split between two."""
    text = "".join(pieces)
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@dataclass
class PartialCall:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    size: int = 0
    # What the provider wants back with this call.
    state: dict[str, Data] = field(default_factory=dict)


class Assembler:
    def __init__(self, on_text: OnText, on_progress: Callable[[Progress], None] | None = None) -> None:
        self.finish_reason = ""
        # None until the server reports them.
        self.tokens: Tokens | None = None
        self.reported_cost: float | None = None
        # The model that answered, as the server names it.
        self.model = ""
        self.calls: list[PartialCall] = []
        # Characters received.
        self.size = 0
        # The server has said that the model is at work on something that may be sent only once it is whole.
        self.is_busy = False
        self._on_text = on_text
        self._on_progress = on_progress
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._refusal: list[str] = []
        self._think_block = ThinkBlock()

    @property
    def has_answer(self) -> bool:
        """Whether anything but reasoning has come."""
        return bool(self._text or self.calls)

    @property
    def truncated(self) -> bool:
        return self.finish_reason.lower() in _AT_THE_LIMIT

    def add_text(self, piece: str) -> None:
        self._grow(len(piece))
        self._keep(*self._think_block.split(piece))

    def add_reasoning(self, piece: str) -> None:
        self._grow(len(piece))
        self._keep("", piece)

    def add_refusal(self, piece: str) -> None:
        self._grow(len(piece))
        self._refusal.append(piece)

    def start_thinking(self) -> None:
        self.is_busy = True
        if self._on_progress:
            self._on_progress(Progress("thinking"))

    def start_call(self, call_id: str, name: str) -> PartialCall:
        self.calls.append(call := PartialCall(call_id, name))
        self._grow(len(call_id) + len(name))
        return call

    def add_arguments(self, call: PartialCall, piece: str) -> None:
        if piece:
            self._grow(len(piece))
            call.arguments.append(piece)
            call.size += len(piece)
        if self._on_progress:
            self._on_progress(Progress("calling", call.name, call.size))

    def finish(self, turn: int) -> tuple[str, str, list[ToolCall]]:
        """Gives the answer, the reasoning and the tool calls. `turn` keeps made-up call ids apart from earlier ones."""
        self._require_good_ending()
        self._keep(*self._think_block.rest())
        text, reasoning = joined(self._text), joined(self._reasoning)
        if not reasoning and not self._think_block.was_opened:
            text, reasoning = split_at_closing_tag(text)
        calls: dict[str, ToolCall] = {}
        for number, call in enumerate(self.calls, 1):
            if not call.id or call.id in calls:
                call.id = f"call_{turn}_{number}"
            calls[call.id] = ToolCall(call.id, call.name, joined(call.arguments))
        return text, reasoning.strip(), list(calls.values())

    def _require_good_ending(self) -> None:
        reason = self.finish_reason.lower()
        if self._refusal and reason:
            raise ModelError("refusal", f"the model refused: {shorten(joined(self._refusal), 300)}")
        for reasons, fault, message in _FAILURES:
            if reason in reasons:
                raise ModelError(fault, message.format(reason=self.finish_reason))
        if reason in _CALLED and not self.calls:
            raise ModelError("slip", "the model stopped to call a tool, and no call came")
        if reason not in _FINISHED | _CALLED | _AT_THE_LIMIT:
            raise ModelError(
                "cut", f"the provider ended the reply early, for the reason {shorten(self.finish_reason)!r}"
            )

    def _grow(self, size: int) -> None:
        self.size += size
        if self.size > MAX_OUTPUT_BYTES:
            raise ModelError("length", f"the reply went past {MAX_OUTPUT_BYTES >> 20} MB, the limit for one output")

    def _keep(self, text: str, reasoning: str) -> None:
        if text:
            self._text.append(text)
        if reasoning:
            self._reasoning.append(reasoning)
        if text or reasoning:
            self._on_text(text, reasoning)
