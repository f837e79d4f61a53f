"""Keeps track of how much of a conversation the agent's own session holds, and words what it lacks."""

from typing import Any

from flowdeck.engine.agents.conversation import Conversation
from flowdeck.engine.agents.outside.connection import AgentConnection, RefusedError
from flowdeck.engine.base.data import digest, shorten
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.journal import notes
from flowdeck.engine.language import prompts


class Session:
    def __init__(self, frame: Frame, conversation: Conversation, inherited: notes.Session | None) -> None:
        self._frame, self._messages = frame, conversation.messages
        note = frame.node.note(notes.SESSION)
        known = note.values if note else inherited
        if known is None or known["digest"] != self._digest(known["count"]):
            known = _empty("")
        self.state = known

    async def open(self, agent: AgentConnection) -> None:
        await agent.initialize()
        if self.state["id"]:
            try:
                return await agent.load_session(self.state["id"])
            except RefusedError as error:
                why = shorten(str(error).partition(". Mend")[0], 200)
                self._frame.warn(
                    f"the agent {why}, so it starts anew from the messages so far, without its earlier tool calls. "
                    "Use an agent that can load a session, on the same machine and with the same HOME"
                )
        await agent.new_session()
        self.state = _empty(agent.session_id)
        return None

    def unsent(self) -> list[str]:
        """Gives what the session has not been told: new messages or, for a new session, the whole conversation."""
        if count := self.state["count"]:
            return [message.text for message in self._messages[count:] if message.role == "user"]
        system, *rest = self._messages
        answered = max((place + 1 for place, message in enumerate(rest) if message.role != "user"), default=0)
        earlier = "\n\n".join(f"{message.role}: {message.text}" for message in rest[:answered])
        return [
            system.text if system.text != prompts.DEFAULT_SYSTEM else "",
            earlier and prompts.CONVERSATION_SO_FAR.format(messages=earlier),
            *(message.text for message in rest[answered:]),
        ]

    def mark_sent(self) -> None:
        count = len(self._messages)
        self.save(count=count, digest=self._digest(count), is_busy=True)

    def save(self, **changes: Any) -> None:
        state: Any = {**self.state, **changes}
        self.state = state
        self._frame.record(notes.SESSION, self.state)

    def _digest(self, count: int) -> str:
        # A follow-up fills the system prompt anew, and a reviewer may have edited an answer.
        said = [message.text for message in self._messages[:count] if message.role == "user"]
        return digest(self._frame.run.hide(said))


def _empty(session_id: str) -> notes.Session:
    return notes.Session(id=session_id, count=0, digest="", cost=0, is_busy=False)
