"""Asks for one value."""

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static, TextArea

from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.tui.shared.text import printable

_LONGEST_LINE = 60


class Prompt(ModalScreen[None]):
    """Stays open, with the reason, for as long as `accept` raises a FlowdeckError."""

    DEFAULT_CSS = """
    Prompt { align: center middle; }
    Prompt > Vertical { width: 76; max-width: 94%; height: auto; max-height: 90%; }
    Prompt Input, Prompt TextArea { margin: 1 0; background: $panel; }
    Prompt TextArea { height: 10; }
    Prompt #problem { color: $text-error; }
    """
    BINDINGS = [Binding("escape", "dismiss", "Cancel", priority=True), Binding("ctrl+s", "save", "Save")]

    def __init__(self, title: str, about: str, text: str, accept: Callable[[str], None], verb: str = "save") -> None:
        super().__init__()
        self._title, self._about, self._accept, self._verb = title, about, accept, verb
        self._text, shown = text, printable(text)
        is_long = "\n" in shown or len(shown) > _LONGEST_LINE
        self._field = TextArea(shown, compact=True) if is_long else Input(shown, compact=True)
        self._field.cursor_blink = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = Text(printable(self._title))
            key = "enter" if isinstance(self._field, Input) else "ctrl+s"
            dialog.border_subtitle = f"{key} {self._verb} · esc cancel"
            yield Static(Text(printable(self._about)))
            yield self._field
            yield Static(id="problem")

    def on_input_submitted(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        typed = self._field.value if isinstance(self._field, Input) else self._field.text
        try:
            self._accept(self._text if typed == printable(self._text) else typed)
        except FlowdeckError as error:
            self.query_one("#problem", Static).update(Text(printable(str(error))))
        else:
            self.dismiss()
