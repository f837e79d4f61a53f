"""Values as the journal keeps them: plain JSON data, so that a replayed value equals the first one."""

import hashlib
import json
from typing import Any, TypeAlias

import msgspec

Data: TypeAlias = Any

_encode = msgspec.json.Encoder().encode


def to_data(value: object) -> Data:
    """Raises ValueError for a value that has no JSON form."""
    if value is None or type(value) in (bool, int):
        return value
    if type(value) is str:
        return value if value.isascii() else value.encode(errors="replace").decode()
    import pydantic_core

    return msgspec.json.decode(pydantic_core.to_json(value, inf_nan_mode="null"))


def as_text(value: Data) -> str:
    """Text stays as it is, nothing is empty, and all else prints as JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value, ensure_ascii=False, default=str)


def block_text(value: Data) -> str:
    """Text stays as it is, and all else prints as indented JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def digest(value: Data) -> str:
    return hashlib.blake2b(_encode(value), digest_size=12).hexdigest()


def shorten(text: str, length: int = 80) -> str:
    """One line of at most `length` characters, for messages and labels."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else line[: length - 1] + "…"
