"""Markdown as Rich draws it, set up for text from a model: nothing is hidden, and line breaks stay."""

import re
from collections import Counter

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, TableElement
from rich.padding import Padding
from rich.syntax import Syntax
from rich.table import Table
from rich.theme import Theme

from flowdeck.tui.widgets.palette import Palette

# HTML and link definitions would vanish, and `---` between two outputs would turn the first into a heading.
_PARSER = (
    MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(["reference", "lheading"])
)
# Words, and the backslashes that may vanish as escapes. Single underscores around a word are only emphasis.
_WORD = re.compile(r"_{2,}\w*|[^\W_](?:\w*[^\W_])?|\\")
_TONES = {
    "heading": ("h1", "h2", "table.header"),
    "strong": ("h3", "h4", "h5", "h6"),
    "secondary": ("code", "link_url"),
    "primary": ("item.bullet", "item.number", "link"),
    "aside": ("block_quote",),
    "faint": ("hr", "table.border"),
    "": ("code_block", "list"),
}


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Padding(Syntax(str(self.text).rstrip(), self.lexer_name, theme=self.theme, word_wrap=True), (0, 0, 0, 2))


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            # Rich would cut a long word short.
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class ModelMarkdown(Markdown):
    elements = Markdown.elements | {"heading_open": _Heading, "fence": _Code, "code_block": _Code, "table_open": _Table}

    def __init__(self, text: str, *, dark: bool) -> None:
        super().__init__("", code_theme="ansi_dark" if dark else "ansi_light", hyperlinks=False)
        self.parsed = _PARSER.parse(text)
        for token in (inline for block in self.parsed for inline in block.children or ()):
            if token.type == "softbreak":
                token.type = "hardbreak"


def hides_text(text: str) -> bool:
    """Tells whether a word is lost or changed in the drawing, as a table's extra cell or `__init__.py` is."""
    drawn: list[str] = []
    for block in _PARSER.parse(text):
        # A list's numbers and a code block's language are part of the layout.
        drawn += [block.info.partition(" ")[0], "\n", "" if block.children else block.content, "\n"]
        for token in block.children or ():
            if token.type == "link_open":
                drawn.append(f" {token.attrs['href']} ")
            else:
                drawn.append(" " if token.type.endswith(("break", "link_close")) else token.content)
        drawn.append("\n")
    return bool(Counter(_WORD.findall(text)) - Counter(_WORD.findall("".join(drawn))))


def markdown_theme(palette: Palette) -> Theme:
    return Theme({f"markdown.{part}": palette[tone] for tone, parts in _TONES.items() for part in parts})
