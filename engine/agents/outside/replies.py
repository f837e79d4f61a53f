"""Journals what an outside agent says and spends in one turn.

The turn is one effect. The text before each tool call is recorded as a reply of its own, with no fingerprint, and the
effect's start is then recorded again. So the transcript keeps its order, and a replay finds only the whole turn.
"""

import json

from acp import schema
from msgspec.structs import replace

from flowdeck.engine.agents.outside.connection import PromptResponse
from flowdeck.engine.agents.outside.program import AgentError
from flowdeck.engine.base.data import Data, to_data
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.messages import RecordedCall, RecordedReply
from flowdeck.engine.journal.payloads import ToolDetail

UNKNOWN_USAGE = ev.Usage(calls=1, unpriced_calls=1, uncounted_calls=1)


class Replies:
    def __init__(self, frame: Frame, model: str) -> None:
        self._frame, self._model = frame, model
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._size = 0
        # The last text before a tool call, in the prompt under way.
        self.said_earlier = ""

    @property
    def text(self) -> str:
        return "".join(self._text)

    def add(self, chunk: schema.AgentMessageChunk | schema.AgentThoughtChunk) -> None:
        if not isinstance(chunk.content, schema.TextContentBlock):
            return
        piece, journal = chunk.content.text, self._frame.run.journal
        self._size += len(piece)
        if self._size > MAX_OUTPUT_BYTES:
            raise AgentError(f"wrote more than {MAX_OUTPUT_BYTES >> 20} MB, the limit for one output. Ask it for less")
        if isinstance(chunk, schema.AgentThoughtChunk):
            self._reasoning.append(piece)
            journal.stream(self._frame.address, "", piece)
        else:
            self._text.append(piece)
            journal.stream(self._frame.address, piece)

    def take(self, calls: list[RecordedCall] | None = None) -> RecordedReply:
        """Gives what has been said since the last reply."""
        reply: RecordedReply = to_data(
            {"text": self.text, "reasoning": "".join(self._reasoning), "tool_calls": calls or [], "model": self._model}
        )
        self._text, self._reasoning = [], []
        return reply

    def before_call(self, detail: ToolDetail) -> None:
        self.said_earlier = self.text.strip() or self.said_earlier
        if self._text or self._reasoning:
            self.record([RecordedCall(id="", name=detail["tool"], arguments=json.dumps(detail["arguments"]))])

    def record(self, calls: list[RecordedCall] | None = None, usage: ev.Usage | None = None) -> None:
        run, address = self._frame.run, self._frame.address
        started = self._frame.node.attempts[-1].started
        assert started
        run.journal.end_stream(address)
        result = run.hide(self.take(calls))
        ended = ev.EffectEnded(
            address=address, name=started.name, kind="model", fingerprint="", result=result, usage=usage
        )
        run.emit(ended)
        sent = len(self._frame.node.messages_of(self._frame.node.attempts[-1]))
        run.emit(replace(started, at=ended.at, request={"model": self._model, "offset": sent, "messages": []}))


class Meter:
    """Adds up what an agent reports of one prompt's tokens and cost."""

    def __init__(self, cost_before: float) -> None:
        self._cost_before = cost_before
        # Of the whole session.
        self.cost: float | None = None
        self._counts: list[schema.Usage] = []

    def take(self, event: object) -> None:
        if isinstance(event, schema.UsageUpdate) and event.cost and event.cost.currency.upper() == "USD":
            self.cost = event.cost.amount
        elif isinstance(event, PromptResponse) and (counted := _counted(event.usage)):
            self._counts = [counted]
        # Qwen Code reports each model call's tokens beside its text.
        elif isinstance(event, schema.AgentMessageChunk) and (
            counted := _counted((event.field_meta or {}).get("usage"))
        ):
            self._counts.append(counted)

    def usage(self) -> ev.Usage:
        counts, cost = self._counts, self.cost or 0
        return ev.Usage(
            calls=1,
            input_tokens=sum(map(_input_tokens, counts)),
            output_tokens=sum(map(_output_tokens, counts)),
            cached_tokens=sum(count.cached_read_tokens or 0 for count in counts),
            uncounted_calls=0 if counts else 1,
            # A total that has gone down was started afresh.
            priced_cost=cost - self._cost_before if cost >= self._cost_before else cost,
            unpriced_calls=0 if cost > 0 else 1,
        )


def _input_tokens(count: schema.Usage) -> int:
    """Agents differ in whether their input includes the cache's part. Their total tells."""
    if count.input_tokens is None or count.output_tokens is None:
        return max(count.total_tokens - _output_tokens(count), 0)
    cached = (count.cached_read_tokens or 0) + (count.cached_write_tokens or 0)
    is_apart = count.input_tokens + cached + count.output_tokens <= count.total_tokens
    return count.input_tokens + cached if is_apart else count.input_tokens


def _output_tokens(count: schema.Usage) -> int:
    """Only the total is required of an agent. With neither part, all of it counts as input."""
    if count.output_tokens is not None:
        return count.output_tokens
    return 0 if count.input_tokens is None else max(count.total_tokens - count.input_tokens, 0)


def _counted(given: Data) -> schema.Usage | None:
    try:
        counted = schema.Usage.model_validate(given)
    except ValueError:
        return None
    return counted if counted.total_tokens else None
