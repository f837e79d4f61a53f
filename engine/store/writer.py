"""The runner's side of the store: folds each event into the view at once, and commits them in batches."""

import asyncio

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.environment import Secrets
from flowdeck.engine.journal.events import Command, Event, RunStatus, RunStopped, Streamed
from flowdeck.engine.journal.summary import encode_summary
from flowdeck.engine.store.base import Lease, Store
from flowdeck.engine.store.reading import Follower, Listener


class Journal:
    def __init__(self, store: Store, lease: Lease, run_id: str, listener: Listener | None = None) -> None:
        self.store = store
        self._lease = lease
        self._listener = listener
        follower = Follower(store, run_id)
        follower.poll()
        self.view = follower.view
        self._position = follower.position
        self.secrets = Secrets(self.view.created.key_names)
        self._unsaved: list[Event] = []
        self._streams: dict[str, Streamed] = {}

    def emit(self, event: Event) -> None:
        """Saved with the next commit."""
        self._unsaved.append(event)
        self.view.apply(event)
        if self._listener:
            self._listener(self.view, event)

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
        batch.text += text
        batch.reasoning += reasoning

    def end_stream(self, address: str) -> None:
        self._streams.pop(address, None)

    def flush(self) -> None:
        """Commits all that waits, streamed text included."""
        batches, self._streams = self._streams, {}
        for address, batch in batches.items():
            (text, text_tail), (reasoning, reasoning_tail) = self._split(batch.text), self._split(batch.reasoning)
            if text or reasoning:
                self.emit(Streamed(address=address, text=text, reasoning=reasoning))
            if text_tail or reasoning_tail:
                self.stream(address, text_tail, reasoning_tail)
        self.commit()

    def send(self, command: Command) -> None:
        """The runner's own answers take the same road as anyone's, so that the first one wins."""
        self.commit()
        self.store.send(self.view.id, command)

    def take_commands(self) -> bool:
        commands = self.store.read_commands(self.view.id, self._position)
        for self._position, command in commands:
            self.view.apply(command)
            if self._listener:
                self._listener(self.view, command)
        return bool(commands)

    def stop(
        self,
        status: RunStatus,
        *,
        output: Data = None,
        error: str | None = None,
        variables: dict[str, Data] | None = None,
    ) -> None:
        seen = len(self.view.commands)
        error = self.secrets.hide(error)
        self.emit(RunStopped(status=status, commands_seen=seen, output=output, error=error, variables=variables))
        self.commit(summary=encode_summary(self.view))

    def _split(self, text: str) -> tuple[str, str]:
        """What is safe to store now, and what is held back as the possible start of a key."""
        text = self.secrets.hide(text.encode(errors="replace").decode())
        cut = len(text) - self.secrets.unsafe_tail(text)
        return text[:cut], text[cut:]
