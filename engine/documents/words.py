"""Splits text of any script into the words that the index holds and a query asks for."""

import re
import unicodedata

# Scripts that are written without spaces, or join endings to their words: Thai, Lao, Tibetan, Burmese, Khmer, kana,
# Chinese characters and Hangul.
_UNSPACED = re.compile(
    "[\u0e01-\u0eff\u0f40-\u0fbc\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003134f]+"
)
# Accents, and the vowel marks that Hebrew and Arabic usually leave out.
_OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u00ad]")
_COMMON = """a an and are as at be by can do does for from how i in is it my of on or our that the this to was we what
    when where which who why with"""
_TOO_COMMON = frozenset(_COMMON.split())
_MOST_TERMS = 64
# English endings are the tokenizer's job. In other alphabets a word this long also matches by its start.
_STEMMED_FROM = 5


def indexed(text: str) -> str:
    """Unspaced text becomes each character and each pair of them, so that a word of any length is found in it."""
    return _UNSPACED.sub(lambda run: f" {' '.join([*run[0], *_pairs(run[0])])} ", _plain(text))


def match_expression(query: str) -> str:
    """Gives an FTS5 expression that any of the query's words meets. Nothing in the query acts as an operator."""
    plain = _plain(query)
    terms = [f'"{pair}"' for run in _UNSPACED.findall(plain) for pair in _pairs(run) or [run]]
    groups = [words for group in _UNSPACED.sub(" ", plain).split() if (words := _words_in(group))]
    for words in [words for words in groups if not _TOO_COMMON.issuperset(words)] or groups:
        # Such as INV-2041, whose parts count for more where they stand together.
        terms += [f'"{" ".join(words)}"', *(f'"{word}"' for word in words if len(word) > 1)]
        long = (word for word in words if len(word) >= _STEMMED_FROM and not word.isascii())
        terms += [f'"{word[: max(len(word) - 2, _STEMMED_FROM - 1)]}"*' for word in long]
    return " OR ".join(list(dict.fromkeys(terms))[:_MOST_TERMS])


def _plain(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold()))


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]


def _words_in(text: str) -> list[str]:
    return "".join(each if unicodedata.category(each)[0] in "LNM" else " " for each in text).split()
