"""Asks before something that cannot be undone."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.widgets import Static

from flowdeck.tui.dialogs.base import Dialog, KeyButton
from flowdeck.tui.shared.text import printable


class ConfirmDialog(Dialog[bool]):
    BINDINGS = [Binding("y", "yes", "Yes"), Binding("n,escape", "no", "No")]

    def __init__(self, question: str, yes_label: str, tone: str = "error") -> None:
        super().__init__()
        self._question, self._yes_label, self._tone = question, yes_label, tone

    def compose(self) -> ComposeResult:
        with Vertical(id="question", classes="dialog"):
            yield Static(printable(self._question), markup=False)
            with Horizontal(classes="buttons"):
                yield KeyButton("yes", ("y", self._yes_label), self._tone)
                yield KeyButton("no", ("n", "No"))

    def action_yes(self) -> None:
        self.dismiss(True)

    def action_no(self) -> None:
        self.dismiss(False)
