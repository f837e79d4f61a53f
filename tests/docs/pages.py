"""Reads the manual's pages and the examples in them.

Every ```yaml and ```python block is an example, unless its info string has `fragment`. A block in any language whose
first line is `# file: NAME` is written under that name beside the page's other blocks.
"""

from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]

_SUFFIXES = {"yaml": ".yaml", "python": ".py"}
_FILE_LINE = "# file: "


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    name: str
    text: str
    is_example: bool

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    def write(self, folder):
        """Writes it among the page's other files. Of two with one name, the nearest above it counts."""
        blocks = blocks_of(self.page)
        for block in [*reversed(blocks), *(block for block in blocks if block.line <= self.line)]:
            (folder / block.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / block.name).write_text(block.text, encoding="utf-8")
        return folder / self.name


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks_of(page):
    blocks = []
    for fence in (token for token in tokens_of(page) if token.type == "fence"):
        language, *flags = fence.info.split() or [""]
        line, (first, _, rest) = fence.map[0] + 1, fence.content.partition("\n")
        is_example = language in _SUFFIXES and "fragment" not in flags
        if first.startswith(_FILE_LINE):
            text = fence.content if language in _SUFFIXES else rest
            blocks.append(Block(page, line, first.removeprefix(_FILE_LINE).strip(), text, is_example))
        elif is_example:
            blocks.append(Block(page, line, f"example_{line}{_SUFFIXES[language]}", fence.content, is_example))
    return blocks
