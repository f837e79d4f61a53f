"""Finds a route's keys, or the keyword of an `until`, in prose, and tells where the prose negates them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

# Scripts that put no space between words, or none before a particle: Thai to Khmer, Hangul, kana and Han.
# They are first and last characters, since so wide a regular expression takes long to compile.
_UNSPACED = (
    ("\u0e00", "\u109f"),
    ("\u1100", "\u11ff"),
    ("\u1780", "\u17ff"),
    ("\u3005", "\u9fff"),
    ("\uac00", "\ud7af"),
    ("\uf900", "\ufaff"),
    ("\U00020000", "\U0003ffff"),
)
_GAP = r"""[ \t_*`"'\u201c\u201d-]"""
_NOT = r"(?:(?<![^\W_])(?:not|never|cannot|non|neither|nor|nicht|pas|niet|não|inte|ikke|nie|не)|n['\u2019]t)"
_FILLER = r"(?:yet|be|been|being|get|quite|fully|really|currently|considered|an?|encore)"
_NEGATION_BEFORE = re.compile(rf"(?:{_NOT}(?:{_GAP}+{_FILLER})*{_GAP}+|[不未没沒非][是予能被有]?|\b(?:un-?|dis|in))\Z")
_NEGATION_AFTER = re.compile(
    rf"{_GAP}*[:=?]{_GAP}*(?:no|false|not yet){_GAP}*(?:[\n.,;!}}]|\Z)"
    "|(?:では|じゃ|され|でき|し)(?:てい|あり)?(?:ない|ません)"
)
# These may or may not be about the key: "no refund came", "I do not think it is approved", "once it is approved".
_HEDGE_BEFORE = re.compile(
    rf"(?:{_NOT}|\b(?:no|without|unless|until|once|if|before|almost|nearly|hardly|far from|yet to|unable to|needs to))"
    rf"(?:{_GAP}+(?!(?:and|but|so)\b)[^\W_]+){{0,4}}{_GAP}+\Z"
)
_LOOK_BACK = 80
_INFLECTION = re.compile("(?:e?[sd])?")
_UNDERSCORES = re.compile("_{0,3}")


@dataclass(frozen=True)
class Mention:
    key: str
    # All of the text, folded.
    text: str
    start: int
    end: int

    @property
    def starts_a_word(self) -> bool:
        return not self._is_joined(self.start, self.start - 1)

    @property
    def is_whole_word(self) -> bool:
        """Underscores join it to a word beyond them. With none there, they are Markdown."""
        leading = _length_at(_UNDERSCORES, self.text[max(0, self.start - 3) : self.start][::-1], 0)
        trailing = _length_at(_UNDERSCORES, self.text, self.end)
        is_joined_before = self._is_joined(self.start, self.start - leading - 1)
        return not is_joined_before and not self._is_joined(self.end - 1, self.end + trailing)

    @property
    def ends_a_word(self) -> bool:
        """Allows for an ending, as in "passed" for `pass`."""
        return not self._is_joined(self.end - 1, self.end + _length_at(_INFLECTION, self.text, self.end))

    @cached_property
    def stance(self) -> Literal["plain", "hedged", "negated"]:
        before = max(0, self.start - _LOOK_BACK), self.start
        if _NEGATION_BEFORE.search(self.text, *before) or _NEGATION_AFTER.match(self.text, self.end):
            return "negated"
        return "hedged" if _HEDGE_BEFORE.search(self.text, *before) else "plain"

    def _is_joined(self, edge: int, beyond: int) -> bool:
        return 0 <= beyond < len(self.text) and _is_letter(self.text[edge]) and _is_letter(self.text[beyond])

    def lies_under(self, other: "Mention") -> bool:
        """Whether a longer mention overlaps it."""
        return other.start < self.end and self.start < other.end and other.end - other.start > self.end - self.start


@dataclass
class Reading:
    """The key that a text is taken to say, if any, and why that may be wrong."""

    key: str | None = None
    doubt: str = ""


def pick_key(text: str, keys: Iterable[str]) -> Reading:
    """The first of the keys that is a whole word of the text. Where two overlap, only the longer counts."""
    keys, folded = list(keys), fold(text)
    exact = [key for key in keys if key == text.strip()] or [key for key in keys if fold(key) == folded.strip()]
    if exact:
        return Reading(exact[0])
    found = _longest([mention for key in keys for mention in _mentions(folded, key) if mention.is_whole_word])
    named = [key for key in keys if any(mention.key == key for mention in found)]
    if not named:
        return Reading()
    if all(mention.stance == "negated" for mention in found):
        return Reading(None, f"it negates {named[0]!r}, so that route was not taken")
    if len(named) > 1:
        return Reading(named[0], f"it holds the keys {', '.join(map(repr, named))}, and the first was taken")
    if any(mention.stance != "plain" for mention in found):
        return Reading(named[0], f"it may negate {named[0]!r}, whose route was taken")
    return Reading(named[0])


def find_keyword(text: str, keyword: str) -> Reading:
    """Whether the text says the keyword: at the start of a word, and nowhere negated."""
    found = list(mentions(text, keyword))
    said = [mention for mention in found if mention.starts_a_word and mention.stance != "negated"]
    if not said:
        return Reading()
    if any(mention.stance == "negated" for mention in found):
        return Reading(None, f"it both says and negates {keyword!r}, which was taken as not met")
    words = [mention for mention in said if mention.ends_a_word]
    if not words:
        return Reading(keyword, f"it holds {keyword!r} only as the start of a longer word, which was taken as met")
    if all(mention.stance == "hedged" for mention in words):
        return Reading(keyword, f"it may negate {keyword!r}, which was taken as met")
    return Reading(keyword)


def mentions(text: str, key: str) -> Iterator[Mention]:
    """Each place where the key stands in the text, in any case, also inside a word."""
    return _mentions(fold(text), key)


def fold(text: str) -> str:
    """The same text for every case and Unicode form of it."""
    return unicodedata.normalize("NFKC", text).casefold()


def _mentions(text: str, key: str) -> Iterator[Mention]:
    words = re.split(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", fold(key).strip())
    if not words[0]:
        return
    for match in re.finditer(r"[\s_*-]+".join(map(re.escape, words)), text):
        yield Mention(key, text, *match.span())


def _length_at(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return len(match[0]) if match else 0


def _is_letter(character: str) -> bool:
    """Counts digits and vowel signs too, but not an emoji's variation selector or a script without spaces."""
    return unicodedata.category(character)[0] in "LMN" and character != "\ufe0f" and not _is_unspaced(character)


def _is_unspaced(character: str) -> bool:
    return any(first <= character <= last for first, last in _UNSPACED)


def _longest(found: list[Mention]) -> list[Mention]:
    kept: list[Mention] = []
    for mention in sorted(found, key=lambda each: each.start):
        while kept and kept[-1].lies_under(mention):
            kept.pop()
        if not kept or not mention.lies_under(kept[-1]):
            kept.append(mention)
    return kept
