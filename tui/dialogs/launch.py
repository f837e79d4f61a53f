"""The form that starts a run."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import msgspec
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static, TextArea

from flowdeck.engine.api.flows import Report, check_flow
from flowdeck.engine.api.launching import Launch, missing_keys, model_names, rehearsal_script, require_models
from flowdeck.engine.base.data import Data, shorten
from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.base.fields import FormField, type_name
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.plan import walk
from flowdeck.engine.flow.steps import Step
from flowdeck.tui.dialogs.base import MUTED, Dialog, KeyButton, Notice
from flowdeck.tui.dialogs.controls import Choices
from flowdeck.tui.dialogs.form import Form
from flowdeck.tui.dialogs.model_picker import ModelPicker
from flowdeck.tui.shared.rehearsals import ignored_notice
from flowdeck.tui.shared.text import printable

_OWN_MODEL, _OTHER_MODEL, _REHEARSAL = range(3)
_ABOUT = {
    _OTHER_MODEL: "It replaces every model that the flow names.",
    _REHEARSAL: "The replies are scripted, and no model, command or tool runs.",
}


class LaunchDialog(Dialog[str | None]):
    """Creates the run and starts its runner. Dismisses with the run's id, or with None if nothing was started."""

    CSS_PATH = ["base.tcss", "launch.tcss", "models.tcss"]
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
        self._missing_keys = self._find_missing_keys()
        mode = _OTHER_MODEL if options.model or self._missing_keys else _OWN_MODEL
        if rehearse or options.script is not None:
            mode = _REHEARSAL
        self._mode = Choices(["The flow's model", "Another model", "Rehearsal"], [mode], id="mode")
        self._starting = False
        self._mode_shown: int | None = None
        self._script_shown: dict[str, Data] | None = None
        self._mode_is_preselected = True
        self._picker = ModelPicker(launch.folder, options.model, self._missing_keys)
        self._picker.display = mode == _OTHER_MODEL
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
                yield self._about
                yield self._picker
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
        await self._follow_mode()
        if self._picker in control.ancestors:
            if self._picker.entered(control):
                self.action_start()
        elif control is not self._mode:
            self.focus_next()
        elif self._picker.display:
            self.run_worker(self._picker.take_focus())
        else:
            self.action_start()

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
            launch = self._launch_with(typed, await self._picker.model() if self._picker.display else "")
            self._notice.say("Starting…", "primary")
            # Checking a model may import LiteLLM, which takes seconds.
            run_id = await asyncio.to_thread(self.app.client.runs.launch, self._flow, launch)
        except FlowdeckError as error:
            self._notice.say(_in_console_words(error))
        else:
            self.app.last_model = launch.options.model or self.app.last_model
            if ignored := self._ignored():
                self.notify(ignored, severity="warning", timeout=12)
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
                self._explain_mode()
                return
            self._mode_is_preselected = self._mode_shown is None
            [self._mode_shown] = self._mode.picked
            self._picker.display = self._mode_shown == _OTHER_MODEL
            self._notice.clear()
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
            self._script_shown = script
            self._explain_mode()

    @on(TextArea.Changed)
    def _explain_mode(self) -> None:
        if self._mode_shown == _OTHER_MODEL and self._missing_keys:
            self._about.update(printable(f"The flow's own needs {' and '.join(self._missing_keys)}, which is not set."))
        elif ignored := self._ignored():
            self._about.update(Content.styled(f"▲ {printable(ignored)}", "$text-warning"))
        elif self._mode_shown in _ABOUT:
            self._about.update(_ABOUT[self._mode_shown])

    @on(ModelPicker.KeySaved)
    def _follow_new_key(self, saved: ModelPicker.KeySaved) -> None:
        """The flow's own model is picked if it lacked only this key."""
        lacked, self._missing_keys = self._missing_keys, self._find_missing_keys()
        self._notice.clear()
        if lacked and not self._missing_keys:
            self.notify(saved.text)
            self._mode.action_pick(_OWN_MODEL)
            self.set_focus(self._mode)
        self._explain_mode()

    def _find_missing_keys(self) -> list[str]:
        # A `.env` that cannot be read is named by the full check.
        with suppress(FlowdeckError):
            return missing_keys(self._flow, self._launch.folder)
        return []

    def _ignored(self) -> str:
        if self._script_shown is None:
            return ""
        given = self._launch.variables | {"input": self._launch.input} | self._form.typed
        return ignored_notice(given, self._script_shown)

    @work(group="models", exclusive=True)
    async def _check_own_models(self) -> None:
        """A missing key is named before anything has been typed in vain."""
        try:
            names = ", ".join(model_names(self._flow, self._launch.folder))
            self._about.update(printable(names) or "This flow calls no model.")
            await asyncio.to_thread(require_models, self._flow, self._launch.folder)
        except FlowdeckError as error:
            if self._mode_shown == _OWN_MODEL and not self._notice.display:
                if self._mode_is_preselected and error.code == "missing_key":
                    self._mode.action_pick(_OTHER_MODEL)
                    await self._follow_mode()
                self._notice.say(_in_console_words(error), "warning")

    def _script(self) -> dict[str, Data] | None:
        if self._mode.picked != [_REHEARSAL]:
            return None
        return self._launch.options.script or rehearsal_script(self._flow, paced=True)

    def _launch_with(self, typed: dict[str, Data], model: str) -> Launch:
        given = self._launch
        options = msgspec.structs.replace(
            given.options,
            model=model,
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
