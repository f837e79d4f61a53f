"""What people have said to a run's agents, and what became of each message."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from flowdeck.engine.base.data import shorten
from flowdeck.engine.journal.events import MessageDelivered, MessageSent

MessageStatus: TypeAlias = Literal["queued", "delivered", "undelivered"]

# The id of the message that starts a follow-up or a chat.
OPENING_ID = "opening"
_SCRIPTED = "script:"


def scripted_id(name: str, number: int) -> str:
    return f"{_SCRIPTED}{name}#{number}"


def is_typed(message_id: str) -> bool:
    """Says whether a person sent it while the run went on. A rerun gets the others from its own options."""
    return message_id != OPENING_ID and not message_id.startswith(_SCRIPTED)


@dataclass(slots=True, eq=False)
class Letter:
    """One message from a person."""

    sent: MessageSent
    delivered: MessageDelivered | None = None
    # Its recipient, or the whole run, ended without it.
    missed: bool = False

    @property
    def status(self) -> MessageStatus:
        if self.delivered:
            return "delivered"
        return "undelivered" if self.missed else "queued"

    @property
    def recipient(self) -> str:
        """The address of the agent that got it, or else whom it is for."""
        if self.delivered:
            return self.delivered.address
        return self.sent.address or self.sent.to or "the next agent"


class Mailbox:
    """Iterates over the run's messages, oldest first."""

    def __init__(self) -> None:
        self._letters: dict[str, Letter] = {}
        self._queued: dict[str, Letter] = {}
        self._delivered: dict[str, list[MessageDelivered]] = {}

    def __iter__(self) -> Iterator[Letter]:
        return iter(self._letters.values())

    def __len__(self) -> int:
        return len(self._letters)

    def get(self, message_id: str) -> Letter | None:
        return self._letters.get(message_id)

    @property
    def queued(self) -> list[Letter]:
        return list(self._queued.values())

    def delivered_at(self, address: str) -> list[MessageDelivered]:
        """Lists what one conversation has taken in, in order."""
        return self._delivered.get(address, [])

    def add(self, sent: MessageSent) -> None:
        if sent.id not in self._letters:
            self._letters[sent.id] = self._queued[sent.id] = Letter(sent)

    def deliver(self, event: MessageDelivered) -> None:
        # A script's message, a rerun's and the one that starts a follow-up were never queued.
        self.add(MessageSent(id=event.id, address=event.address, text=event.text, by=event.by, at=event.at))
        self._letters[event.id].delivered = event
        self._queued.pop(event.id, None)
        self._delivered.setdefault(event.address, []).append(event)

    def give_up(self, address: str | None = None) -> list[str]:
        """Marks what waits for this address, or with None all that waits, as undelivered. Gives a warning for each."""
        missed = [letter for letter in self._queued.values() if address in (None, letter.sent.address)]
        for letter in missed:
            letter.missed = True
            del self._queued[letter.sent.id]
        return list(map(_report, missed))


def _report(letter: Letter) -> str:
    return (
        f"The message from {letter.sent.by} to {letter.recipient} was not delivered, as no model call was left to "
        f'take it: "{shorten(letter.sent.text, 200)}". Once the run has completed, `flowdeck say` starts a follow-up.'
    )
