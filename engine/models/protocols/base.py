"""What every protocol's module is given, and what it offers."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeVar
from urllib.parse import urlsplit, urlunsplit

import msgspec

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.messages import Message, Reasoning
from flowdeck.engine.models.assembler import Assembler
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.faults import TransportError

T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    """A request that has been fitted to its model."""

    endpoint: Endpoint
    # Their only reasoning is this model's own.
    messages: list[Message]
    # Each has a `name`, `parameters` and maybe a `description`.
    tools: list[dict[str, Data]]
    schema: dict[str, Data] | None
    # By their names in Chat Completions. Only those that the protocol lists.
    settings: dict[str, Data]
    # The attachments in base64, by digest.
    files: Mapping[str, str] = field(default_factory=dict, repr=False)


class Reader(ABC):
    """Reads one reply into an assembler."""

    def __init__(self, reply: Assembler) -> None:
        self.reply = reply
        # The stream's last event has come.
        self.is_over = False

    @abstractmethod
    def read(self, event: bytes | bytearray) -> None:
        """Takes one event of a stream, or a whole reply. Raises TransportError if it reports a fault."""

    @abstractmethod
    def state(self) -> Data:
        """Gives what the provider wants back with this reply, if anything."""


class WireProtocol(Protocol):
    """A module of this package."""

    NAME: str
    # The settings that it can send.
    SETTINGS: frozenset[str]

    def address(self, endpoint: Endpoint, environment: Mapping[str, str]) -> tuple[str, dict[str, str]]:
        """Gives the URL and the headers."""

    def body(self, call: Call) -> dict[str, Data]: ...

    def reader(self, reply: Assembler) -> Reader: ...


def state_of(message: Message) -> Data:
    return next((part.state for part in message.parts_of(Reasoning)), None)


def url_with(base: str, path: str, *, without: tuple[str, ...] = ()) -> str:
    """Adds a path to an address, after taking off the endings in `without`. A query is kept."""
    parts = urlsplit(base)
    start = parts.path.rstrip("/")
    for ending in without:
        start = start.removesuffix(ending)
    return urlunsplit(parts._replace(path=start + path))


def bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def decode(event: bytes | bytearray, decoder: msgspec.json.Decoder[T]) -> T:
    try:
        return decoder.decode(event)
    except (ValueError, RecursionError) as error:
        try:
            # Unlike msgspec, this takes half of a surrogate pair, which a server that splits an emoji sends.
            read: T = msgspec.convert(json.loads(event), decoder.type)
        except (ValueError, RecursionError):
            raise TransportError(f"a piece of the reply could not be read: {error}") from None
        return read


def arguments_object(arguments: str) -> Data:
    """The agent loop keeps only calls whose arguments are a JSON object."""
    return json.loads(arguments or "{}")
