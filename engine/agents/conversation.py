"""The messages of one use of an agent, and how much of them the journal already holds."""

from flowdeck.engine.journal.messages import History, Message, RecordedRequest
from flowdeck.engine.models.base import ModelRequest


def call_name(turn: int) -> str:
    return f"call-{turn}"


class Conversation:
    def __init__(self, system: str, history: History | None, task: Message) -> None:
        self._history = history
        self._opening = (*(history.messages if history else ()), task)
        self.messages = [Message.of("system", system), *self._opening]
        self._recorded = 0

    def describe(self, sent: ModelRequest) -> RecordedRequest:
        """Builds the record of a call, which leaves out each message that an earlier record holds."""
        new = sent.messages[self._recorded :]
        request: RecordedRequest = {"model": str(sent.llm.model), "offset": self._recorded, "messages": []}
        if not self._recorded:
            request["tools"], request["schema"] = sent.tools, sent.schema
            if self._history:
                request["history"] = self._history.link
                del new[1 : 1 + self._history.link["count"]]
        request["messages"] = [message.as_chat() for message in new]
        return request

    def mark_recorded(self) -> None:
        self._recorded = len(self.messages)

    def history_after(self, answer: str, address: str) -> History:
        """Gives the history with this task and its answer added. Tool calls are not kept."""
        messages = (*self._opening, Message.of("assistant", answer))
        return History(messages, {"address": address, "call": call_name(1), "count": len(self._opening)})
