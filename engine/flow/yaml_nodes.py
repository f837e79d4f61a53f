"""YAML values with their positions. A scalar stays text until the key that it stands under says what it means."""

import re
from dataclasses import dataclass, replace

from flowdeck.engine.base.data import Data, shorten
from flowdeck.engine.flow.problems import Findings, Position

_NULLS = {"", "~", "null", "Null", "NULL"}
_BOOLEANS = {"true": True, "false": False}
_SWITCHES = {"yes": True, "no": False, "on": True, "off": False}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,15})\.[0-9]{1,20}")
_ANY_NUMBER = re.compile(r"[+-]?([0-9]{1,18}(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")


@dataclass(slots=True)
class YamlNode:
    value: "str | list[YamlNode] | dict[str, YamlNode]"
    at: Position
    # Written without quotes, so it may be a number, a boolean or null.
    plain: bool = False
    # The key that it stands under, as written.
    key: str = ""
    key_at: Position | None = None
    # Set where a tag says that it is one, however it is written.
    number: int | float | None = None

    @property
    def head(self) -> Position:
        """Where its entry starts."""
        return self.key_at or self.at

    @property
    def is_null(self) -> bool:
        return self.plain and self.value in _NULLS

    @property
    def text(self) -> str:
        """Empty for null, a list or a map."""
        return self.value if isinstance(self.value, str) and not self.is_null else ""

    @property
    def switch(self) -> bool | None:
        return (_BOOLEANS | _SWITCHES).get(self.text.lower())

    @property
    def entries(self) -> "dict[str, YamlNode]":
        """A copy, since an alias may share the map. Empty for anything else."""
        return dict(self.value) if isinstance(self.value, dict) else {}

    @property
    def items(self) -> "list[YamlNode]":
        """One value stands for a list of one."""
        return list(self.value) if isinstance(self.value, list) else [] if self.is_null else [self]

    @property
    def shape(self) -> str:
        """What it is, for a message."""
        if isinstance(self.value, str):
            return "nothing" if self.is_null else repr(shorten(self.value, 40))
        return "a map" if isinstance(self.value, dict) else "a list"

    def holding(self, value: "str | list[YamlNode] | dict[str, YamlNode]") -> "YamlNode":
        """Another value at the same spot."""
        return replace(self, value=value, plain=False, number=None)

    def data(self, doubts: Findings | None = None) -> Data:
        """A value of any type. It is a number only if that prints as written, so `007` and `1.10` are kept."""
        if isinstance(self.value, list):
            return [item.data(doubts) for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.data(doubts) for key, item in self.value.items()}
        if self.number is not None:
            return self.number
        text, word = self.value, self.value.lower()
        if not self.plain or self.is_null:
            return None if self.plain else text
        if word in _BOOLEANS or _INTEGER.fullmatch(text):
            return _BOOLEANS[word] if word in _BOOLEANS else int(text)
        if _DECIMAL.fullmatch(text):
            if repr(float(text)) == text or "e" in repr(float(text)):
                return float(text)
            if doubts:
                doubts.warn(self.at, f'{text} is kept as text. Write {float(text)} for a number, or "{text}" for text.')
        # In a list these are words, as in [yes, no, maybe] or [NO, SE].
        elif word in _SWITCHES and self.key and doubts:
            meant = str(_SWITCHES[word]).lower()
            doubts.warn(self.at, f'{text} is read as {meant}. Write {meant} for that, or "{text}" for text.')
            return _SWITCHES[word]
        return text

    def settings(self) -> Data:
        """For a schema or a provider's options, where whatever looks like a number or a switch is one."""
        if isinstance(self.value, list):
            return [item.settings() for item in self.value]
        if isinstance(self.value, dict):
            wants_text = "type" in self.value and self.value["type"].text == "string"
            return {key: item._setting(wants_text) for key, item in self.value.items()}
        if self.plain and _ANY_NUMBER.fullmatch(self.value) and not _INTEGER.fullmatch(self.value):
            return float(self.value)
        return self.switch if self.plain and self.key and self.switch is not None else self.data()

    def _setting(self, wants_text: bool) -> Data:
        if self.text and self.key in ("title", "description", "pattern", "type"):
            return self.text
        if wants_text and self.text and self.key in ("const", "default"):
            return self.text
        if isinstance(self.value, list) and self.key in ("required", "type", *(["enum"] if wants_text else [])):
            return [item.value if isinstance(item.value, str) else item.settings() for item in self.value]
        return self.settings()


Entries = dict[str, YamlNode]
