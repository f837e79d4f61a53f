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
    variables = dict(found)
    taken: list[str] = []
    lost: list[str] = []
    warnings: list[str] = []
    pins = {name: pin for name, pin in pins.items() if pin.kind != "terminal" or name not in found.saved}
    # With no pin, as in a run of the first release, nothing tells which of two values the run began with.
    doubtful = [name for name, saved in found.saved.items() if name not in pins and found[name] != saved]
    if not mending:
        lost += [name for name in doubtful if name not in may_change and not holds_key(name, found[name])]
    for name, pin in pins.items():
        here, saved = found.get(name), found.saved.get(name)
        from_terminal = here != saved
        if pin.kind == "terminal":
            if _digest_of(here) != pin.value and not mending:
                warnings.append(
                    f"{name} is not what it was in the terminal that started the run, and the later steps get it as it "
                    "is now. To hold a run to one value, put it in .env."
                )
        elif pin.kind == "key":
            if saved and not mending:
                variables[name] = saved
        elif mending and pin.kind == "address" and from_terminal:
            if _digest_of(here) != pin.value:
                taken.append(name)
        elif (mending or name in may_change) and _digest_of(saved) != pin.saved and not _kept_by_terminal(pin, here):
            _put(variables, name, saved)
            taken.append(name)
        else:
            sources = (saved, here, None) if pin.value == pin.saved else (here, saved, None)
            first = [value for value in sources if _digest_of(value) == pin.value]
            _put(variables, name, first[0] if first else None)
            if not first:
                lost.append(name)
            elif mending and from_terminal and here != first[0]:
                warnings.append(f"The run keeps its own {name}, not this terminal's. To change it, edit .env.")
    environment = Environment(variables, found.saved, found, found.pasted)
    warnings += [f"{name} has changed since the run started, and is used as it is now." for name in taken]
    renewed = {name: _pin(environment, name, pins[name].kind) for name in taken}
    return Restored(environment, pins | renewed, lost, warnings)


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
