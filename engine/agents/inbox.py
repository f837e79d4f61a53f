"""Brings people's messages into one conversation, each exactly once.

A message enters only before a model call that has no reply on record, and `MessageDelivered` fixes its turn. A
replay reads those events alone, so what is sent later can never change a turn that has been taken.
"""

import asyncio
from collections.abc import Awaitable, Iterator
from typing import TypeVar

from flowdeck.engine.agents.conversation import Conversation, call_name
from flowdeck.engine.execution.carried_messages import message_to_carry, warn_of_messages_left_out
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.journal.events import MessageDelivered, MessageSent
from flowdeck.engine.journal.mailbox import OPENING_ID, scripted_id
from flowdeck.engine.journal.messages import Message
from flowdeck.engine.journal.speakers import is_speaker, names_of, step_of

T = TypeVar("T")


class Inbox:
    def __init__(self, frame: Frame, conversation: Conversation) -> None:
        self._frame, self._conversation, self._mailbox = frame, conversation, frame.run.view.mailbox
        # A manager's verdict or a route's choice is no conversation that anyone can join.
        self._listens = is_speaker(frame.node)
        self._added = 0
        # The texts that it has added to the conversation.
        self.told: list[str] = []

    def before_call(self, turn: int, *, is_new: bool) -> bool:
        """Adds the messages of this turn to the conversation, and says whether there were any."""
        added = self._replay(turn, reopens=False)
        if is_new and self._listens:
            added |= self._deliver(turn, reopens=False)
        return added

    def reopens(self, turn: int) -> bool:
        """Says whether a message came for an agent that answered at this turn, and adds it."""
        if self._replay(turn + 1, reopens=True):
            return True
        if not self._listens or self._answer_was_used(turn):
            return False
        self._frame.run.take_commands()
        if self._deliver(turn + 1, reopens=True):
            return True
        # Another item of a loop may yet turn out to be the conversation that a message was for.
        if self._frame.run.earlier and not any(node.kind == "item" for node in self._frame.node.lineage()):
            warn_of_messages_left_out(self._frame.run, self._frame.address)
        return False

    async def unless_interrupted(self, work: Awaitable[T]) -> T | None:
        """Gives None, having cancelled the work, if a message that cannot wait comes first."""

        def look() -> None:
            if not limit.expired() and any(sent.now for sent in self._queued()):
                limit.reschedule(0)

        limit, watchers = asyncio.timeout(None), self._frame.run.command_watchers
        try:
            async with limit:
                watchers.add(look)
                return await work
        except TimeoutError:
            if not limit.expired():
                raise
            return None
        finally:
            watchers.discard(look)

    def _replay(self, turn: int, *, reopens: bool) -> bool:
        before = self._added
        for event in self._mailbox.delivered_at(self._frame.address)[before:]:
            if event.turn > turn or (reopens and not event.reopens):
                break
            self._added += 1
            self._frame.scope.depend_on(event.at)
            # The message that starts a follow-up is its task.
            if event.id != OPENING_ID:
                self._conversation.messages.append(Message.of("user", event.text))
                self.told.append(event.text)
        return self._added > before

    def _deliver(self, turn: int, *, reopens: bool) -> bool:
        before = self._added
        while carried := message_to_carry(self._frame, self._conversation.digest, reopens=reopens):
            self._record(carried[0], turn, reopens, carried[1])
        for sent in [*self._scripted(turn), *self._queued()]:
            self._record(sent, turn, reopens)
        return self._added > before

    def _record(self, sent: MessageSent | MessageDelivered, turn: int, reopens: bool, carried_from: str = "") -> None:
        self._frame.run.emit(
            MessageDelivered(
                id=sent.id,
                address=self._frame.address,
                turn=turn,
                text=sent.text,
                by=sent.by,
                after=self._conversation.digest(),
                reopens=reopens,
                carried_from=carried_from,
            )
        )
        self._replay(turn, reopens=False)

    def _queued(self) -> list[MessageSent]:
        return [letter.sent for letter in self._mailbox.queued if self._listens and self._is_for_me(letter.sent)]

    def _is_for_me(self, sent: MessageSent) -> bool:
        node = self._frame.node
        if sent.address:
            return sent.address == step_of(node).address
        # Only one process may choose who gets a message with no address, or two could both take it.
        if self._frame.run.is_batch:
            return False
        return sent.to in names_of(node) if sent.to else node.kind != "delegation"

    def _scripted(self, turn: int) -> Iterator[MessageSent]:
        script = self._frame.run.options.script or {}
        for name, entries in script.get("messages", {}).items():
            for number, entry in enumerate(entries if name in names_of(self._frame.node) else ()):
                message_id = scripted_id(name, number)
                if entry["turn"] == turn and not self._mailbox.get(message_id):
                    yield MessageSent(id=message_id, text=entry["text"], by="the test")

    def _answer_was_used(self, turn: int) -> bool:
        """In a replay, says whether the run had gone on from the answer of this turn, which must then stand."""
        node = self._frame.node
        last = node.attempts[-1]
        if node.ended or last.name != call_name(turn) or not last.ended:
            return True
        later = [pause.opened.at for pause in node.pauses]
        later += [child.started_at or 0 for child in node.children if child.kind not in ("tool", "delegation")]
        return any(at > last.ended.at for at in later)
