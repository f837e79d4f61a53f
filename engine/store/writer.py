"""The runner's side of the store: folds each event into the view at once, and commits them in batches."""

import asyncio
import os
import time
from collections.abc import Iterable
from typing import TypeVar

import msgspec

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.key_references import KeyReferences
from flowdeck.engine.base.keys import Secrets
from flowdeck.engine.journal.events import Activity, Command, Event, RunStatus, RunStopped, Sent, Streamed, Warned
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.sent_log import NOT_SENT
from flowdeck.engine.journal.summary import encode_summary
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.base import Lease, Store
from flowdeck.engine.store.reading import Follower, Listener

T = TypeVar("T")


class Journal:
    def __init__(self, store: Store, lease: Lease, run_id: str, listener: Listener | None = None) -> None:
        self.store = store
        self._lease = lease
        self._listener = listener
        follower = Follower(store, run_id)
        follower.poll()
        # What the runner works from, and what everyone else sees. They differ only in keys that the person wrote.
        self.view = self.stored_view = follower.view
        self._references = KeyReferences()
        self._position = follower.position
        self.secrets = Secrets(self.view.created.key_names, os.environ)
        self._unsaved: list[Event] = []
        self._streams: dict[str, Streamed] = {}

    def use_keys(self, secrets: Secrets, references: KeyReferences) -> None:
        """Sets what is masked. With any references, `view` is replaced by one that has their texts in their place."""
        self.secrets, self._references = secrets, references
        secrets.written = set(references.texts.values())
        if references.texts:
            self.commit()
            follower, self.view = self._read(self.view.id)
            self.stored_view, self._position = follower.view, follower.position

    def load_view(self, run_id: str) -> RunView:
        """Reads another run, with the keys that the person wrote in this one in place of their references."""
        return self._read(run_id)[1]

    def conceal(self, record: T) -> T:
        """Puts a reference in place of each key that the person wrote."""
        return self._references.conceal(record)

    def emit(self, event: Event) -> None:
        """Saved with the next commit."""
        stored = self._references.conceal(event)
        self._unsaved.append(stored)
        self._apply(event, stored)

    def commit(self, *, sync: bool = False, summary: bytes | None = None) -> None:
        if self._unsaved:
            self._lease.append(self._unsaved, sync=sync, summary=summary)
            self._unsaved = []

    async def commit_together(self) -> None:
        """Commits once the other branches that are ready have had their turn, so that one commit serves them all."""
        batch = self._unsaved
        await asyncio.sleep(0)
        if self._unsaved is batch:
            self.commit()

    def stream(self, address: str, text: str, reasoning: str = "") -> None:
        if (batch := self._streams.get(address)) is None:
            batch = self._streams[address] = Streamed(address=address)
        if text:
            batch.activity = None
        batch.text += text
        batch.reasoning += reasoning

    def show_activity(self, address: str, activity: Activity) -> None:
        """Adds to the stream what the model is doing. Of those in one batch, only the last is kept."""
        self.stream(address, "")
        self._streams[address].activity = activity

    def end_stream(self, address: str) -> None:
        self._streams.pop(address, None)

    def flush(self) -> None:
        """Commits all that waits, streamed text included."""
        batches, self._streams = self._streams, {}
        for address, batch in batches.items():
            (text, text_tail), (reasoning, reasoning_tail) = self._split(batch.text), self._split(batch.reasoning)
            if activity := batch.activity:
                activity.tool = self.secrets.hide(activity.tool)
            if text or reasoning or activity:
                self.emit(Streamed(address=address, text=text, reasoning=reasoning, activity=activity))
            if text_tail or reasoning_tail:
                self.stream(address, text_tail, reasoning_tail)
        self.commit()

    def send(self, command: Command) -> None:
        """The runner's own answers take the same road as anyone's, so that the first one wins."""
        self.commit()
        self.store.send(self.view.id, self._references.conceal(command))

    def take_commands(self) -> bool:
        commands = self.store.read_commands(self.view.id, self._position)
        for self._position, command in commands:
            self._apply(self._references.reveal(command), command)
        return bool(commands)

    def stop(
        self,
        status: RunStatus,
        *,
        output: Data = None,
        error: str | None = None,
        failure: Failure | None = None,
        variables: dict[str, Data] | None = None,
    ) -> None:
        seen = len(self.view.commands)
        error = self.secrets.hide(error)
        if failure:
            failure = msgspec.structs.replace(failure, reason=self.secrets.hide(failure.reason))
        self.emit(
            RunStopped(
                status=status, commands_seen=seen, output=output, error=error, failure=failure, variables=variables
            )
        )
        self.commit(summary=encode_summary(self.stored_view))

    def record_sent(self, sent: Sent, warnings: Iterable[str] = ()) -> None:
        """Commits what was sent about the run. One that has stopped keeps its duration, and gets a new summary."""
        at_rest = not self.view.has_work
        sent.at = self.view.last_event_at if at_rest else time.time()
        sent.commands_seen = len(self.view.commands) if at_rest else None
        for text in map(self.secrets.hide, warnings):
            if not self.view.warnings.has("", text):
                self.emit(Warned(address="", text=text, topic=NOT_SENT, at=sent.at))
        self.emit(sent)
        self.commit(summary=encode_summary(self.stored_view) if at_rest else None)

    def _apply(self, event: Event, stored: Event) -> None:
        self.view.apply(event)
        if self.stored_view is not self.view:
            self.stored_view.apply(stored)
        if self._listener:
            self._listener(self.stored_view, stored)

    def _read(self, run_id: str) -> tuple[Follower, RunView]:
        follower, reveal = Follower(self.store, run_id), self._references.reveal
        if not self._references.texts:
            follower.poll()
            return follower, follower.view
        view = RunView(run_id, reveal(follower.view.created))
        follower.poll(lambda _, event: view.apply(reveal(event)))
        view.runner_alive = follower.view.runner_alive
        return follower, view

    def _split(self, text: str) -> tuple[str, str]:
        """What is safe to store now, and what is held back as the possible start of a key."""
        text = self.secrets.hide(text.encode(errors="replace").decode())
        cut = len(text) - self.secrets.unsafe_tail(text)
        return text[:cut], text[cut:]
