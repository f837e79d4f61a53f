"""Keeps a key that the person wrote out of the store, without changing what runs.

A database's name may also be its password. Where the flow, the input or a variable holds such a text, the runner works
with it as written, and the store gets `[key hidden: NAME]` in its place.
"""

import hashlib
import re
import secrets
from collections.abc import Mapping
from typing import TypeVar, cast

import msgspec

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.keys import Secrets

T = TypeVar("T")

REFERENCE_START = "[key hidden: "
# Slow on purpose, since a password may be weak.
_ROUNDS = 100_000


class KeyReferences:
    def __init__(self, texts: Mapping[str, str] | None = None) -> None:
        """`texts` gives the text that each label stands for."""
        self.texts = dict(texts or {})
        self._to_store = {text: reference_to(label) for label, text in self.texts.items()}
        self._from_store = {reference: text for text, reference in self._to_store.items()}

    @classmethod
    def for_written(cls, written: Data, keys: Secrets) -> "KeyReferences":
        """Labels each key that stands in what a person wrote. A second text of one variable is `NAME#2`."""
        texts: dict[str, str] = {}
        for text in keys.found_in(written):
            name = keys.names[text]
            texts[f"{name}#{len(texts) + 1}" if name in texts else name] = text
        return cls(texts)

    @classmethod
    def recover(cls, checks: Mapping[str, str], keys: Secrets) -> "KeyReferences":
        """Finds the texts that `checks` were made of. One that no variable holds any more is left out."""
        return cls(
            {
                label: text
                for label, check in checks.items()
                for text, name in keys.names.items()
                if name == variable_of(label) and _check(text, check.partition(":")[0]) == check
            }
        )

    def checks(self) -> dict[str, str]:
        """Gives a salted hash of each text, by which a later runner knows it from a rotated key."""
        return {label: _check(text, secrets.token_hex(8)) for label, text in self.texts.items()}

    def conceal(self, record: T) -> T:
        return _replaced(record, self._to_store) if self.texts else record

    def reveal(self, record: T) -> T:
        return _replaced(record, self._from_store) if self.texts else record


def reference_to(label: str) -> str:
    return f"{REFERENCE_START}{label}]"


def variable_of(label: str) -> str:
    return label.partition("#")[0]


def _check(text: str, salt: str) -> str:
    return f"{salt}:{hashlib.pbkdf2_hmac('sha256', text.encode(), salt.encode(), _ROUNDS).hex()[:32]}"


def _replaced(record: T, replacements: dict[str, str]) -> T:
    """Replaces inside every text of a struct or of plain data, in one pass."""
    encoded = msgspec.json.encode(record)
    if not any(msgspec.json.encode(old)[1:-1] in encoded for old in replacements):
        return record
    pattern = re.compile("|".join(map(re.escape, sorted(replacements, key=len, reverse=True))))

    def visit(value: object) -> object:
        match value:
            case str():
                return pattern.sub(lambda found: replacements[found[0]], value)
            case list() | tuple():
                return type(value)(map(visit, value))
            case dict():
                return {visit(key): visit(item) for key, item in value.items()}
            case msgspec.Struct():
                fields = {name: visit(getattr(value, name)) for name in value.__struct_fields__}
                return msgspec.structs.replace(value, **fields)
        return value

    return cast(T, visit(record))
