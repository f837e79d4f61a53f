"""The messages of one use of an agent, the form in which they are sent, and how many the journal already holds."""

from dataclasses import dataclass

from flowdeck.engine.base.data import digest
from flowdeck.engine.journal.events import Compacted
from flowdeck.engine.journal.messages import Attachment, History, Message, RecordedRequest, ToolResult
from flowdeck.engine.journal.notes import Session
from flowdeck.engine.language import prompts
from flowdeck.engine.models.base import ModelRequest

# A result no longer than this is hardly longer than its stub.
SHORT_RESULT_CHARS = 200


def call_name(turn: int) -> str:
    return f"call-{turn}"


@dataclass(frozen=True)
class Earlier:
    """A conversation as earlier runs left it, without its system prompt. Their journals hold it."""

    messages: tuple[Message, ...] = ()
    compacted: Compacted | None = None
    # An outside agent's own record of it.
    session: Session | None = None


class Conversation:
    """`messages` is the whole of it, and only grows. Compaction changes just what `visible` makes of it."""

    def __init__(self, system: str, history: History | None, task: Message, earlier: Earlier | None = None) -> None:
        earlier = earlier or Earlier()
        self._history = history
        self._opening = (*(history.messages if history else ()), task)
        self.messages = [Message.of("system", system), *earlier.messages, *self._opening]
        self.compacted = earlier.compacted
        self.window: int | None = None
        self._inherited = len(earlier.messages)
        # From here on, no user message is ever compacted. The tasks of an agent's history may be.
        self._first_kept = 1 if earlier.messages else len(self.messages) - 1
        self._recorded = 0

    @property
    def task(self) -> Message:
        return self.messages[self._first_kept]

    def visible(self) -> list[Message]:
        """Gives the messages as the model gets them now."""
        return self.shortened(self.compacted) if self.compacted else list(self.messages)

    def shortened(self, how: Compacted) -> list[Message]:
        start = max(how.summarized_to, 1)
        head = [self.messages[0], *(said for said in self.messages[self._first_kept : start] if said.role == "user")]
        if how.summarized_to:
            head.append(Message.of("user", prompts.SUMMARY.format(summary=how.summary)))
        return head + [_shortened(message, place, how) for place, message in enumerate(self.messages[start:], start)]

    def digest(self, count: int | None = None) -> str:
        """Gives a digest of its first `count` messages, or of all."""
        return digest([message.as_chat() for message in self.messages[:count]])

    def describe(self, sent: ModelRequest) -> RecordedRequest:
        """Builds the record of a call: each message in full, unless an earlier record holds it."""
        repairs = sent.messages[len(self.visible()) :]
        new = self.messages[self._recorded :] + repairs
        offset = max(self._recorded - self._inherited, 0)
        request: RecordedRequest = {"model": str(sent.llm.model), "offset": offset, "messages": []}
        if self.window:
            request["window"] = self.window
        if not self._recorded:
            request["tools"], request["schema"] = sent.tools, sent.schema
            del new[1 : 1 + self._inherited]
            if self._history:
                request["history"] = self._history.link
                del new[1 : 1 + self._history.link["count"]]
        request["messages"] = [message.as_chat() for message in new]
        return request

    def mark_recorded(self) -> None:
        self._recorded = len(self.messages)

    def history_after(self, answer: str, address: str, told: list[str]) -> History:
        """Gives the history with this task, what people `told` the agent and its answer. Tool calls are not kept."""
        messages = (*self._opening, *(Message.of("user", text) for text in told), Message.of("assistant", answer))
        return History(messages, {"address": address, "call": call_name(1), "count": len(self._opening)})


def _shortened(message: Message, place: int, how: Compacted) -> Message:
    if message.role == "tool" and place < how.stubbed_to:
        message = Message("tool", tuple(part for part in message.parts if not isinstance(part, Attachment)))
    if message.role != "tool" or len(text := message.text) <= SHORT_RESULT_CHARS:
        return message
    if place < how.stubbed_to:
        text = prompts.RESULT_STUB.format(total=len(text), id=place)
    elif place < how.cut_to and len(text) > how.cut_chars:
        text = prompts.RESULT_PART.format(text=text[: how.cut_chars], end=how.cut_chars, total=len(text), id=place)
    else:
        return message
    return Message("tool", (ToolResult(message.parts_of(ToolResult)[0].call_id, text), *message.parts_of(Attachment)))
