"""Finds the syntax colours of a whole file, line by line."""

import time
from typing import TypeAlias

# A stretch of a line, and its tone in the palette.
Colour: TypeAlias = tuple[int, int, str]

# A larger file would keep a core busy for many seconds, and is shown plain.
_MOST_CHARACTERS = 1_000_000
_TONES = {
    "Comment": "aside",
    "Keyword": "accent",
    "Operator.Word": "accent",
    "Literal.String": "warning",
    "Literal.Number": "secondary",
    "Name.Builtin": "secondary",
    "Name.Decorator": "secondary",
    "Name.Attribute": "secondary",
    "Name.Function": "primary",
    "Name.Class": "primary",
    "Name.Tag": "primary",
    "Generic.Heading": "heading",
    "Generic.Subheading": "heading",
}


def colours_of(path: str, text: str) -> dict[int, list[Colour]]:
    """Gives each line's colours, by its number. It is slow for a long file, so call it in a thread."""
    from pygments.lexers import get_lexer_for_filename
    from pygments.token import string_to_tokentype
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_for_filename(path)
    except ClassNotFound:
        return {}
    tones = {string_to_tokentype(name): tone for name, tone in _TONES.items()}
    colours: dict[int, list[Colour]] = {}
    number, column = 1, 0
    for _, token, value in lexer.get_tokens_unprocessed(text if len(text) <= _MOST_CHARACTERS else ""):
        if token not in tones:
            tones[token] = next((tones[wider] for wider in reversed(token.split()) if tones.get(wider)), "")
        for index, piece in enumerate(value.split("\n")):
            if index:
                number, column = number + 1, 0
                # Lets go of the GIL, for which a key press would otherwise wait 5 ms many times over.
                time.sleep(0)
            if piece and tones[token]:
                colours.setdefault(number, []).append((column, column + len(piece), tones[token]))
            column += len(piece)
    return colours
