"""Asks what a flow should do, and has a model write it."""

import asyncio
from pathlib import Path

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from flowdeck.engine.api.models import write_flow
from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.base.fields import FormField
from flowdeck.tui.dialogs.base import MUTED, Dialog, KeyButton, Notice
from flowdeck.tui.dialogs.editor import EditorDialog
from flowdeck.tui.dialogs.form import Form
from flowdeck.tui.dialogs.model_picker import ModelPicker
from flowdeck.tui.shared.background import on_own_loop
from flowdeck.tui.shared.starter import new_flow_path

_FIELDS = {
    "job": FormField(description="What the flow should do, in your own words", required=True),
    "name": FormField(description="Of its file", default="my-flow"),
}


class DescribeDialog(Dialog[Path | None]):
    """The draft opens in the editor, and only a save there writes it. Dismisses with the file, if one was saved."""

    CSS_PATH = ["base.tcss", "models.tcss"]
    BINDINGS = [
        Binding("ctrl+s", "write", "Write it", tooltip="Have the model write it; you see it before it is saved"),
        Binding("escape", "dismiss", "Cancel", tooltip="Close without saving anything"),
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._writing = folder, False
        self._form, self._picker, self._notice = Form(_FIELDS), ModelPicker(folder), Notice()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as frame:
            frame.border_title = "Describe a flow"
            yield self._form
            yield Static(Content.styled("Written by", "bold"), id="heading")
            yield from (self._picker, self._notice)
            with Horizontal(classes="buttons"):
                yield KeyButton("write", ("^s", "Write it"), "success")
                yield Static(Content.styled(" enter next · ↑↓ choose", MUTED), classes="spacer")
                yield KeyButton("dismiss", ("esc", "Cancel"))

    def on_mount(self) -> None:
        self._form.focus_first()

    async def entered(self, control: Widget) -> None:
        if self._picker not in control.ancestors:
            self.focus_next()
        elif self._picker.entered(control):
            self.action_write()

    @work(group="writing")
    async def action_write(self) -> None:
        if self._writing or self._form.read() is None:
            return
        job, name = (row.text for row in self._form.rows)
        loop, self._writing = asyncio.get_running_loop(), True

        def tell(progress: str) -> None:
            loop.call_soon_threadsafe(self._notice.say, progress, "primary")

        try:
            path = new_flow_path(f"{self._folder}/{name.strip()}")
            model = await self._picker.model()
            draft = await on_own_loop(write_flow(job, path, model, self._folder, tell))
        except (FlowdeckError, OSError) as error:
            self._notice.say(error.reason if isinstance(error, FlowdeckError) else str(error))
            return
        finally:
            self._writing = False
        self._notice.clear()
        self.app.last_model = model
        if await self.app.push_screen_wait(EditorDialog(path, draft=draft.text)):
            self.dismiss(path)
