"""Reads a run's journal as public events."""

from collections.abc import Iterator
from typing import TypedDict

from msgspec import UNSET

from flowdeck.engine.api import event_types as public
from flowdeck.engine.base.data import as_text
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.mailbox import Letter
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.result import OpenReview, UsageTotal
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.reading import Follower

_ENDED = ("completed", "failed", "limit", "cancelled")
# A runner's death is no event, so a follower also looks this often.
_FOLLOW_SECONDS = 0.25


class _Place(TypedDict):
    run: str
    address: str
    at: float


class EventReader:
    """Gives each event once. Without `follow` it stops at the journal's end; with it, once the run ends or waits."""

    def __init__(self, store: Store, run_id: str, *, follow: bool) -> None:
        self._store, self._follow = store, follow
        self._follower = Follower(store, run_id)
        self.view = self._follower.view
        self._translator = _Translator(self.view)
        self._has_read = False

    def __iter__(self) -> Iterator[public.RunEvent]:
        while (batch := self.next_batch()) is not None:
            yield from batch

    def next_batch(self) -> list[public.RunEvent] | None:
        """Returns what is new, which may be nothing after a short wait. None: there is no more."""
        if self._has_read and not self._follow:
            return None
        batch = [] if self._has_read else list(self._translator.opening())
        self._has_read = True
        self._follower.poll(lambda _, event: batch.extend(self._translator.translate(event)))
        # After any event there is one more look, since the caller may have answered a review meanwhile.
        if batch:
            return batch
        if not self._follow or self.view.status != "running":
            return None
        self._store.wait(self.view.id, _FOLLOW_SECONDS)
        return []


class _Translator:
    def __init__(self, view: RunView) -> None:
        self._view = view
        # By address: the text given out so far of a reply that has not ended well yet.
        self._sent: dict[str, str] = {}
        self._open_reviews: dict[str, None] = {}
        self._queued: list[Letter] = []

    def opening(self) -> Iterator[public.RunEvent]:
        created = self._view.created
        for text in created.warnings:
            yield public.WarningEvent(**self._place("", created), message=text)

    def translate(self, event: ev.Event) -> Iterator[public.RunEvent]:
        """Call it once the view holds the event."""
        nodes = self._view.nodes
        yield from self._messages(event)
        match event:
            case ev.NodeStarted():
                yield _started(nodes[event.address], self._place(event.address, event))
            case ev.NodeEnded():
                yield from self._discard(self._place(event.address, event))
                yield _ended(nodes[event.address], event, self._place(event.address, event))
            case ev.Streamed() if _streams_text(nodes[event.address]):
                yield from self._catch_up(nodes[event.address].streamed, self._place(event.address, event))
            case ev.EffectEnded(error=None):
                yield from self._finish_text(event)
            case ev.PauseOpened() | ev.Answered() | ev.PauseWithdrawn():
                yield from self._review(event)
            case ev.Compacted(turn=turn, tokens_before=before, tokens_after=after):
                place = self._place(event.address, event)
                yield public.CompactedEvent(**place, turn=turn, tokens_before=before, tokens_after=after)
            case ev.Warned():
                yield public.WarningEvent(**self._place(event.address, event), message=event.text)
            case ev.RunStopped() if event.status in _ENDED:
                yield from self._run_ended(event)

    def _messages(self, event: ev.Event) -> Iterator[public.RunEvent]:
        if isinstance(event, ev.MessageSent) and (letter := self._view.mailbox.get(event.id)):
            self._queued.append(letter)
            place = self._place(event.address, event)
            yield public.MessageSentEvent(**place, id=event.id, to=letter.recipient, text=event.text, by=event.by)
        elif isinstance(event, ev.MessageDelivered):
            place = self._place(event.address, event)
            yield public.MessageDeliveredEvent(**place, id=event.id, text=event.text, by=event.by, turn=event.turn)
        for sent in (letter.sent for letter in self._queued if letter.status == "undelivered"):
            place = self._place(sent.address, event)
            yield public.MessageUndeliveredEvent(**place, id=sent.id, text=sent.text, by=sent.by)
        self._queued = [letter for letter in self._queued if letter.status == "queued"]

    def _place(self, address: str, event: ev.Event) -> _Place:
        return {"run": self._view.id, "address": address, "at": event.at}

    def _catch_up(self, text: str, place: _Place, *, is_whole: bool = False) -> Iterator[public.RunEvent]:
        """Gives out the part of `text` that is new. A retry that starts with the same words does not repeat them."""
        sent = self._sent.get(place["address"], "")
        if not text.startswith(sent):
            # A stored reply may have lost the blank space around what was streamed.
            shown, wanted = sent.lstrip(), text.lstrip()
            if shown.strip() == wanted.strip() or (shown.startswith(wanted) and not is_whole):
                return
            if wanted.startswith(shown):
                text = sent + wanted.removeprefix(shown)
            else:
                yield from self._discard(place)
                sent = ""
        if len(text) > len(sent):
            self._sent[place["address"]] = text
            yield public.TextEvent(**place, text=text[len(sent) :])

    def _finish_text(self, ended: ev.EffectEnded) -> Iterator[public.RunEvent]:
        """The store drops streamed pieces at this point, so whatever was missed comes from the result."""
        place = self._place(ended.address, ended)
        if ended.kind == "model":
            yield from self._catch_up(ended.result["text"], place, is_whole=True)
        elif ended.kind == "function" and ended.result.get("streamed"):
            yield from self._catch_up(ended.result["output"], place, is_whole=True)
        self._sent.pop(ended.address, None)

    def _discard(self, place: _Place) -> Iterator[public.RunEvent]:
        if sent := self._sent.pop(place["address"], ""):
            yield public.TextDiscardedEvent(**place, text=sent)

    def _review(self, event: ev.PauseOpened | ev.Answered | ev.PauseWithdrawn) -> Iterator[public.RunEvent]:
        pause = self._view.pauses[event.id]
        place = self._place(pause.opened.address, event)
        if isinstance(event, ev.PauseOpened):
            if event.id not in self._open_reviews and pause.answer is None:
                self._open_reviews[event.id] = None
                yield public.ReviewOpenedEvent(**place, id=event.id, review=OpenReview.of(self._view.id, event))
            return
        was_open = event.id in self._open_reviews
        self._open_reviews.pop(event.id, None)
        if isinstance(event, ev.Answered):
            yield public.ReviewAnsweredEvent(
                **place,
                id=event.id,
                action=event.action,
                by=event.by,
                note=event.note,
                edited=event.edit is not UNSET,
                values=event.values,
            )
        elif was_open:
            yield public.ReviewWithdrawnEvent(**place, id=event.id)

    def _run_ended(self, event: ev.RunStopped) -> Iterator[public.RunEvent]:
        if event.status in ev.FINAL_STATUSES:
            for review_id in list(self._open_reviews):
                yield from self._review(ev.PauseWithdrawn(id=review_id, at=event.at))
            for address in list(self._sent):
                yield from self._discard(self._place(address, event))
        stopped = self._view.stopped
        yield public.RunEndedEvent(
            **self._place("", event),
            status=event.status,
            output=event.output,
            error=event.error,
            failure=stopped.failure if stopped else None,
            usage=UsageTotal.of(self._view.usage),
        )


def _streams_text(node: Node) -> bool:
    """Commands and tools stream too, but their result is not what they streamed, so it comes only at their end."""
    last = node.attempts[-1] if node.attempts else None
    return not (last and last.started and not last.ended and last.started.kind in ("shell", "tool"))


def _started(node: Node, place: _Place) -> public.RunEvent:
    detail = node.detail or {}
    if node.kind == "delegation":
        team, leader, member = detail["team"], detail["leader"], detail["member"]
        return public.DelegationEvent(**place, team=team, leader=leader, member=member, task=as_text(detail["task"]))
    if node.kind == "tool":
        return public.ToolCallEvent(**place, tool=detail["tool"], arguments=detail["arguments"])
    return public.StepStartedEvent(**place, name=node.name, kind=node.kind)


def _ended(node: Node, ended: ev.NodeEnded, place: _Place) -> public.RunEvent:
    detail, status, failure = node.detail or {}, ended.state, node.failure
    output = None if ended.output is UNSET else ended.output
    if node.kind == "delegation":
        return public.DelegationEndedEvent(
            **place, member=detail["member"], status=status, output=output, failure=failure
        )
    if node.kind == "tool":
        call = node.attempts[-1].ended if node.attempts else None
        output = call.result if call and status == "done" else None
        return public.ToolResultEvent(**place, tool=detail["tool"], status=status, output=output, failure=failure)
    usage = UsageTotal.of(node.usage)
    return public.StepEndedEvent(
        **place, name=node.name, kind=node.kind, status=status, output=output, failure=failure, usage=usage
    )
