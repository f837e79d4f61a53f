"""What every store of journals does, and the choice between SQLite and PostgreSQL."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Protocol

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.base.home import home as home
from flowdeck.engine.journal.events import (
    Command,
    Event,
    Noted,
    PauseOpened,
    ResumeAsked,
    RunCreated,
    Sent,
    Warned,
    encode_event,
)
from flowdeck.engine.journal.moves import moved
from flowdeck.engine.journal.summary import decode_summary
from flowdeck.engine.store.blobs import blob_digest, key_of, keys_named_in
from flowdeck.engine.store.packing import Packer
from flowdeck.engine.store.tokens import TokenTables
from flowdeck.engine.store.unpacking import Unpacker, UnreadableRunError, Values, run_is_damaged

FORMAT_VERSION = 2
# The largest value that a preview loads.
_SHOWN_BYTES = 256 * 1024


class RunGoneError(StoreError):
    def __init__(self, run_id: str) -> None:
        super().__init__(f"The run {run_id} is no longer in the store.")


class Lease(Protocol):
    """The right to run one run. It ends with `release`, or with the process that holds it."""

    def append(self, events: Sequence[Event], *, sync: bool = False, summary: bytes | None = None) -> None:
        """Commits all or none. `sync` also survives power loss. `summary` is the run's after these events."""

    def release(self) -> None: ...


class Store(ABC):
    """Every method raises StoreError when the store cannot be used. One store object serves any thread.

    A `brief` event has a placeholder or a preview for each large value, and is only for lists.
    """

    def __init__(self) -> None:
        # The console asks for these several times a second. A pause's id covers all that it shows, so none goes stale.
        self._open_pauses: dict[bool, dict[str, tuple[str, PauseOpened] | None]] = {True: {}, False: {}}
        # For each run: the position up to which this version is known to read it.
        self._readable_to: dict[str, int] = {}

    @abstractmethod
    def create(self, run_id: str, created: RunCreated, blobs: Sequence[bytes] = ()) -> None:
        """Stores a new run, together with the blobs that it starts with."""

    def send(self, run_id: str, command: Command) -> bool:
        """Commits and syncs a command, filling in `by` if it is empty. False: its pause is no longer open.

        It refuses a run that this version cannot read, since it cannot tell what the command would do there.
        """
        return self.send_all([(run_id, command)])[0]

    def send_all(self, commands: Sequence[tuple[str, Command]]) -> list[bool]:
        """Does what `send` does for each run's id and command, in one commit."""
        for run_id in dict(commands):
            self.require_readable(run_id)
        return self._send(commands) if commands else []

    def require_readable(self, run_id: str) -> None:
        """Raises UnreadableRunError if the run has a newer version's event, or a damaged one."""
        if not decode_summary(self.saved_summary(run_id)):
            for position, _ in self.read(run_id, self._readable_to.get(run_id, 0), brief=True):
                self._readable_to[run_id] = position

    def read(
        self, run_id: str, after: int = 0, *, brief: bool = False, values: Values | None = None
    ) -> Iterator[tuple[int, Event]]:
        """Yields events in order, each with a position to pass as `after`. Equal large values are one object."""
        unpacker = Unpacker(run_id, self._blobs, values, brief=brief)
        for page in self._pages(run_id, after):
            yield from unpacker.events(page)

    @abstractmethod
    def read_commands(self, run_id: str, after: int) -> list[tuple[int, Event]]:
        """Lists what others than the run's runner have written."""

    @abstractmethod
    def wait(self, run_id: str, timeout: float) -> bool:
        """Blocks until the run may have new events, or for `timeout` seconds at most. False: it heard of none."""

    def created(self, run_id: str, *, brief: bool = False) -> RunCreated:
        """Gives the event that created the run, with its folder and its flow where they are now."""
        created = self.first_event(run_id, brief=brief)[1]
        sent = self._commands_holding(run_id, b'"move":{"folder":')
        moves = [command.move for command in sent if isinstance(command, ResumeAsked) and command.move]
        return moved(created, moves[-1]) if moves else created

    def first_event(self, run_id: str, *, brief: bool = False, values: Values | None = None) -> tuple[int, RunCreated]:
        """Gives the event that created the run, after its position."""
        if (row := self._end_row(run_id, last=False)) is None:
            raise RunGoneError(run_id)
        event = Unpacker(run_id, self._blobs, values, brief=brief).event(row[1])
        if not isinstance(event, RunCreated):
            raise run_is_damaged(run_id, "its first event is missing")
        return row[0], event

    def last_event(self, run_id: str, *, brief: bool = False) -> Event:
        """Gives the last event that is no command and no remark. With `brief`, a very large output is cut short."""
        unpacker, before = Unpacker(run_id, self._blobs, brief=brief, shown_bytes=_SHOWN_BYTES), sys.maxsize
        while row := self._end_row(run_id, last=True, before=before):
            if not isinstance(event := unpacker.event(row[1]), Sent | Warned | Noted):
                return event
            before = row[0]
        raise RunGoneError(run_id)

    @abstractmethod
    def runs(self, prefix: str = "", limit: int | None = None) -> list[tuple[str, bytes | None]]:
        """Lists ids, newest first, each with its summary unless there has been an event since.

        Evals and their runs are found only by a `prefix`, and those runs come last.
        """

    @abstractmethod
    def evals(self, limit: int | None = None) -> list[tuple[str, bytes | None]]:
        """Lists evals as `runs` lists runs."""

    @abstractmethod
    def runs_of_eval(self, eval_id: str) -> list[str]:
        """Lists the runs of its rows and of its judge."""

    def saved_summary(self, run_id: str) -> bytes | None:
        return dict(self.runs(run_id)).get(run_id)

    def open_pauses(self, *, brief: bool = False) -> list[tuple[str, PauseOpened]]:
        """Lists the oldest first, each with its run's id. One that cannot be read is left out; its run says why."""
        known = self._open_pauses[brief]
        self._open_pauses[brief] = now = {
            pause_id: known[pause_id] if pause_id in known else self._readable_pause(pause_id, brief)
            for pause_id in self._open_pause_ids()
        }
        return [found for found in now.values() if found]

    def iter_open_pauses(self) -> Iterator[tuple[str, PauseOpened]]:
        """Yields what `open_pauses` lists, whole, and keeps none of them."""
        return filter(None, (self._readable_pause(pause_id, brief=False) for pause_id in self._open_pause_ids()))

    def find_pauses(self, prefix: str, *, brief: bool = False) -> list[tuple[str, PauseOpened, bool]]:
        """Lists each with its run's id, and whether it is still open."""
        found = []
        for run_id, data, state in self._pause_rows(prefix):
            pause = Unpacker(run_id, self._blobs, brief=brief).event(data)
            assert isinstance(pause, PauseOpened)
            found.append((run_id, pause, state == "open"))
        return found

    def preview_pause(self, pause_id: str) -> PauseOpened | None:
        """Gives a brief pause whose message and content are whole, unless they are very large."""
        for run_id, data, _ in self._pause_rows(pause_id):
            pause = Unpacker(run_id, self._blobs, brief=True, shown_bytes=_SHOWN_BYTES).event(data)
            if isinstance(pause, PauseOpened):
                return pause
        return None

    def put_blob(self, run_id: str, data: bytes) -> str:
        """Stores the bytes and returns their digest. They stay while this run does, or any whose events name it."""
        self._put(run_id, Packer([data]))
        return blob_digest(data)

    def get_blob(self, digest: str) -> bytes:
        for _, data in self._blobs(keys_named_in(digest.encode())):
            return data
        raise StoreError(f"The store does not hold {digest}. It was pruned with its run, or is damaged.")

    @property
    @abstractmethod
    def tokens(self) -> TokenTables: ...

    @abstractmethod
    def lease(self, run_id: str) -> Lease | None:
        """Gives None if another runner holds the run."""

    @abstractmethod
    def is_leased(self, run_id: str) -> bool: ...

    @abstractmethod
    def delete(self, run_id: str) -> None:
        """Deletes the run, and the blobs that no other run refers to."""

    @abstractmethod
    def reclaim_space(self) -> None:
        """Gives the space of what was deleted back to the disk, where that is worth it."""

    @abstractmethod
    def close(self) -> None: ...

    def _unpacker(self, run_id: str) -> Unpacker:
        return Unpacker(run_id, self._blobs)

    def _blobs(self, keys: Collection[bytes]) -> Iterator[tuple[bytes, bytes]]:
        """Leaves out a blob that is missing, or that no longer fits its digest."""
        for key, chunks in self._blob_chunks(keys):
            data, has_chunks = b"".join(chunks), bool(chunks)
            chunks.clear()
            if has_chunks and key_of(data) == key:
                yield key, data

    def _readable_pause(self, pause_id: str, brief: bool) -> tuple[str, PauseOpened] | None:
        with suppress(UnreadableRunError):
            for run_id, pause, _ in self.find_pauses(pause_id, brief=brief):
                if pause.id == pause_id:
                    return run_id, pause
        return None

    @abstractmethod
    def _send(self, commands: Sequence[tuple[str, Command]]) -> list[bool]: ...

    def _commands_holding(self, run_id: str, text: bytes) -> list[Event]:
        """Lists, in order, the commands whose JSON has this text. A database overrides it, and searches for them."""
        return [event for _, event in self.read_commands(run_id, 0) if text in encode_event(event)]

    @abstractmethod
    def _put(self, run_id: str, packer: Packer) -> None: ...

    @abstractmethod
    def _blob_chunks(self, keys: Collection[bytes]) -> Iterable[tuple[bytes, list[bytes]]]: ...

    @abstractmethod
    def _pages(self, run_id: str, after: int) -> Iterator[list[tuple[int, bytes]]]: ...

    @abstractmethod
    def _end_row(self, run_id: str, *, last: bool, before: int = sys.maxsize) -> tuple[int, bytes] | None: ...

    @abstractmethod
    def _open_pause_ids(self) -> list[str]: ...

    @abstractmethod
    def _pause_rows(self, prefix: str) -> list[tuple[str, bytes, str]]:
        """Lists the run's id, the stored event and the state of each pause whose id starts so."""


def format_is_newer(place: object, found: int, known: int) -> StoreError:
    return StoreError(
        f"The store {place} was written by a newer version of Flowdeck (format {found}; "
        f"this one reads {known}). Upgrade Flowdeck to open it."
    )


def migration_failed(cause: StoreError) -> StoreError:
    return StoreError(f"{cause} It needs migrating to format {FORMAT_VERSION}, and is still whole in format 1.")


def open_store() -> Store:
    """SQLite under the home folder, unless FLOWDECK_STORE names a PostgreSQL database."""
    if not (url := os.environ.get("FLOWDECK_STORE", "").strip()):
        from flowdeck.engine.store.sqlite import SqliteStore

        return SqliteStore(home())
    # The value is never repeated, as it may hold a password.
    if not url.startswith(("postgresql://", "postgres://")):
        raise StoreError("FLOWDECK_STORE must start with postgresql://. Unset it to keep runs on this machine.")
    try:
        from flowdeck.engine.store.postgres import open_postgres
    except ImportError as error:
        raise StoreError("A PostgreSQL store needs an extra: in Flowdeck's clone, pip install '.[postgres]'") from error
    return open_postgres(url)
