"""Reads LiteLLM's chunks: Chat Completions, with each provider's reasoning state in fields of LiteLLM's own."""

from typing import Any

import msgspec

from flowdeck.engine.base.data import Data, to_data
from flowdeck.engine.models.assembler import Assembler
from flowdeck.engine.models.fitting import SIGNATURE_MARK
from flowdeck.engine.models.protocols.chat_stream import ChatReader, Chunk


class LiteLLMReader(ChatReader):
    def __init__(self, reply: Assembler) -> None:
        super().__init__(reply)
        self._thinking_blocks: list[dict[str, Data]] = []
        self._unsigned: list[str] = []
        self._reasoning_items: list[Data] = []
        # Gemini's: the signatures of its parts, and by id its calls of its own tools.
        self._signatures: list[str] = []
        self._invocations: dict[str, dict[str, Data]] = {}

    def take(self, given: Any, stream: Any) -> None:
        """Reads a chunk as the provider sent it, without what LiteLLM makes up where the provider sent nothing."""
        chunk = msgspec.convert(given, Chunk, from_attributes=True)
        for choice, original in zip(chunk.choices or (), given.choices, strict=True):
            self._take_state(original.delta)
            if choice.finish_reason:
                choice.finish_reason = _finish_reason(original, stream)
        if chunk.usage and not any(getattr(each, "usage", None) for each in getattr(stream, "chunks", [given])):
            chunk.usage = None
        self.add(chunk)
        for call in self.reply.calls:
            # As state, a signature goes back to its own model only.
            call.id, marked, signature = call.id.partition(SIGNATURE_MARK)
            if marked:
                call.state["provider_specific_fields"] = {"thought_signature": signature}

    def state(self) -> Data:
        state = super().state() or {}
        geminis = {
            "thought_signatures": self._signatures,
            "server_side_tool_invocations": list(self._invocations.values()),
        }
        fields = {
            "thinking_blocks": self._thinking_blocks,
            "reasoning_items": self._reasoning_items,
            "provider_specific_fields": {name: value for name, value in geminis.items() if value},
        }
        if signed := {name: value for name, value in fields.items() if value}:
            state["message"] = signed
        return state or None

    def _take_state(self, delta: Any) -> None:
        for block in getattr(delta, "thinking_blocks", None) or ():
            if block.get("type") == "redacted_thinking":
                self._thinking_blocks.append(dict(block))
            elif signature := block.get("signature"):
                so_far, last = "".join(self._unsigned), block.get("thinking") or ""
                # For some providers the block that has the signature repeats all the text.
                thinking = last if last.startswith(so_far) else so_far + last
                self._thinking_blocks.append({"type": "thinking", "thinking": thinking, "signature": signature})
                self._unsigned = []
            else:
                self._unsigned.append(block.get("thinking") or "")
        self._reasoning_items += to_data(getattr(delta, "reasoning_items", None) or [])
        passed_on = getattr(delta, "provider_specific_fields", None) or {}
        invocations = to_data(passed_on.get("server_side_tool_invocations") or [])
        # Only the first of these goes back, on the text, so those of the invocations must not be among them.
        taken = [value for invocation in invocations for value in invocation.values()]
        self._signatures += [each for each in passed_on.get("thought_signatures") or () if each not in taken]
        for invocation in invocations:
            known = self._invocations.setdefault(invocation.get("id"), {})
            # LiteLLM pairs a call with its response only if they come in one chunk.
            if known and "thought_signature" in invocation:
                invocation["response_thought_signature"] = invocation.pop("thought_signature")
            known |= invocation


def _finish_reason(choice: Any, stream: Any) -> str | None:
    """From attributes that LiteLLM does not document. If they go, its word is taken and the tests say so."""
    said = getattr(stream, "received_finish_reason", True) or getattr(stream, "intermittent_finish_reason", True)
    if getattr(stream, "uses_openai_chat_stream", False):
        has_finished = getattr(stream, "received_any_finish_reason", True)
    else:
        has_finished = said
    if not has_finished:
        return None
    # It turns every reason that it does not know, and some failures, into "stop".
    native = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason") or said
    reason: str = choice.finish_reason
    is_vague = reason in ("stop", "tool_calls") or native == "refusal"
    return native if is_vague and isinstance(native, str) else reason
