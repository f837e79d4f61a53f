"""Holds a run to the `.env` values and model addresses that it began with, whichever terminal goes on with it.

A pin is a digest, never a value. So a later runner looks for the first value in `.env` and in its own terminal.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

import msgspec

from flowdeck.engine.base.data import digest
from flowdeck.engine.base.environment import Environment
from flowdeck.engine.base.keys import holds_key, without_password

_UNSET = ""
PinKind = Literal["value", "address", "key", "terminal"]


class Pin(msgspec.Struct, kw_only=True, omit_defaults=True, frozen=True):
    # "value": named in `.env`. "address": of a model. "key": taken from `.env`, where it may be rotated.
    # "terminal": the flow reads it and only the terminal gave it, so a change is flagged and not held back.
    kind: PinKind = "value"
    # Digests of the value in force, and of what `.env` said. Empty where there was none.
    value: str = _UNSET
    saved: str = _UNSET


Pins = dict[str, Pin]


def pins_for(
    environment: Environment, key_names: Collection[str], addresses: Iterable[str] = (), read: Iterable[str] = ()
) -> Pins:
    """Pins the names in `.env`, the model `addresses`, and the terminal's variables that the flow is seen to `read`."""

    def is_key(name: str) -> bool:
        return name in key_names or holds_key(name, environment.get(name, ""))

    pins = {name: _pin(environment, name, "terminal") for name in read if name in environment and not is_key(name)}
    for name, saved in environment.saved.items():
        if not is_key(name):
            pins[name] = _pin(environment, name, "value")
        elif saved and environment.get(name) == saved:
            pins[name] = Pin(kind="key")
    return pins | {name: _pin(environment, name, "address") for name in addresses}


@dataclass
class Restored:
    environment: Environment
    pins: Pins
    # The variables whose first value cannot be had. They are not in `environment`.
    lost: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def still_lost(self) -> list[str]:
        """A flow in Python may have set some of them itself since, as it did the first time."""
        first = {name: pin.value for name, pin in self.pins.items()}
        return [name for name in self.lost if _digest_of(self.environment.get(name)) != first.get(name)]


def restore(found: Environment, pins: Pins, *, may_change: Collection[str] = (), mending: bool = False) -> Restored:
    """Gives what was `found` here the run's first values.

    An edit of `.env` counts for the names in `may_change`. When someone is `mending` a run that failed, it counts for
    all, and so do the keys and model addresses of their terminal.
    """
    pins = {name: pin for name, pin in pins.items() if pin.kind != "terminal" or name not in found.saved}
    restoring = _Restoring(found, may_change, mending)
    if not mending:
        restoring.lose_doubtful(pins)
    for name, pin in pins.items():
        restoring.settle(name, pin)
    environment = Environment(restoring.variables, found.saved, found, found.pasted)
    changes = [f"{name} has changed since the run started, and is used as it is now." for name in restoring.taken]
    renewed = {name: _pin(environment, name, pins[name].kind) for name in restoring.taken}
    return Restored(environment, pins | renewed, restoring.lost, restoring.warnings + changes)


class _Restoring:
    """Decides the value of each variable in turn."""

    def __init__(self, found: Environment, may_change: Collection[str], mending: bool) -> None:
        self._found, self._may_change, self._mending = found, may_change, mending
        self.variables = dict(found)
        # The variables whose new value counts from now on.
        self.taken: list[str] = []
        self.lost: list[str] = []
        self.warnings: list[str] = []

    def lose_doubtful(self, pins: Pins) -> None:
        """With no pin, as in a run of the first release, nothing tells which of two values the run began with."""
        for name, saved in self._found.saved.items():
            here = self._found[name]
            if name not in pins and here != saved and name not in self._may_change and not holds_key(name, here):
                self.lost.append(name)

    def settle(self, name: str, pin: Pin) -> None:
        here, saved = self._found.get(name), self._found.saved.get(name)
        if pin.kind == "terminal":
            self._flag_change(name, pin)
        elif pin.kind == "key":
            if saved and not self._mending:
                self.variables[name] = saved
        elif self._mending and pin.kind == "address" and here != saved:
            if _digest_of(here) != pin.value:
                self.taken.append(name)
        elif self._edit_counts(name, pin):
            _put(self.variables, name, saved)
            self.taken.append(name)
        else:
            self._put_back(name, pin)

    def _flag_change(self, name: str, pin: Pin) -> None:
        if _digest_of(self._found.get(name)) != pin.value and not self._mending:
            self.warnings.append(
                f"{name} is not what it was in the terminal that started the run, and the later steps get it as it "
                "is now. To hold a run to one value, put it in .env."
            )

    def _edit_counts(self, name: str, pin: Pin) -> bool:
        is_edited = _digest_of(self._found.saved.get(name)) != pin.saved
        is_allowed = self._mending or name in self._may_change
        return is_edited and is_allowed and not _kept_by_terminal(pin, self._found.get(name))

    def _put_back(self, name: str, pin: Pin) -> None:
        """Looks for the first value, starting where it came from. It may also have been unset."""
        here, saved = self._found.get(name), self._found.saved.get(name)
        sources = (saved, here, None) if pin.value == pin.saved else (here, saved, None)
        first = [value for value in sources if _digest_of(value) == pin.value]
        _put(self.variables, name, first[0] if first else None)
        if not first:
            self.lost.append(name)
        elif self._mending and here not in (saved, first[0]):
            self.warnings.append(f"The run keeps its own {name}, not this terminal's. To change it, edit .env.")


def _kept_by_terminal(pin: Pin, here: str | None) -> bool:
    """Whether the terminal overrode `.env` at the start, and still does so with the same value."""
    return pin.value != pin.saved and _digest_of(here) == pin.value


def _put(variables: dict[str, str], name: str, value: str | None) -> None:
    if value is None:
        variables.pop(name, None)
    else:
        variables[name] = value


def _pin(environment: Environment, name: str, kind: PinKind) -> Pin:
    return Pin(kind=kind, value=_digest_of(environment.get(name)), saved=_digest_of(environment.saved.get(name)))


def _digest_of(value: str | None) -> str:
    """A password in an address is a key, and may be rotated."""
    return _UNSET if value is None else digest(without_password(value).encode(errors="surrogateescape"))
