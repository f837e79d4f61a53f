"""Shows text so that every character can be seen, for what a person is asked to allow."""

import re
import unicodedata

_NOT_PLAIN = re.compile(r"[^\t\n -~]")
# A backslash joins two lines only if it is the last thing on the first.
_BLANKS_AFTER_BACKSLASH = re.compile(r"(?<=\\)[ \t]+$", re.MULTILINE)
_UNSEEN_CATEGORIES = ("Cc", "Cf", "Cs", "Co", "Zs", "Zl", "Zp")
# Letters and marks that draw nothing: fillers, the blank Braille cell, and variation selectors but for emoji's own.
_BLANK = re.compile("[\u034f\u115f\u1160\u2800\u3164\uffa0\ufe00-\ufe0d\U000e0100-\U000e01ef]")
_CONTROL_PICTURES = 0x2400
# Spaces, joiners and marks of direction that ordinary writing needs.
_OF_WRITING = re.compile("([\u00a0\u00ad\u2002\u2003\u2009\u200c-\u200f\u202f\u3000])")


def exact(text: str) -> str:
    """Writes a carriage return as ␍, and any other character that draws nothing as its picture or as <U+202E>."""
    text = _NOT_PLAIN.sub(lambda found: _sign_for(found[0]) if _is_unseen(found[0]) else found[0], text)
    return _BLANKS_AFTER_BACKSLASH.sub(lambda found: "".join(map(_sign_for, found[0])), text)


def readable(text: str) -> str:
    """Does as `exact` does, for prose: it leaves the characters that emoji and many languages are written with."""
    return "".join(part if place % 2 else exact(part) for place, part in enumerate(_OF_WRITING.split(text)))


def as_meant(edited: str, original: str) -> str:
    """Turns the signs that `exact` made of the original back into their characters, in an edit of it."""
    shown = exact(original)
    for character in set(original) if shown != original else ():
        sign = _sign_for(character)
        if sign in shown and sign not in original:
            edited = edited.replace(sign, character)
    return edited


def _is_unseen(character: str) -> bool:
    return unicodedata.category(character) in _UNSEEN_CATEGORIES or _BLANK.match(character) is not None


def _sign_for(character: str) -> str:
    code = ord(character)
    return chr(_CONTROL_PICTURES + code) if code <= ord(" ") else f"<U+{code:04X}>"
