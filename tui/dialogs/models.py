"""Lists the models that can be used here, takes a key, and tries a model out."""

from pathlib import Path

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from flowdeck.engine.api.models import Finding, try_model
from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.tui.dialogs.base import MUTED, Dialog, KeyButton, Notice
from flowdeck.tui.dialogs.model_picker import ModelPicker
from flowdeck.tui.shared.background import on_own_loop
from flowdeck.tui.shared.model_wording import finding_lines
from flowdeck.tui.shared.text import printable

_TONES = {True: "$text-success", False: "$text-error", None: MUTED}


class ModelsDialog(Dialog[None]):
    CSS_PATH = ["base.tcss", "models.tcss"]
    BINDINGS = [
        Binding("ctrl+t", "try", "Try it", tooltip="Try a streamed reply, a tool turn and structured output"),
        Binding("escape", "dismiss", "Close", tooltip="Close the list"),
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder, self._picker = folder, ModelPicker(folder)
        self._findings, self._notice = Static(id="findings"), Notice()
        self._findings.display = False

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as frame:
            frame.border_title = "Models"
            yield Static(
                Content.styled("What can be used here, with its window and price for a million tokens.", MUTED)
            )
            yield from (self._picker, self._findings, self._notice)
            with Horizontal(classes="buttons"):
                yield KeyButton("try", ("^t", "Try it"), "success")
                yield Static(Content.styled(" ↑↓ choose · enter go on", MUTED), classes="spacer")
                yield KeyButton("dismiss", ("esc", "Close"))

    def on_mount(self) -> None:
        self.run_worker(self._picker.take_focus())

    async def entered(self, control: Widget) -> None:
        if self._picker.entered(control):
            self.action_try()

    @work(group="trial", exclusive=True)
    async def action_try(self) -> None:
        self._findings.display = False
        try:
            model = await self._picker.model()
            self._notice.say(f"Trying {model} with a few small calls…", "primary")
            findings = await on_own_loop(self._try(model))
        except FlowdeckError as error:
            self._notice.say(error.reason)
            return
        self._notice.clear()
        lines = []
        for finding in findings:
            verdict, *fix = map(printable, finding_lines(finding))
            lines += [Content.styled(verdict, _TONES[finding.ok]), *map(Content, fix)]
        self._findings.update(Content("\n").join(lines))
        self._findings.display = True
        if findings[0].ok:
            self.app.last_model = model

    async def _try(self, model: str) -> list[Finding]:
        return [finding async for finding in try_model(model, self._folder)]
