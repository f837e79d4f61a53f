"""What a page shows of a value or a review: always plain text, so that nothing in it is hidden or acts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from flowdeck.engine.base.data import Data, block_text
from flowdeck.engine.base.line_ends import plain
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.tui.shared.exact import exact
from flowdeck.tui.web.site import asks_leave

_MOST_LABELLED = 60
_TONES = {"+": "added", "-": "removed", "@": "gap", "\\": "gap"}


@dataclass(frozen=True)
class Block:
    text: str
    # A command is drawn strictly from left to right, as a shell reads it.
    style: Literal["prose", "code", "command", "error", "diff"]
    label: str = ""

    @property
    def size(self) -> int:
        return len(self.text)

    def diff_lines(self) -> Iterator[tuple[str, str]]:
        """Yields each line after its tone."""
        return ((_TONES.get(line[:1], ""), line) for line in self.text.removesuffix("\n").split("\n"))


def value_blocks(value: Data) -> list[Block]:
    """Gives a block for each field of a map, or else one for the value."""
    return [
        Block(plain(part), "prose", label) if isinstance(part, str) else Block(block_text(part), "code", label)
        for label, part in _parts(value)
    ]


def pause_blocks(pause: PauseOpened, *, is_command: bool) -> list[Block]:
    """What is about to be done is shown character for character."""
    if pause.file:
        _, hunk_mark, hunks = (pause.diff or "").partition("\n@@ ")
        path = exact(pause.file.path) + (" (new file)" if pause.file.before is None else "")
        # Any other header says something of its own, such as that a binary file is replaced.
        is_plain = hunk_mark and (pause.diff or "").count("\ndiff --git ") == 0
        diff = f"@@ {hunks}" if is_plain else pause.diff or "The file holds this already, so nothing would change."
        return [Block(exact(diff), "diff", path)]
    if pause.kind == "error":
        return [Block(plain(block_text(pause.content)), "error")]
    if not asks_leave(pause):
        return value_blocks(pause.content)
    blocks = [Block(exact(pause.diff), "diff")] if pause.diff else []
    for label, part in _parts(pause.content):
        runs = is_command or label == "command"
        blocks.append(Block(exact(block_text(part)), "command" if runs else "code", exact(label)))
    return blocks


def _parts(value: Data) -> list[tuple[str, Data]]:
    if isinstance(value, dict) and 0 < len(value) <= _MOST_LABELLED:
        return list(value.items())
    return [] if value in (None, "") else [("", value)]
