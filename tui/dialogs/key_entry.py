"""Takes a pasted key, and keeps it for all later runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, Static

from flowdeck.engine.api.models import KEY_VARIABLES, keep_key, variable_for
from flowdeck.engine.base.errors import UsageError
from flowdeck.tui.dialogs.base import MUTED, Notice
from flowdeck.tui.dialogs.controls import Choices


class KeyEntry(Vertical):
    """The key is never drawn. Its provider is picked from how it starts, where that tells."""

    BINDINGS = [Binding("up", "app.focus_previous", show=False), Binding("down", "app.focus_next", show=False)]

    @dataclass
    class Saved(Message):
        variable: str
        where: str

    def __init__(self, wanted: Sequence[str] = ()) -> None:
        """`wanted` are the variables whose keys a flow lacks."""
        super().__init__()
        titles = {variable: provider for provider, variable in KEY_VARIABLES.items()}
        self._variables = list(dict.fromkeys((*wanted, *titles)))
        self.box = Input(placeholder="Paste a key here, then press enter", password=True, id="key")
        self.box.cursor_blink = False
        self._whose = Choices([titles.get(variable, variable) for variable in self._variables], [0], id="whose")
        self._notice = Notice()

    def compose(self) -> ComposeResult:
        yield self.box
        yield self._whose
        yield Static(Content.styled("It is kept in your config folder, where only you can read it.", MUTED))
        yield self._notice

    @on(Input.Submitted)
    def save(self) -> None:
        variable = self._variables[self._whose.picked[0]]
        try:
            if not self.box.value.strip():
                raise UsageError("Paste a key first.")
            path = keep_key(variable, self.box.value)
        except UsageError as error:
            self._notice.say(str(error))
        else:
            self.box.clear()
            self.post_message(self.Saved(variable, str(path)))

    @on(Input.Changed)
    def _follow_key(self, event: Input.Changed) -> None:
        event.stop()
        self._notice.clear()
        variable = variable_for(event.value)
        if variable in self._variables:
            self._whose.action_pick(self._variables.index(variable))

    @on(Choices.Changed)
    def _keep_to_itself(self, event: Choices.Changed) -> None:
        event.stop()
