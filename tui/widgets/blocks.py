"""What a `Document` shows, and how it is cut into pieces that can each be laid out alone."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from rich.console import Console, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from flowdeck.engine.base.data import Data
from flowdeck.tui.shared.text import printable
from flowdeck.tui.widgets.lines import Line, Part, strip_of
from flowdeck.tui.widgets.palette import Palette

_SHORTEST_PIECE = 250
_LONGEST_PIECE = 5_000
_HANG = 2
_PARAGRAPH = re.compile(r"\n\n(?=\S)")
_FENCE = re.compile(r"^ {0,3}(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_JSON_PARTS = r'(?P<primary>"(?:[^"\\\n]|\\.)*+"(?=:))|(?P<success>"(?:[^"\\\n]|\\.)*+"?)|(?P<accent>[\w.+-]+)'
_DIFF_PARTS = r"(?m)^(?:(?P<success>\+.*)|(?P<error>-.*)|(?P<muted>@@.*))"
_HIGHLIGHTS = {"json": re.compile(_JSON_PARTS), "diff": re.compile(_DIFF_PARTS)}


class Block(NamedTuple):
    """A blank line follows each, unless it is `tight`. No kind reads markup or lets a control character through."""

    text: str
    kind: Literal["text", "markdown", "json", "diff"] = "text"
    # A tone of the palette.
    tone: str = ""
    tight: bool = False
    indent: int = 0
    # For a row: the one line that is drawn in place of `text`, and its name if it can be opened.
    line: Line | None = None
    key: str = ""


def row_block(left: Iterable[Part], right: Iterable[Part] = (), *, key: str = "") -> Block:
    line = Line(tuple(left), tuple(right))
    return Block("".join(part[0] for part in line.left).rstrip(), tight=True, line=line, key=key)


def heading(text: str, tone: str = "heading") -> Block:
    return Block(text, tone=tone, tight=True)


def value_block(value: Data) -> Block:
    """Text as Markdown, and anything else as JSON. So is JSON that is still arriving, whose escapes must show."""
    if isinstance(value, str):
        return Block(value, "json" if _JSON_START.match(value) else "markdown")
    return Block(json.dumps(value, indent=2, ensure_ascii=False, default=str), "json")


def pieces_of(block: Block) -> Iterator[Block]:
    """Text that is added at the end changes only the last piece."""
    if block.line or len(block.text) <= _SHORTEST_PIECE:
        yield block
        return
    text, start, fence = block.text, 0, ""
    while cut := _next_cut(text, start):
        end, following = cut
        piece = f"{fence}\n{text[start:end]}" if fence else text[start:end]
        if block.kind == "markdown":
            fence = _open_fence(piece)
        yield block._replace(text=piece, tight=following - end < 2)
        start = following
    yield block._replace(text=f"{fence}\n{text[start:]}" if fence else text[start:])


def lay_out(piece: Block, width: int, console: Console, palette: Palette, *, dark: bool) -> list[Strip]:
    indent = min(piece.indent, width // 2)
    if piece.line:
        lines = [strip_of(piece.line, width - indent, palette, Style())]
    else:
        lines = _wrapped(piece, width - indent, console, palette, dark=dark)
    if indent:
        lines = [Strip([Segment(" " * indent), *line]) for line in lines]
    return lines if piece.tight else [*lines, Strip([])]


def _wrapped(piece: Block, width: int, console: Console, palette: Palette, *, dark: bool) -> list[Strip]:
    text, options = printable(piece.text), console.options.update(width=width, height=None)
    if piece.kind == "markdown":
        # Its parser and lexers take longer to import than the first frame may.
        from flowdeck.tui.widgets.markdown import ModelMarkdown, markdown_theme

        drawn: RenderableType = ModelMarkdown(text, dark=dark)
        with console.use_theme(markdown_theme(palette)):
            lines = [Strip(line) for line in console.render_lines(drawn, options, pad=False)]
        while lines and not lines[0].text.strip():
            del lines[0]
        while lines and not lines[-1].text.strip():
            del lines[-1]
    else:
        drawn = Text(text, tab_size=4, overflow="fold")
        for found in _HIGHLIGHTS[piece.kind].finditer(text) if piece.kind in _HIGHLIGHTS else ():
            drawn.stylize(palette[found.lastgroup or ""], *found.span())
        if piece.kind == "diff" and width > _HANG:
            drawn = Text("\n").join(
                part for line in drawn.split(allow_blank=True) for part in _hung(line, width, console)
            )
        lines = [Strip(line) for line in console.render_lines(drawn, options, pad=False)]
    return [line.apply_style(palette[piece.tone]) for line in lines]


def _hung(line: Text, width: int, console: Console) -> list[Text]:
    """Wrapped so that no later part begins where a diff has its marks."""
    first, *rest = line.wrap(console, width - _HANG, overflow="fold")
    return [first, *(Text(" " * _HANG) + part for part in rest)]


def _next_cut(text: str, start: int) -> tuple[int, int] | None:
    """Where the piece ends and where the next begins: between paragraphs, else lines, else words."""
    low, high = start + _SHORTEST_PIECE, start + _LONGEST_PIECE
    if found := _PARAGRAPH.search(text, low, high):
        return found.span()
    if len(text) <= high:
        return None
    for gap in "\n ":
        if (at := text.rfind(gap, low, high)) > 0:
            return at, at + 1
    return high, high


def _open_fence(piece: str) -> str:
    """The line that opened a code block which the piece leaves open."""
    marks = language = ""
    for found, rest in _FENCE.findall(piece) if "```" in piece or "~~~" in piece else ():
        if not marks:
            marks, language = found, rest
        elif found.startswith(marks) and not rest.strip():
            marks = language = ""
    return marks + language
