"""The keys of the screen underneath, read from its bindings so that the two cannot differ."""

from typing import Any

from rich.columns import Columns
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.screen import ModalScreen, Screen
from textual.widgets import Static

from flowdeck.tui.shared.text import GLYPHS
from flowdeck.tui.widgets.palette import palette_of

_TWO_COLUMNS_FROM = 110
_EVERYWHERE = [
    Binding("tab", "", "Next panel or field"),
    Binding("ctrl+p", "", "All commands, and themes"),
    Binding("ctrl+q", "", "Leave the console; runs go on"),
]


def key_groups(screen: Screen[Any]) -> dict[str, list[Binding]]:
    """A screen's `KEY_GROUPS`, or else its described bindings as one group."""
    groups: dict[str, list[Binding]] | None = getattr(screen, "KEY_GROUPS", None)
    own = (binding if isinstance(binding, Binding) else Binding(*binding) for binding in screen.BINDINGS)
    return groups or {"Keys": [binding for binding in own if binding.description]}


class HelpScreen(ModalScreen[None]):
    CSS_PATH = "help.tcss"
    BINDINGS = [Binding("escape,question_mark,q,f1", "dismiss", "Close")]

    def __init__(self, about: Screen[Any]) -> None:
        super().__init__()
        self._groups = key_groups(about) | {"Everywhere": _EVERYWHERE}

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = "Help", "↑↓ scroll · esc close"
            yield Static(self._columns(2 if self.app.size.width >= _TWO_COLUMNS_FROM else 1))
            yield Static(self._legend())

    def _columns(self, count: int) -> Table:
        palette = palette_of(self.app)
        columns = [Table.grid(padding=(0, 2)) for _ in range(count)]
        rows, total = 0, sum(len(group) + 2 for group in self._groups.values())
        for title, bindings in self._groups.items():
            column = columns[min(count - 1, (rows + len(bindings) // 2) * count // total)]
            column.add_row("", Text(title, palette["heading"]))
            for binding in bindings:
                key = self.app.get_key_display(binding.with_key(binding.key.split(",")[0], binding.key_display))
                keys = Text(key, palette["accent"] + palette["strong"], justify="right")
                column.add_row(keys, Text(binding.tooltip or binding.description))
            column.add_row()
            rows += len(bindings) + 2
        page = Table.grid(padding=(0, 3), expand=True)
        page.add_row(*columns)
        return page

    def _legend(self) -> Columns:
        palette = palette_of(self.app)
        marks = [(glyph, state, state) for state, glyph in GLYPHS.items() if state != "completed"]
        marks += [("●", "error", "breakpoint"), ("↺", "secondary", "reused")]
        return Columns([Text.assemble((glyph, palette[tone]), f" {name}") for glyph, tone, name in marks], (0, 2))
