"""The environment that a run sees: the `.env` of its folder, and the keys in it that must never be stored."""

import io
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from flowdeck.engine.base.ambient import process_variables
from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_FLOW_FILE_BYTES
from flowdeck.engine.base.text_files import read_text

_SECRET_NAME = re.compile(r"(API_?KEY|ACCESS_KEY|SECRET|SECRET_KEY|_TOKEN|PASSWORD)$")
_PASSWORD_IN_URL = re.compile(r"://[^/:@]*:([^/]+)@")
# The store is open before `.env` is read, and a background runner must find the same one.
_NOT_FROM_FILE = ("FLOWDECK_STORE", "FLOWDECK_HOME")
# `$env:NAME` is how PowerShell sets a variable.
_NOT_IN_A_NAME = re.compile(r"=|^\$")
KEY_MASK = "[key hidden]"


class Environment(dict[str, str]):
    """All the variables of one run, which its commands, functions, tools, servers and models share."""

    def __init__(self, variables: Mapping[str, str], saved: Mapping[str, str] | None = None) -> None:
        super().__init__(variables)
        # What the `.env` file says, whether or not the terminal overrides it.
        self.saved = dict(saved or {})

    def __repr__(self) -> str:
        return f"<Environment of {len(self)} variables>"

    def dotenv_digests(self) -> dict[str, str]:
        """A digest of the value in force for each name in `.env`. Keys are left out, since they may be rotated."""
        return {name: digest(self.get(name)) for name in sorted(self.saved) if not _SECRET_NAME.search(name)}


def environment_in(*folders: Path) -> Environment:
    """This process's variables, over those in each folder's `.env`. A later folder wins over an earlier one."""
    saved = {name: value for folder in folders for name, value in _saved_in(folder).items()}
    saved = {name: value for name, value in saved.items() if name not in _NOT_FROM_FILE}
    # For a run that another run's function starts, `os.environ` also holds the outer run's `.env`.
    return Environment(os.environ | saved | process_variables(), saved)


def dotenv_warnings(folder: Path) -> list[str]:
    ignored = [name for name in _NOT_FROM_FILE if _saved_in(folder).get(name) and name not in os.environ]
    return [
        f"{name} in .env has no effect, so this run is not stored there. Export it in your shell." for name in ignored
    ]


def _saved_in(folder: Path) -> dict[str, str]:
    path = folder / ".env"
    if not path.is_file():
        return {}
    import dotenv.parser

    text = read_text(path, most_bytes=MAX_FLOW_FILE_BYTES)
    # The library would pass over such a line. The message leaves its text out, since that may be a key.
    for entry in dotenv.parser.parse_stream(io.StringIO(text)):
        if entry.error or _NOT_IN_A_NAME.search(entry.key or ""):
            blank_lines = entry.original.string.removesuffix(entry.original.string.lstrip()).count("\n")
            line = entry.original.line + blank_lines
            raise UsageError(f"{path}, line {line} cannot be read. Write NAME=value, and close any quote.")
    saved = dotenv.dotenv_values(stream=io.StringIO(text)).items()
    return {name: value for name, value in saved if value is not None}


class Secrets:
    """Masks the values of key variables."""

    def __init__(self, key_names: Iterable[str] = (), environment: Mapping[str, str] = os.environ) -> None:
        names = {*key_names, *filter(_SECRET_NAME.search, environment)}
        values = {environment.get(name, "").strip() for name in names}
        values.update(_PASSWORD_IN_URL.findall(environment.get("FLOWDECK_STORE", "")))
        # Stand-ins for local servers, such as "none" or "placeholder", are ordinary words.
        keys = (value for value in values if len(value) >= (20 if value.isalpha() else 8) and value.isprintable())
        self._values = sorted(keys, key=len, reverse=True)

    def hide(self, value: Data) -> Data:
        if isinstance(value, str):
            for secret in self._values:
                value = value.replace(secret, KEY_MASK)
        elif self._values and isinstance(value, list | dict) and self._holds_one(value):
            if isinstance(value, list):
                return [self.hide(item) for item in value]
            return {self.hide(key): self.hide(item) for key, item in value.items()}
        return value

    def unsafe_tail(self, text: str) -> int:
        """How many characters at the end of a stream could be the start of a key."""
        sizes = (size for secret in self._values for size in range(1, len(secret)) if text.endswith(secret[:size]))
        return max(sizes, default=0)

    def _holds_one(self, value: Data) -> bool:
        encoded = msgspec.json.encode(value)
        return any(msgspec.json.encode(secret)[1:-1] in encoded for secret in self._values)
