"""For a rerun: the messages that people gave the earlier run's agents."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from flowdeck.engine.base.data import shorten
from flowdeck.engine.journal.events import MessageDelivered
from flowdeck.engine.journal.mailbox import is_typed
from flowdeck.engine.journal.view import RunView

if TYPE_CHECKING:
    from flowdeck.engine.execution.frame import Frame
    from flowdeck.engine.execution.run import Run


def message_to_carry(
    frame: "Frame", digest: Callable[[], str], *, reopens: bool
) -> tuple[MessageDelivered, str] | None:
    """Finds a message that followed the conversation with this digest, and the run that it was first given in."""
    candidates = [(view, event) for view, event in _not_given_again(frame.run) if event.reopens == reopens]
    now = digest() if candidates else ""
    for view, event in candidates:
        if event.after == now and not _was_for_a_twin(view, event, frame.address):
            return event, event.carried_from or view.id
    return None


def warn_of_messages_left_out(run: "Run", address: str | None = None) -> None:
    """Warns of each message that this rerun has not given again, at one address or at all."""
    for _, event in _not_given_again(run):
        if address in (None, event.address):
            run.warn(
                f"The earlier run's message from {event.by} to {event.address} was not applied again, as the "
                f'conversation before it is not the same: "{shorten(event.text, 200)}". Put it in the flow, or say it '
                "again with `flowdeck say`."
            )


def _not_given_again(run: "Run") -> Iterator[tuple[RunView, MessageDelivered]]:
    seen = set()
    for view in run.earlier.views if run.earlier else ():
        for letter in view.mailbox:
            event = letter.delivered
            if event and is_typed(event.id) and event.id not in seen and not run.view.mailbox.get(event.id):
                seen.add(event.id)
                yield view, event


def _was_for_a_twin(earlier: RunView, event: MessageDelivered, address: str) -> bool:
    """Says whether the earlier run had this same conversation both here and elsewhere, and the message went there."""
    if address == event.address or address not in earlier.nodes:
        return False
    return _opening(earlier, address) == _opening(earlier, event.address)


def _opening(view: RunView, address: str) -> list[str]:
    """Gives the system prompt and the task of a conversation."""
    first = next((tried for tried in view.nodes[address].attempts if tried.model_request), None)
    texts = [message.text for message in first.new_messages()] if first else []
    said = [event for event in view.mailbox.delivered_at(address) if event.turn == 1]
    return [text for text in texts if text not in {event.text for event in said}]
