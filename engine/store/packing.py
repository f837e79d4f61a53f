"""Moves the large values of an event into blobs.

A packed event is two lines of JSON: the event with a placeholder for each large value, and then a reference to
each. A blob holds a value in the same way, so a large text is the same blob wherever it is nested.
"""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
from msgspec import Raw

from flowdeck.engine.base.data import shorten
from flowdeck.engine.journal.events import Event, Streamed, encode_event
from flowdeck.engine.store.blobs import Bytes, key_of, keys_named_in

# The size of a value's JSON from which it becomes a blob.
LARGE = 1024
_PREVIEW_LENGTH = 200
# Lists show these fields of an event, so their placeholder is the start of their text.
PREVIEWED = {"RunCreated": ("input",), "PauseOpened": ("message", "content"), "RunStopped": ("output",)}
# These stay whole. With a placeholder, a listed pause would be open to anyone, and a move could not be searched for.
_KEPT = ("approvers", "move")
_DEEPEST = 12
_PLACEHOLDERS = {ord("{"): Raw(b"{}"), ord("["): Raw(b"[]"), ord('"'): Raw(b'""')}


class Reference(NamedTuple):
    path: tuple[str | int, ...]
    blob: bytes
    # The length of the whole value's JSON.
    size: int


_encode = msgspec.json.Encoder().encode
_decode_object = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_array = msgspec.json.Decoder(list[Raw]).decode
_decode_references = msgspec.json.Decoder(list[Reference]).decode


class Packer:
    """Packs the events of one commit, and collects the blobs that must be stored with them."""

    def __init__(self, blobs: Iterable[bytes] = ()) -> None:
        self.blobs: dict[bytes, Bytes] = {key_of(data): data for data in blobs}
        # Blobs that the events name by digest, which the run must keep too.
        self.named: set[bytes] = set()

    def pack_event(self, event: Event) -> bytes:
        # Streamed text is soon deleted, and its blobs would outlive it.
        return self.pack(encode_event(event), whole=type(event) is Streamed)

    def pack(self, event: bytes, *, whole: bool = False) -> bytes:
        """Turns an event's JSON into its stored form. With `whole`, its large values stay in it."""
        self.named.update(keys_named_in(event))
        if whole or len(event) < LARGE:
            return event
        fields = _decode_object(event)
        previewed = PREVIEWED.get(msgspec.json.decode(fields["event"]), ())
        references: list[Reference] = []
        for name, value in fields.items():
            if len(value) >= LARGE and name in previewed:
                references.append(Reference((name,), self._add(_join(*self._split(value, 1))), len(value)))
                fields[name] = Raw(_encode(_preview(value)))
            elif len(value) >= LARGE and name not in _KEPT:
                fields[name] = self._replace(value, name, references, 1)
        return bytes(_join(Raw(_encode(fields)), references))

    def _replace(self, value: Raw, key: str | int, references: list[Reference], depth: int) -> Raw:
        """Gives what stands in the value's place, and adds the references that restore it."""
        rest, inner = self._split(value, depth)
        if len(packed := _join(rest, inner)) < LARGE:
            references += [Reference((key, *path), blob, size) for path, blob, size in inner]
            return rest
        references.append(Reference((key,), self._add(packed), len(value)))
        return _PLACEHOLDERS.get(memoryview(value)[0], Raw(b"0"))

    def _split(self, value: Raw, depth: int) -> tuple[Raw, list[Reference]]:
        opening = chr(memoryview(value)[0])
        if opening not in "{[" or depth > _DEEPEST:
            return value, []
        children = _decode_object(value) if opening == "{" else _decode_array(value)
        places = children.items() if isinstance(children, dict) else enumerate(children)
        references: list[Reference] = []
        for key, child in [(key, child) for key, child in places if len(child) >= LARGE]:
            children[key] = self._replace(child, key, references, depth + 1)  # type: ignore[index]
        return Raw(_encode(children)) if references else value, references

    def _add(self, data: Bytes) -> bytes:
        self.blobs[key := key_of(data)] = data
        return key


def is_packed(data: bytes) -> bool:
    # Compact JSON has no line break of its own.
    return b"\n" in data


def split_packed(data: bytes) -> tuple[bytes, list[Reference]]:
    """Separates a stored event or value into its JSON, with placeholders, and its references."""
    text, _, references = data.partition(b"\n")
    return text, _decode_references(references) if references else []


def _join(text: Raw, references: list[Reference]) -> Bytes:
    return b"\n".join((memoryview(text), _encode(references))) if references else memoryview(text)


def _preview(value: Raw) -> str:
    if memoryview(value)[0] == ord('"'):
        return shorten(msgspec.json.decode(value), _PREVIEW_LENGTH)
    return shorten(bytes(memoryview(value)[:LARGE]).decode(errors="ignore"), _PREVIEW_LENGTH)
