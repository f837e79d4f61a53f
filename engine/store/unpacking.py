"""Turns stored rows back into events, and tells a newer version's event from a damaged one."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias

import msgspec

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.journal.events import Event, decode_event
from flowdeck.engine.journal.result import UnreadableStatus
from flowdeck.engine.store.packing import LARGE, PREVIEWED, Packer, Reference, is_packed, split_packed

# Large values that have been read, by their blob's key. Events that are read with the same one share each value.
Values: TypeAlias = dict[bytes, Data]
# Yields the key and the bytes of each of these blobs that the store has.
FetchBlobs: TypeAlias = Callable[[Collection[bytes]], Iterable[tuple[bytes, bytes]]]

_ROWS_A_FETCH = 64
# Even a brief event has these fields whole: they give a run its shape, or say what went wrong.
_STRUCTURE = ("plan", "address", "id", "name", "warnings", "error", "text", "brief_variables")
_SHOWN = {field for fields in PREVIEWED.values() for field in fields}
_UNKNOWN_NAME = re.compile(r"Invalid (?:enum )?value '([\w.-]{1,80})'")
_DAMAGE = (msgspec.DecodeError, UnicodeDecodeError, LookupError, TypeError)


class UnreadableRunError(StoreError):
    """One run cannot be read. The store and its other runs still work."""

    def __init__(self, status: UnreadableStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def run_is_damaged(run_id: str, reason: str) -> UnreadableRunError:
    message = f"The run {run_id} cannot be read: {reason}. It is damaged, and has been left as it is."
    return UnreadableRunError("damaged", message)


class Unpacker:
    """Reads the rows of one run.

    A `brief` event has a placeholder or a preview for each large value. Where it would have a preview, it has the
    whole value if that is no larger than `shown_bytes`.
    """

    def __init__(
        self, run_id: str, fetch: FetchBlobs, values: Values | None = None, *, brief: bool = False, shown_bytes: int = 0
    ) -> None:
        self._run_id, self._fetch, self._brief, self._shown_bytes = run_id, fetch, brief, shown_bytes
        self._values = {} if values is None else values

    def events(self, rows: Sequence[tuple[int, bytes]]) -> Iterable[tuple[int, Event]]:
        # Most pages are plain, and a packed row fails here. A true fault comes up again below, with its row.
        with suppress(*_DAMAGE):
            if not self._brief or all(len(data) < LARGE for _, data in rows):
                return [(position, decode_event(data)) for position, data in rows]
        return self._unpack(rows)

    def event(self, data: bytes) -> Event:
        try:
            return self._decode(data)
        except _DAMAGE as error:
            raise self._unreadable(data, error) from error

    def _unpack(self, rows: Sequence[tuple[int, bytes]]) -> Iterator[tuple[int, Event]]:
        """Fetches the blobs of several rows at once, which saves round trips to a server."""
        for start in range(0, len(rows), _ROWS_A_FETCH):
            group = rows[start : start + _ROWS_A_FETCH]
            with suppress(*_DAMAGE):
                self._load([reference for _, data in group for reference in self._wanted(split_packed(data)[1])])
            for position, data in group:
                yield position, self.event(data)

    def _decode(self, data: bytes) -> Event:
        event: Event
        if self._brief and len(data) >= LARGE and not is_packed(data):
            return self._shortened(data)
        text, references = split_packed(data)
        if not references:
            event = decode_event(text)
            return event
        # A placeholder does not fit a field that has parts of its own, so such an event is read whole.
        with suppress(msgspec.ValidationError):
            return self._restore_event(text, self._wanted(references))
        return self._restore_event(text, references)

    def _shortened(self, data: bytes) -> Event:
        """Makes a brief event of one that format 1 stored whole."""
        packer = Packer()
        if not is_packed(packed := packer.pack(data)):
            event: Event = decode_event(data)
            return event

        def fetch(keys: Collection[bytes]) -> list[tuple[bytes, bytes]]:
            return [(key, bytes(packer.blobs[key])) for key in keys]

        return Unpacker(self._run_id, fetch, brief=True, shown_bytes=self._shown_bytes).event(packed)

    def _wanted(self, references: list[Reference]) -> list[Reference]:
        return [reference for reference in references if not self._brief or self._stays_in_brief(reference)]

    def _stays_in_brief(self, reference: Reference) -> bool:
        field = reference.path[0]
        return field in _STRUCTURE or (field in _SHOWN and reference.size <= self._shown_bytes)

    def _restore_event(self, text: bytes, references: list[Reference]) -> Event:
        event: Event = msgspec.convert(self._restore(text, references), Event)
        return event

    def _restore(self, text: bytes, references: list[Reference]) -> Data:
        self._load(references)
        whole = msgspec.json.decode(text)
        for (*above, last), key, _ in references:
            if key not in self._values:
                raise LookupError("a large value is missing or has changed")
            container = whole
            for step in above:
                container = container[step]
            container[last] = self._values[key]
        return whole

    def _load(self, references: list[Reference]) -> None:
        if missing := {key for _, key, _ in references if key not in self._values}:
            for key, data in self._fetch(missing):
                if key not in self._values:
                    self._values[key] = self._restore(*split_packed(data))

    def _unreadable(self, data: bytes, error: Exception) -> UnreadableRunError:
        unknown = _UNKNOWN_NAME.match(str(error))
        if unknown and _is_json(data.partition(b"\n")[0]):
            return UnreadableRunError(
                "newer",
                f"The run {self._run_id} was written by a newer version of Flowdeck (this one does not know "
                f"{unknown[1]!r}). Upgrade Flowdeck to open it.",
            )
        return run_is_damaged(self._run_id, str(error))


def _is_json(text: bytes) -> bool:
    try:
        msgspec.json.decode(text)
    except _DAMAGE:
        return False
    return True
