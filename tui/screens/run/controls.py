"""What a person can do to a run. Each is a command in the store, for a runner in another process to take up.

Dialogs are imported when first used, to keep the first frame quick.
"""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Literal

from flowdeck.engine.base.fields import FormField, read_value, type_name
from flowdeck.engine.journal import events as ev
from flowdeck.tui.panels.feed import Feed, pause_under
from flowdeck.tui.panels.labels import step_of
from flowdeck.tui.panels.variables import VariablesPanel
from flowdeck.tui.widgets.document import value_block
from flowdeck.tui.widgets.value import ValueScreen

if TYPE_CHECKING:
    from flowdeck.tui.app import FlowdeckApp

_STOPPED = ("failed", "limit", "interrupted")


class NotNowError(Exception):
    """The key does not apply at present; the message says why."""


class Controls:
    def __init__(self, app: "FlowdeckApp", feed: Feed) -> None:
        self._app, self._feed, self._view = app, feed, feed.view

    def act(self, name: str) -> None:
        """Calls the method of that name, and says why if it does not apply or fails."""
        try:
            with self._app.reporting_errors():
                getattr(self, name)()
        except NotNowError as reason:
            self._app.notify(str(reason), timeout=3)

    def warnings(self) -> None:
        if not self._view.warnings:
            raise NotNowError("This run has no warning.")
        self._app.push_screen(ValueScreen("Warnings", "\n\n".join(self._view.warnings)))

    def review(self) -> None:
        from flowdeck.tui.dialogs.review import ReviewDialog

        if not (pauses := self._feed.open_pauses):
            raise NotNowError("No review waits in this run.")
        pause = pause_under(self._feed, self._feed.selected) or pauses[0]
        self._app.push_screen(ReviewDialog(self._view.id, pause.id))

    def pause(self) -> None:
        self._debug("continue" if self._view.paused else "pause")

    def step(self) -> None:
        self._debug("step")

    def breakpoint(self) -> None:
        self._require_unfinished()
        step = step_of(self._feed.selected)
        if step is None or step.plan is None:
            raise NotNowError("Select a step to set a breakpoint on it.")
        enabled = step.plan.key not in self._view.breakpoints
        self._app.client.debugger.set_breakpoint(self._view.id, step.plan.key, enabled=enabled)

    def resume(self) -> None:
        from flowdeck.tui.dialogs.resume import resume_run

        if self._feed.status not in (*_STOPPED, "paused"):
            raise NotNowError(f"There is nothing to resume: the run is {self._feed.status}.")
        resume_run(self._app, self._view, self._feed.follow)

    def rerun(self) -> None:
        from flowdeck.tui.dialogs.rerun import offer_rerun

        step, start = step_of(self._feed.selected), ""
        if step and step.plan:
            # An address picks out one item of a loop; a later attempt or visit is known only by its plan.
            numbered = "/".join(part for part in step.address.split("/") if not part.isdecimal()) == step.plan.key
            start = step.address if numbered else step.plan.key
        offer_rerun(self._app, self._view.id, self._app.open_run, start)

    def compare(self) -> None:
        from flowdeck.tui.screens.compare import CompareScreen

        if not (earlier := self._view.created.options.rerun_of):
            raise NotNowError("This run is not a rerun. Press R to make one.")
        self._app.push_screen(CompareScreen(earlier, self._view.id))

    def changes(self) -> None:
        from flowdeck.tui.screens.changes import ChangesScreen

        self._app.push_screen(ChangesScreen(self._view.id))

    def cancel(self) -> None:
        async def cancel() -> None:

            await self._app.client.runs.cancel(self._view.id)

        self._require_unfinished()
        self._confirm(
            "Cancel this run? It cannot be resumed, but a rerun reuses what has finished.", "Cancel it", cancel, "error"
        )

    def _debug(self, action: Literal["pause", "continue", "step"]) -> None:
        self._require_unfinished()
        if self._feed.status in _STOPPED:
            raise NotNowError("The run has stopped. Press u to resume it.")
        self._app.client.debugger.send(self._view.id, action)

    def _require_unfinished(self) -> None:
        if self._feed.status in ev.FINAL_STATUSES:
            raise NotNowError(f"The run is {self._feed.status}. Press R to rerun it.")

    def _confirm(self, question: str, label: str, work: Callable[[], Awaitable[None]], tone: str) -> None:
        from flowdeck.tui.dialogs.confirm import ConfirmDialog

        async def run_work() -> None:
            with self._app.reporting_errors():
                await work()

        def answered(yes: bool | None) -> None:
            if yes:
                self._app.run_worker(run_work())

        self._app.push_screen(ConfirmDialog(question, label, tone), answered)


class DeckControls(Controls):
    """Adds what needs the run screen's panels."""

    def __init__(self, app: "FlowdeckApp", feed: Feed, variables: VariablesPanel, show: Callable[[str], None]) -> None:
        super().__init__(app, feed)
        self._variables, self._show = variables, show

    def edit(self) -> None:
        from flowdeck.tui.dialogs.prompt import Prompt

        self._require_unfinished()
        if not self._view.paused:
            raise NotNowError("Pause the run first, with space.")
        if self._app.focused is not self._variables or self._variables.current is None:
            self._show("variables")
            raise NotNowError("Pick a variable, then press e.")
        name = str(self._variables.current.path[0])
        if (write := self._view.variables().get(name)) is None:
            raise NotNowError(f"{name} is given to the run or the item, and cannot be edited.")
        kind = type_name(write.value).replace("integer", "number")

        def accept(text: str) -> None:
            value = read_value(name, FormField(type=kind), text)
            self._app.client.debugger.edit_variable(self._view.id, name, value)
            self._feed.follow()

        about = "Steps that have not started will see the new value."
        self._app.push_screen(Prompt(f"Edit {name}", about, value_block(write.value).text, accept))
