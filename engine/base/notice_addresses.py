"""Apprise addresses as people write them, with `${NAME}` for a secret."""

import re
from collections.abc import Mapping
from typing import Literal, TypeAlias
from urllib.parse import quote

VARIABLE = "FLOWDECK_NOTIFY"
Occasion: TypeAlias = Literal["waiting", "failed", "limit", "completed"]
DEFAULT_OCCASIONS: tuple[Occasion, ...] = ("waiting", "failed", "limit")

_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
_SCHEME = re.compile(r"([A-Za-z][A-Za-z\d]{0,31})://")
# One address may hold commas and spaces too, as in `?to=a,b`.
_BETWEEN = re.compile(r"(?<![\s,])[\s,]++(?=[A-Za-z\d]{1,32}://)")
_ONLY_REFERENCES = re.compile(r"(\$\{\w+\}[\s,]*+)++")
_BEFORE_THE_HOST = re.compile(r"[^/?#]*@")


class AddressError(ValueError):
    """Its message never repeats the address."""


def addresses_in(text: str) -> list[str]:
    """Splits a list that has commas or spaces between its addresses."""
    text = text.strip(", \t\r\n")
    if _ONLY_REFERENCES.fullmatch(text):
        return [found[0] for found in _REFERENCE.finditer(text)]
    return _BETWEEN.split(text) if text else []


def service_of(address: str) -> str:
    """Gives the scheme, such as `slack`, or nothing if the address starts otherwise."""
    return found[1].lower() if (found := _SCHEME.match(address)) else ""


def names_in(address: str) -> list[str]:
    return _REFERENCE.findall(address)


def filled(address: str, environment: Mapping[str, str]) -> str:
    """Puts in the value of each `${NAME}`. Raises AddressError if one is not set, or no address comes of it."""
    if unset := [name for name in names_in(address) if not environment.get(name, "").strip()]:
        raise AddressError(f"{unset[0]} is not set, here or in .env")

    def value_of(found: re.Match[str]) -> str:
        value = environment[found[1]].strip()
        # A password may hold characters that would end it early.
        is_credential = found.start() > 0 and _BEFORE_THE_HOST.match(address, found.end())
        return quote(value, safe=":", errors="surrogateescape") if is_credential else value

    if not service_of(address := _REFERENCE.sub(value_of, address)):
        raise AddressError("the address does not start with its service, such as slack://")
    return address
