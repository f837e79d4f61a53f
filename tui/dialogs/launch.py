"""The form that starts a run."""

import asyncio
from dataclasses import replace

import msgspec
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from flowdeck.engine.api.flows import Report, check_flow
from flowdeck.engine.api.launching import Launch, model_names, rehearsal_script, require_models
from flowdeck.engine.base.data import Data, shorten
from flowdeck.engine.base.errors import FlowdeckError, UsageError
from flowdeck.engine.base.fields import FormField, type_name
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.plan import walk
from flowdeck.engine.flow.steps import Step
from flowdeck.tui.dialogs.base import MUTED, Dialog, KeyButton, Notice
from flowdeck.tui.dialogs.controls import Choices, TextBox
from flowdeck.tui.dialogs.form import Form
from flowdeck.tui.shared.text import printable

_OWN_MODEL, _OTHER_MODEL, _REHEARSAL = range(3)
_ABOUT = {
    _OTHER_MODEL: "It replaces every model that the flow names.",
    _REHEARSAL: "The replies are scripted, and no model, command or tool runs.",
}


class LaunchDialog(Dialog[str | None]):
    """Creates the run and starts its runner. Dismisses with the run's id, or with None if nothing was started."""

    CSS_PATH = ["base.tcss", "launch.tcss"]
    BINDINGS = [
        Binding("ctrl+s", "start", "Start", tooltip="Start the run"),
        Binding("ctrl+r", "rehearse", "Rehearse", tooltip="Start it as a rehearsal, with no model"),
        Binding("escape", "cancel", "Cancel", tooltip="Close without starting anything"),
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    def __init__(self, flow: AgentFlow, launch: Launch, *, rehearse: bool = False) -> None:
        super().__init__()
        self._flow, self._launch = flow, launch
        self._report = check_flow(flow)
        self._fields = _fields_of(flow, self._report, launch, {})
        self._form = Form(self._fields)
        options = launch.options
        mode = _OTHER_MODEL if options.model else _OWN_MODEL
        if rehearse or options.script is not None:
            mode = _REHEARSAL
        self._mode = Choices(["The flow's model", "Another model", "Rehearsal"], [mode], id="mode")
        self._starting = False
        self._mode_shown: int | None = None
        self._model = TextBox(options.model, "a LiteLLM name, such as ollama/llama3.2", id="model")
        self._tools = Choices(["Do not start", "Run without them"], [int(options.skip_missing_tools)], id="tools")
        self._about, self._notice = Static(id="about", markup=False), Notice(id="problem")

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as frame:
            frame.border_title = Content(printable(f"Run {shorten(self._flow.title)}"))
            with VerticalScroll(id="fields", can_focus=False):
                if self._flow.description:
                    yield Static(printable(shorten(self._flow.description, 220)), id="description", markup=False)
                yield self._form
            with Vertical(id="how", classes="foot"):
                if missing := self._report.missing_tools:
                    yield Static(Content.styled(f"Tools that cannot be found: {len(missing)}", "bold"))
                    yield self._tools
                yield Static(Content.styled("Run with", "bold"))
                yield self._mode
                yield self._model
                yield self._about
                yield self._notice
                with Horizontal(classes="buttons"):
                    yield KeyButton("start", ("^s", "Start"), "success")
                    yield KeyButton("rehearse", ("^r", "Rehearse"))
                    yield Static(Content.styled(" enter next · ←→ choose", MUTED), classes="spacer")
                    yield KeyButton("cancel", ("esc", "Cancel"))

    async def on_mount(self) -> None:
        await self._follow_mode()
        self.set_focus(self._mode)
        if self._mode.picked != [_REHEARSAL] or self._form.unfilled:
            self._form.focus_first()

    async def entered(self, control: Widget) -> None:
        if control is self._model or (control is self._mode and not self._model.display):
            self.action_start()
        else:
            await self._follow_mode()
            self.focus_next()

    def action_rehearse(self) -> None:
        self._mode.action_pick(_REHEARSAL)
        self.action_start()

    def action_start(self) -> None:
        if not self._starting:
            self._starting = True
            self._start()

    def action_cancel(self) -> None:
        if not self._starting:
            self.dismiss(None)

    @work
    async def _start(self) -> None:
        await self._follow_mode()
        try:
            if (typed := self._form.read()) is None:
                return
            if self._model.display and not self._model.text.strip():
                self.set_focus(self._model)
                raise UsageError("Name the model to use.")
            self._notice.say("Starting…", "primary")
            # Checking a model may import LiteLLM, which takes seconds.
            run_id = await asyncio.to_thread(self.app.client.runs.launch, self._flow, self._launch_with(typed))
        except FlowdeckError as error:
            self._notice.say(_in_console_words(error))
        else:
            # Help may have been opened meanwhile.
            while not self.is_active:
                self.app.pop_screen()
            self.dismiss(run_id)
        finally:
            self._starting = False

    @on(Choices.Changed)
    async def _follow_mode(self) -> None:
        """A rehearsal brings its own values, which the form shows in each field that the person has left alone."""
        async with self.lock:
            if [self._mode_shown] == self._mode.picked:
                return
            [self._mode_shown] = self._mode.picked
            self._model.display = self._mode_shown == _OTHER_MODEL
            self._notice.clear()
            self._about.update(_ABOUT.get(self._mode_shown, ""))
            if self._mode_shown == _OWN_MODEL:
                self._check_own_models()
            try:
                script = self._script()
            except FlowdeckError as error:
                script = None
                self._notice.say(str(error))
            if (fields := _fields_of(self._flow, self._report, self._launch, script or {})) != self._fields:
                old, self._fields, self._form = self._form, fields, Form(fields, self._form.typed)
                await self.query_one("#fields").mount(self._form)
                await old.remove()

    @work(group="models", exclusive=True)
    async def _check_own_models(self) -> None:
        """A missing key is named before anything has been typed in vain."""
        try:
            names = ", ".join(model_names(self._flow, self._launch.folder))
            self._about.update(printable(names) or "This flow calls no model.")
            await asyncio.to_thread(require_models, self._flow, self._launch.folder)
        except FlowdeckError as error:
            if self._mode_shown == _OWN_MODEL and not self._notice.display:
                self._notice.say(_in_console_words(error), "warning")

    def _script(self) -> dict[str, Data] | None:
        if self._mode.picked != [_REHEARSAL]:
            return None
        return self._launch.options.script or rehearsal_script(self._flow, paced=True)

    def _launch_with(self, typed: dict[str, Data]) -> Launch:
        given = self._launch
        options = msgspec.structs.replace(
            given.options,
            model=self._model.text.strip() if self._model.display else "",
            script=self._script(),
            skip_missing_tools=self._tools.picked == [1],
        )
        variables = given.variables | typed
        return replace(given, input=variables.pop("input", given.input), variables=variables, options=options)


def _fields_of(flow: AgentFlow, report: Report, launch: Launch, script: dict[str, Data]) -> dict[str, FormField]:
    """The flow's input and `inputs`. What a script or the caller gives takes the place of a default."""
    fields = dict(report.inputs)
    given = script.get("variables", {}) | launch.variables
    if (given_input := script.get("input") if launch.input is None else launch.input) is not None:
        given["input"] = given_input
    # A function may read the input without the check's seeing it.
    has_code = any(isinstance(step, Step) and step.executor for step, _ in walk(flow))
    if report.uses_input or has_code or flow.input is not None or "input" in given:
        default = flow.variables.get("input") if flow.input is None else flow.input
        kind = "string" if default is None else type_name(default)
        fields = {"input": FormField(type=kind, description="What the flow works on", default=default)} | fields
    return {
        name: msgspec.structs.replace(field, default=given[name]) if name in given else field
        for name, field in fields.items()
    }


def _in_console_words(error: FlowdeckError) -> str:
    """Replaces a remedy that names a flag with the choice that this form has for it."""
    if error.code == "missing_key":
        return f"{error.reason} Or choose another model, or a rehearsal."
    if error.code == "missing_tools":
        return f"{error.reason}\nTo go on all the same, choose “Run without them”."
    return str(error)
