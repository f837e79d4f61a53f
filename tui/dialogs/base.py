"""What all dialogs share: their frame, and a row of buttons that shows the keys."""

from typing import TYPE_CHECKING, Any, TypeVar

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.screen import ModalScreen, Screen
from textual.widget import Widget
from textual.widgets import Static

from flowdeck.tui.shared.text import printable

if TYPE_CHECKING:
    from flowdeck.tui.app import FlowdeckApp

T = TypeVar("T")
MUTED = "$foreground 64%"


class Dialog(ModalScreen[T]):
    """A key that moves the focus has priority, so that keys typed right behind it land where they were meant."""

    BINDINGS = [
        Binding("tab", "app.focus_next", show=False, priority=True),
        Binding("shift+tab", "app.focus_previous", show=False, priority=True),
        Binding("question_mark,f1", "app.help", show=False),
    ]
    AUTO_FOCUS = ""
    CSS_PATH = ["base.tcss"]
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (30, "-tall")]
    app: "FlowdeckApp"

    async def entered(self, control: Widget) -> None:
        """Enter was pressed in a control."""
        self.focus_next()


class KeyButton(Static):
    """A key and what it does. A click does the same; it never has the focus, so a stray Enter cannot press it."""

    ALLOW_SELECT = False

    def __init__(self, action: str, label: tuple[str, str] | None = None, tone: str = "") -> None:
        super().__init__(id=action, classes=tone)
        self.action = action
        self._label: tuple[str, str] | None = ("", "")
        self.show(label)

    def show(self, label: tuple[str, str] | None) -> None:
        """A key and a word, or None to hide it."""
        if label != self._label:
            self._label, self.display = label, label is not None
            self.update(Content.assemble((label[0], "bold"), " ", printable(label[1])) if label else "")

    def on_click(self, event: events.Click) -> None:
        # The second half of a double click must not give an answer that the first only led up to.
        if event.chain == 1 or not self.classes & {"success", "error"}:
            self.screen.call_later(self._press, self.screen)

    async def _press(self, dialog: Screen[Any]) -> None:
        if dialog.is_active:
            await dialog.run_action(self.action)


class Notice(Static):
    """A message in place, which takes no room while there is none."""

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.display = False

    def say(self, text: str, tone: str = "error") -> None:
        glyph = {"error": "✗", "warning": "▲", "success": "✓", "primary": "◐"}[tone]
        self.update(Content.styled(f"{glyph} {printable(text)}", f"$text-{tone}"))
        self.display = True

    def clear(self) -> None:
        self.update("")
        self.display = False
