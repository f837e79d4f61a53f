"""Tells which variables hold keys, and masks their values."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from flowdeck.engine.base.data import Data

KEY_MASK = "[key hidden]"

_KEY_NAME = re.compile(
    r"(API_?KEY|ACCESS_KEY|SECRET|SECRET_KEY|PRIVATE_KEY|(^|_)TOKEN|PASSWORD|PASSWD|PASSPHRASE|_PASS)$"
    r"|^FLOWDECK_NOTIFY$|^OTEL_EXPORTER_OTLP_\w*HEADERS$",
    re.IGNORECASE,
)
# Such a name holds a key as often as a setting (`TOKEN_LIMIT`, `SORT_KEY`), so the value decides.
_DOUBTFUL_NAME = re.compile(r"(^|_)(API)?(KEY|SECRET|TOKEN|PASSWORD|CREDENTIAL|PAT|AUTH)S?(_|$)", re.IGNORECASE)
_ABOUT_A_KEY = re.compile(r"_(ID|NAME|FILE|PATH|DIR|URL|URI|ARN|SOCK)$|PUBLIC", re.IGNORECASE)
# No path, address or row of words.
_RANDOM_TEXT = re.compile(
    r"(?![/~.])(?!.*://)(?=.*\d)(?=.*([A-Za-z\d]{12}|[a-f\d-]{32}))\S{16,}|.*PRIVATE KEY.*", re.DOTALL
)
_PASSWORD_IN_URL = re.compile(r"(://[^/:@\s]*:)([^/\s]+)@")
_CUT = "…"
_SHORTEST_PIECE = 8


def holds_key(name: str, value: str) -> bool:
    if _KEY_NAME.search(name):
        return True
    return bool(_DOUBTFUL_NAME.search(name) and not _ABOUT_A_KEY.search(name) and _RANDOM_TEXT.fullmatch(value))


def without_password(value: str) -> str:
    """Takes the password out of an address such as `postgresql://me:password@host`."""
    return _PASSWORD_IN_URL.sub(r"\1@", value)


class Secrets:
    """Masks the values of the key variables in one or more sets of variables."""

    def __init__(self, key_names: Iterable[str], *environments: Mapping[str, str]) -> None:
        key_names = set(key_names)
        found = {
            text: name
            for environment in environments
            for name, value in environment.items()
            for text in _secret_texts(value.strip(), is_key=name in key_names or holds_key(name, value))
            # Stand-ins for local servers, such as "none" or "placeholder", are ordinary words.
            if len(text) >= (20 if text.isalpha() else 8)
        }
        # The variable that each text comes from. Longest first, since one key may hold another.
        self.names = dict(sorted(found.items(), key=lambda pair: len(pair[0]), reverse=True))
        # What the person wrote runs as written. The store gets a reference in its place; see `key_references`.
        self.written: set[str] = set()

    def found_in(self, value: Data) -> list[str]:
        """Lists the keys that stand anywhere in a value."""
        encoded = msgspec.json.encode(value) if self.names else b""
        return [text for text in self.names if msgspec.json.encode(text)[1:-1] in encoded]

    def hide(self, value: Data) -> Data:
        if isinstance(value, str):
            for text in self.names:
                if text not in self.written:
                    value = value.replace(text, KEY_MASK)
            return self._hide_cut(value) if _CUT in value else value
        if self.names and isinstance(value, list | dict) and self._may_hold_one(value):
            if isinstance(value, list):
                return [self.hide(item) for item in value]
            return {self.hide(key): self.hide(item) for key, item in value.items()}
        return value

    def unsafe_tail(self, text: str) -> int:
        """Counts the characters at the end of a stream that could be the start of a key."""
        whole_until = max((text.rfind(key) + len(key) for key in self.written if key in text), default=0)
        return max((_overlap(text[whole_until:], key) for key in self.names), default=0)

    def _hide_cut(self, text: str) -> str:
        """Masks the start of a key, where a label or a message was shortened in the middle of it."""
        *cut, last = text.split(_CUT)
        for place, piece in enumerate(cut):
            size = max((_overlap(piece, key) for key in self.names), default=0)
            if size >= _SHORTEST_PIECE:
                cut[place] = piece[:-size] + KEY_MASK
        return _CUT.join([*cut, last])

    def _may_hold_one(self, value: Data) -> bool:
        encoded = msgspec.json.encode(value)
        return any(msgspec.json.encode(text[:_SHORTEST_PIECE])[1:-1] in encoded for text in self.names)


def _secret_texts(value: str, *, is_key: bool) -> Iterator[str]:
    """Lists the forms in which a variable's secret may turn up in an output."""
    if "@" in value:
        yield from (password for _, password in _PASSWORD_IN_URL.findall(value))
    if not is_key:
        return
    value = value.encode(errors="replace").decode()
    yield value
    yield json.dumps(value)[1:-1]
    if len(lines := value.splitlines()) > 1:
        # A search shows single lines. Those that frame a PEM key are the same in every key.
        yield from (line.strip() for line in lines if not line.startswith("-----"))


def _overlap(text: str, key: str) -> int:
    """Measures the longest start of the key, short of all of it, that the text ends with."""
    start = text.find(key[0], max(0, len(text) - len(key) + 1))
    while start >= 0 and not key.startswith(text[start:]):
        start = text.find(key[0], start + 1)
    return len(text) - start if start >= 0 else 0
