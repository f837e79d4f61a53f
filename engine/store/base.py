"""Where journals are kept: a narrow interface, and the choice of what stands behind it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.journal.events import Command, Event, PauseOpened, RunCreated


class Lease(Protocol):
    """The right to run one run. It ends with `release`, or with the process that holds it."""

    def append(self, events: Sequence[Event], *, sync: bool = False, summary: bytes | None = None) -> None:
        """Commits all or none. `sync` also survives power loss. `summary` is the result after these events."""

    def release(self) -> None: ...


class Store(Protocol):
    """Every method raises StoreError when the store cannot be used. One store object serves any thread."""

    def create(self, run_id: str, created: RunCreated) -> None: ...

    def send(self, run_id: str, command: Command) -> bool:
        """Commits and syncs a command, filling in `by` if it is empty. False: its pause is no longer open."""

    def read(self, run_id: str, after: int = 0) -> Iterator[tuple[int, Event]]:
        """Events in order, each with a position to pass as `after`."""

    def read_commands(self, run_id: str, after: int) -> list[tuple[int, Event]]:
        """What others than the run's runner have written."""

    def wait(self, run_id: str, timeout: float) -> bool:
        """Blocks until the run may have new events, or for `timeout` seconds at most. False: it heard of none."""

    def created(self, run_id: str) -> RunCreated: ...

    def runs(self, prefix: str = "", limit: int | None = None) -> list[tuple[str, bytes | None]]:
        """Ids, newest first, each with its summary unless there has been an event since."""

    def open_pauses(self) -> list[tuple[str, PauseOpened]]:
        """Oldest first, each with its run's id."""

    def find_pauses(self, prefix: str) -> list[tuple[str, PauseOpened, bool]]:
        """Each with its run's id, and whether it is still open."""

    def lease(self, run_id: str) -> Lease | None:
        """None if another runner holds the run."""

    def is_leased(self, run_id: str) -> bool: ...

    def delete(self, run_id: str) -> None: ...

    def close(self) -> None: ...


def run_is_gone(run_id: str) -> StoreError:
    return StoreError(f"The run {run_id} is no longer in the store.")


def format_is_newer(place: object, found: int, known: int) -> StoreError:
    return StoreError(
        f"The store {place} was written by a newer version of Flowdeck (format {found}; "
        f"this one reads {known}). Upgrade Flowdeck to open it."
    )


class OpenPauses:
    """Keeps a store's open pauses decoded: the console asks for them several times a second, and they may be large.

    A pause's id covers all that it shows, so what is kept cannot go stale.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._kept: dict[str, tuple[str, PauseOpened]] = {}

    def with_ids(self, ids: Sequence[str]) -> list[tuple[str, PauseOpened]]:
        kept = dict(self._kept)
        for pause_id in set(ids) - set(kept):
            kept |= {pause.id: (run_id, pause) for run_id, pause, _ in self._store.find_pauses(pause_id)}
        self._kept = kept = {pause_id: kept[pause_id] for pause_id in ids if pause_id in kept}
        return list(kept.values())


def home() -> Path:
    if folder := os.environ.get("FLOWDECK_HOME"):
        return Path(folder).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("flowdeck")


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
