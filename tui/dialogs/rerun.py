"""Shows what a rerun would reuse, do again and cost before it starts, and forks it onto another model."""

import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from flowdeck.engine.api.rerun_process import RerunRequest, plan_apart, rerun_apart
from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.engine.journal.events import EVERY_AGENT
from flowdeck.engine.journal.rerun_plan import RerunPlan
from flowdeck.tui.dialogs.base import MUTED, Dialog, KeyButton, Notice
from flowdeck.tui.dialogs.controls import Choices
from flowdeck.tui.dialogs.model_picker import ModelPicker
from flowdeck.tui.shared.plan_wording import PlanLine, Tone, acts_line, cost_line, plan_lines
from flowdeck.tui.shared.text import printable

if TYPE_CHECKING:
    from flowdeck.tui.app import FlowdeckApp

_MOST_LINES = 400
_STYLES: dict[Tone, str] = {
    "plain": "",
    "strong": "bold",
    "muted": MUTED,
    "again": "bold $text-accent",
    "maybe": "bold $text-warning",
    "reused": "bold $text-success",
    "added": "$text-success",
    "removed": "$text-error",
}


def offer_rerun(app: "FlowdeckApp", run_id: str, then: Callable[[str], None], from_step: str = "") -> None:
    """Shows the plan over any screen. `then` gets the id of the new run, if one is started."""
    created = app.client.history.created(run_id)
    dialog = RerunDialog(run_id, created.name, Path(created.folder), from_step)
    app.push_screen(dialog, lambda new_id: then(new_id) if new_id else None)


class RerunDialog(Dialog[str | None]):
    """Dismisses with the id of the new run, if one was started."""

    CSS_PATH = ["base.tcss", "models.tcss", "rerun.tcss"]
    BINDINGS = [
        Binding("enter,y", "rerun", "Rerun", tooltip="Start the rerun"),
        Binding("m", "pick_model", "Model", tooltip="Fork onto another model, for all agents or for one"),
        Binding("f", "toggle_from", "From", tooltip="Run the selected step afresh, or only what has changed"),
        Binding("escape,n", "back", "Cancel", tooltip="Go back"),
        Binding("up", "app.focus_previous", show=False),
        Binding("down", "app.focus_next", show=False),
    ]

    def __init__(self, run_id: str, name: str, folder: Path, from_step: str = "") -> None:
        super().__init__()
        self._title, self._selected = name, from_step
        self._request = RerunRequest(run_id, from_step)
        self._agents: dict[str, str] = {}
        self._is_starting = False
        self._about, self._totals, self._notice = Static(id="about"), Static(id="totals"), Notice()
        self._lists = _Lists()
        self._scroll = VerticalScroll(self._lists, id="plan")
        self._who, self._picker = Choices([]), ModelPicker(folder)
        self._who_box = VerticalScroll(can_focus=False, id="who")
        self._fork = Vertical(_heading("For"), self._who_box, _heading("Model"), self._picker, id="fork")
        self._fork.display = False
        self._buttons = {name: KeyButton(name) for name in ("pick_model", "toggle_from", "back")}
        self._accept = KeyButton("rerun", tone="success")

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as frame:
            frame.border_title = Content(printable(f"Rerun {self._title}"))
            yield from (self._about, self._scroll, self._fork)
            with Vertical(classes="foot"):
                yield from (self._totals, self._notice)
                with Horizontal(classes="buttons"):
                    yield from (self._accept, self._buttons["pick_model"], self._buttons["toggle_from"])
                    yield from (Static(classes="spacer"), self._buttons["back"])

    def on_mount(self) -> None:
        self._show_plan()
        self._make_plan()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_busy = self._fork.display or self._is_starting
        return {
            "pick_model": bool(self._agents) and not is_busy,
            "toggle_from": bool(self._selected) and not is_busy,
        }.get(action, True)

    @work(group="starting")
    async def action_rerun(self) -> None:
        if self._fork.display:
            await self._use_model()
        elif not self._is_starting:
            await self._start()

    async def action_pick_model(self) -> None:
        hints = ["", *self._agents.values()]
        await self._who_box.remove_children()
        self._who = Choices(["All agents", *self._agents], [0], hints=hints)
        await self._who_box.mount(self._who)
        self._scroll.display, self._fork.display = False, True
        self._show_keys()
        self.set_focus(self._who)

    def action_toggle_from(self) -> None:
        self._request = replace(self._request, from_step="" if self._request.from_step else self._selected)
        self._make_plan()

    def action_back(self) -> None:
        if self._fork.display:
            self._show_plan()
        elif not self._is_starting:
            self.dismiss(None)

    async def entered(self, control: Widget) -> None:
        if control is self._who:
            self.run_worker(self._picker.take_focus())
        elif self._picker.entered(control):
            self.action_rerun()

    async def _use_model(self) -> None:
        try:
            self.app.last_model = model = await self._picker.model()
        except FlowdeckError as error:
            self._notice.say(error.reason)
            return
        agent = [EVERY_AGENT, *self._agents][self._who.picked[0]]
        kept = {} if agent == EVERY_AGENT else self._request.models
        self._request = replace(self._request, models=kept | {agent: model})
        self._show_plan()
        self._make_plan()

    async def _start(self) -> None:
        self._is_starting = True
        self._notice.say("Starting…", "primary")
        self.workers.cancel_group(self, "planning")
        try:
            run_id = await rerun_apart(self.app.client, self._request)
        except FlowdeckError as error:
            self._is_starting = False
            self._notice.say(error.reason)
        else:
            self.dismiss(run_id)

    @work(group="planning", exclusive=True)
    async def _make_plan(self) -> None:
        self._about.update(Content.styled(printable(_described(self._request)), MUTED))
        self._lists.show(None)
        self._totals.update("")
        self._notice.say("Working out what would run again…", "primary")
        self._show_keys()
        try:
            plan = await plan_apart(self._request)
        except FlowdeckError as error:
            self._notice.say(error.reason)
            return
        self._agents = plan.models
        self._lists.show(plan)
        self._totals.update(Content.styled(printable(f"{cost_line(plan)}\n{acts_line(plan)}".strip()), "bold"))
        self._notice.clear()
        if plan.error:
            self._notice.say(f"The rerun would fail: {plan.error}")
        self._show_keys()

    def _show_plan(self) -> None:
        self._scroll.display, self._fork.display = True, False
        self.set_focus(self._scroll)
        self._show_keys()

    def _show_keys(self) -> None:
        is_picking = self._fork.display
        self._accept.show(("enter", "Use it" if is_picking else "Rerun"))
        labels = {
            "pick_model": ("m", "Other model"),
            "toggle_from": ("f", "Only what changed" if self._request.from_step else "From the step"),
            "back": ("esc", "Back" if is_picking else "Cancel"),
        }
        for action, button in self._buttons.items():
            button.show(labels[action] if self.check_action(action, ()) else None)


def _heading(text: str) -> Static:
    return Static(Content.styled(text, "bold"))


def _described(request: RerunRequest) -> str:
    start = f"afresh from {request.from_step}" if request.from_step else "reusing all that is unchanged"
    forks = ", ".join(f"{agent or 'all agents'} on {model}" for agent, model in request.models.items())
    return f"The file as it is now, {start}." + (f"\nWith {forks}." if forks else "")


class _Lists(Static):
    """Wraps a long line under its own start, so that the lists keep their shape."""

    plan: RerunPlan | None = None

    def show(self, plan: RerunPlan | None) -> None:
        self.plan = plan
        self.update(Content("\n").join(self._lines(plan)) if plan else "")

    def on_resize(self) -> None:
        self.show(self.plan)

    def _lines(self, plan: RerunPlan) -> Iterator[Content]:
        for warning in plan.warnings[:_MOST_LINES]:
            yield Content.styled(f"▲ {printable(warning)}\n", "$text-warning")
        for number, line in enumerate(plan_lines(plan)):
            if number == _MOST_LINES:
                yield Content.styled(f"For the rest: flowdeck rerun {plan.run} --plan", MUTED)
                return
            yield Content.assemble(*((printable(text), _STYLES[tone]) for text, tone in self._wrapped(line)))

    def _wrapped(self, line: PlanLine) -> PlanLine:
        if len(line) != 1 or not self.size.width:
            return line
        [(text, tone)] = line
        indent = " " * (len(text) - len(text.lstrip()))
        return [(textwrap.fill(text, self.size.width, subsequent_indent=indent, break_on_hyphens=False), tone)]
