"""Finds a route's keys, or the keyword of an `until`, in prose, and tells where the prose negates them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

# Scripts that put no space between words, or none before a particle: Thai to Khmer, Hangul, kana and Han.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]"
)
_GAP = r"""[ \t_*`"'\u201c\u201d-]"""
_NOT = r"(?:(?<![^\W_])(?:not|never|cannot|non|neither|nor|nicht|pas|niet|não|inte|ikke|nie|не)|n['\u2019]t)"
_FILLER = r"(?:yet|be|been|being|get|quite|fully|really|currently|considered|an?|encore)"
_NEGATION_BEFORE = re.compile(rf"(?:{_NOT}(?:{_GAP}+{_FILLER})*{_GAP}+|[不未没沒非][是予能被有]?|\b(?:un|dis|in)-?)\Z")
_NEGATION_AFTER = re.compile(
    rf"{_GAP}*[:=?]{_GAP}*(?:no|false|not yet){_GAP}*(?:[\n.,;!}}]|\Z)"
    "|(?:では|じゃ|され|でき|し)(?:てい|あり)?(?:ない|ません)"
)
# These may or may not be about the key: "no refund came", "I do not think it is approved", "once it is approved".
_HEDGE_BEFORE = re.compile(
    rf"(?:{_NOT}|\b(?:no|without|unless|until|once|if|before|almost|nearly))"
    rf"(?:{_GAP}+(?!(?:and|but|so)\b)[^\W_]+){{0,4}}{_GAP}+\Z"
)
_LOOK_BACK = 80
_INFLECTIONS = ("", "s", "d", "es", "ed")


@dataclass(frozen=True)
class Mention:
    key: str
    start: int
    end: int
    # The letters of the same word that stand before and after it.
    prefix: str
    suffix: str
    stance: Literal["plain", "hedged", "negated"]

    @property
    def is_whole_word(self) -> bool:
        return not self.prefix and not self.suffix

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
    found = mentions(text.replace("_", " "), keyword.replace("_", " "))
    said = [mention for mention in found if not mention.prefix and mention.stance != "negated"]
    if not said:
        return Reading()
    if any(mention.stance == "negated" for mention in found):
        return Reading(None, f"it both says and negates {keyword!r}, which was taken as not met")
    words = [mention for mention in said if mention.suffix in _INFLECTIONS]
    if not words:
        return Reading(keyword, f"it holds {keyword!r} only as the start of a longer word, which was taken as met")
    if all(mention.stance == "hedged" for mention in words):
        return Reading(keyword, f"it may negate {keyword!r}, which was taken as met")
    return Reading(keyword)


def mentions(text: str, key: str) -> list[Mention]:
    """Each place where the key stands in the text, in any case, also inside a word."""
    return list(_mentions(fold(text), key))


def fold(text: str) -> str:
    """The same text for every case and Unicode form of it."""
    return unicodedata.normalize("NFKC", text).casefold()


def _mentions(text: str, key: str) -> Iterator[Mention]:
    words = re.split(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", fold(key).strip())
    if not words[0]:
        return
    for match in re.finditer(r"[\s_*-]+".join(map(re.escape, words)), text):
        start, end = match.span()
        before, after = text[max(0, start - _LOOK_BACK) : start], text[end : end + _LOOK_BACK]
        stance: Literal["plain", "hedged", "negated"] = "plain"
        if _NEGATION_BEFORE.search(before) or _NEGATION_AFTER.match(after):
            stance = "negated"
        elif _HEDGE_BEFORE.search(before):
            stance = "hedged"
        prefix, suffix = _rest_of_word(text[start], before[::-1])[::-1], _rest_of_word(text[end - 1], after)
        yield Mention(key, start, end, prefix, suffix, stance)


def _rest_of_word(edge: str, beyond: str) -> str:
    """The characters beyond a key's edge that belong to the same word. Underscores alone are Markdown."""
    if _UNSPACED.match(edge):
        return ""
    length = next((index for index, character in enumerate(beyond) if not _is_in_a_word(character)), len(beyond))
    return beyond[:length].rstrip("_")


def _is_in_a_word(character: str) -> bool:
    is_letter = character == "_" or unicodedata.category(character)[0] in "LMN"
    # A variation selector is a mark too, but it belongs to an emoji.
    return is_letter and character != "\ufe0f" and not _UNSPACED.match(character)


def _longest(found: list[Mention]) -> list[Mention]:
    kept: list[Mention] = []
    for mention in sorted(found, key=lambda each: each.start):
        while kept and kept[-1].lies_under(mention):
            kept.pop()
        if not kept or not mention.lies_under(kept[-1]):
            kept.append(mention)
    return kept
