"""The console: its screens, its theme, and what all screens share."""

import os
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual import events
from textual.app import App, SystemCommand
from textual.await_remove import AwaitRemove
from textual.binding import Binding
from textual.dom import DOMNode
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.widget import Widget

from flowdeck.engine.api.client import Client
from flowdeck.engine.api.locations import home
from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.errors import FlowdeckError, StoreError
from flowdeck.tui.screens.help import HelpScreen, key_groups
from flowdeck.tui.shared.desktop import desktop_notice
from flowdeck.tui.shared.run_news import RunNews
from flowdeck.tui.shared.text import printable
from flowdeck.tui.widgets.palette import DARK, LIGHT

if TYPE_CHECKING:
    from flowdeck.engine.api.launching import Launch
    from flowdeck.engine.flow.flow import AgentFlow
    from flowdeck.tui.screens.chat import NewChat

_REVIEW_POLL_SECONDS = 1
_SECOND_PRESS_SECONDS = 3
_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;0t", "\x1b[23;0t"


class FlowdeckApp(App[None]):
    """Screens are imported when first shown, so that the first frame waits for no other."""

    TITLE = "Flowdeck"
    # A stylesheet that comes with its screen has all the others parsed again, which the first frame cannot afford.
    CSS_PATH = ["app.tcss", "screens/run/screen.tcss"]
    BINDINGS = [
        Binding("question_mark,f1", "help", "Help", key_display="?", tooltip="Show these keys"),
        Binding("ctrl+c", "quit_on_second_press", show=False),
    ]

    def __init__(
        self,
        client: Client,
        *,
        folder: Path,
        run_id: str | None = None,
        flow: "AgentFlow | None" = None,
        launch: "Launch | None" = None,
        chat: "NewChat | None" = None,
        over_home: Screen[None] | None = None,
        notice: str = "",
    ) -> None:
        super().__init__()
        # Each command that gives a run work also wakes its runner.
        self.client = replace(client, on_work=self.wake)
        self.folder = folder
        self.last_run_id = run_id
        # The model that was picked last, which the next list starts on.
        self.last_model = ""
        # Half-written answers by pause id, kept while the review dialog is closed.
        self.review_drafts: dict[str, Any] = {}
        self.animation_level = "none"
        self._flow, self._launch, self._chat, self._notice = flow, launch, chat, notice
        self._over_home = over_home
        self._known_reviews: set[str] | None = None
        self._news = RunNews(client)
        self._waker = ThreadPoolExecutor(thread_name_prefix="wake")
        self.last_key_at = self._quit_asked_at = float("-inf")
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = DARK.name
        with suppress(OSError, ValueError):
            if (remembered := _theme_file().read_text(encoding="utf-8").strip()) in self.available_themes:
                self.theme = remembered

    def on_mount(self) -> None:
        self._write_to_terminal(_SAVE_TITLE)
        self.watch(self, "theme", self._remember_theme, init=False)
        if self._flow and self._launch:
            from flowdeck.tui.dialogs.launch import LaunchDialog

            self.push_screen(LaunchDialog(self._flow, self._launch), self._open)
        elif self._chat:
            self.open_chat(self._chat)
        else:
            self._open(self.last_run_id)
        if self._over_home:
            self.push_screen(self._over_home)
        if self._notice:
            self.notify(self._notice, timeout=12)
        self.announce_reviews()
        self.set_interval(_REVIEW_POLL_SECONDS, self.announce_reviews)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key):
            self.last_key_at = time.monotonic()
        await super().on_event(event)

    def _prune(self, *nodes: Widget, parent: DOMNode | None = None) -> AwaitRemove:
        # Textual cancels a node's workers only after its children have gone, so one could still try to draw on them.
        for node in nodes:
            self.workers.cancel_node(node)
        return super()._prune(*nodes, parent=parent)

    def open_run(self, run_id: str) -> None:
        """Shows the run, the chat that it is part of, or an eval, in place of whatever lies above the home screen."""
        with self.reporting_errors():
            follower = self.client.history.follow(run_id)
            screen: Screen[None]
            if follower.view.created.options.eval_id == run_id:
                from flowdeck.tui.screens.evals import EvalScreen

                screen = EvalScreen(run_id)
            elif follower.view.created.options.talk:
                from flowdeck.tui.screens.chat import Chain, ChatScreen

                screen = ChatScreen(Chain(self.client, run_id))
            else:
                from flowdeck.tui.screens.run import RunScreen

                screen = RunScreen(follower)
            self._close_all_but_home()
            self.last_run_id = run_id
            self.push_screen(screen)

    def open_steps(self, run_id: str) -> None:
        """Shows one run of a chat or an eval on the run screen, from which esc goes back there."""
        from flowdeck.tui.screens.run import RunScreen

        with self.reporting_errors():
            self.push_screen(RunScreen(self.client.history.follow(run_id)).add_class("over-chat"))

    def open_chat(self, chat: "NewChat") -> None:
        from flowdeck.tui.screens.chat import Chain, ChatScreen

        self._close_all_but_home()
        self.push_screen(ChatScreen(Chain(self.client), chat))

    def action_queue(self) -> None:
        """Shows the queue of the run on screen or, from the home screen, of all runs."""
        from flowdeck.tui.screens.queue import QueueScreen

        self.push_screen(QueueScreen(None if self.screen.has_class("home") else self.last_run_id))

    def open_home(self) -> None:
        from flowdeck.tui.screens.home import HomeScreen

        if not self._close_all_but_home():
            self.push_screen(HomeScreen(self.folder).add_class("home"))

    def wake(self, run_id: str) -> None:
        """Gets a runner for a new run or a new command, which stays while the console is open.

        It returns at once, since a cluster may take seconds to answer.
        """

        def start_runner() -> None:
            try:
                self.client.runs.wake(run_id, stay_with=os.getpid())
            except Exception as error:
                # Nothing else would hear of it on this thread.
                self.notify(str(error) or repr(error), severity="error", timeout=12)

        self._waker.submit(start_runner)

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Turns an error of the engine or the store into a message."""
        try:
            yield
        except FlowdeckError as error:
            self.notify(str(error), severity="error", timeout=12)

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Always literal, whatever the caller asks."""
        super().notify(printable(message), title=printable(title), severity=severity, timeout=timeout, markup=False)

    def announce_reviews(self) -> None:
        """A new review in any run rings the bell and marks the terminal's title. It never moves the focus."""
        try:
            waiting = {pause.id: (run_id, pause) for run_id, pause in self.client.reviews.pending(brief=True)}
            news = self._news.look({pause_id: run_id for pause_id, (run_id, _) in waiting.items()})
        except StoreError:
            # The screen in front says so.
            return
        if news:
            self._write_to_terminal(desktop_notice(news, os.environ))
        known, self._known_reviews = self._known_reviews, set(waiting)
        if known is None or len(known) != len(waiting):
            self.title = f"▲ {len(waiting)} waiting · Flowdeck" if waiting else "Flowdeck"
            self._write_to_terminal(f"\x1b]2;{self.title}\x07")
        if known is not None and (new := [waiting[pause_id] for pause_id in waiting if pause_id not in known]):
            self.bell()
            run_id, pause = new[0]
            # The home screen lists it, and a message would cover a dialog's keys.
            if run_id != self.last_run_id and not (self.screen.is_modal or self.screen.has_class("home")):
                self.notify(shorten(pause.message or pause.step), title=f"Run {run_id} waits for you")

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for binding in (binding for group in key_groups(screen).values() for binding in group):
            action = binding.action.partition("(")[0]
            if binding.action and screen.check_action(action, ()):
                about = f"{binding.tooltip or binding.description} ({self.get_key_display(binding)})"
                yield SystemCommand(binding.description, about, partial(screen.run_action, binding.action))
        yield SystemCommand("Theme", "Choose the colours; the choice is remembered", self.action_change_theme)
        yield SystemCommand("Light or dark", "Switch between the light and the dark theme", self.action_toggle_dark)

    def action_toggle_dark(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def action_help(self) -> None:
        if not isinstance(self.screen, HelpScreen):
            self.push_screen(HelpScreen(self.screen))

    def action_quit_on_second_press(self) -> None:
        if time.monotonic() - self._quit_asked_at < _SECOND_PRESS_SECONDS:
            self.exit()
        else:
            self._quit_asked_at = time.monotonic()
            self.notify("Press ctrl+c again to leave. Runs go on without the console.", timeout=_SECOND_PRESS_SECONDS)

    def on_unmount(self) -> None:
        self._write_to_terminal(f"\x1b]2;\x07{_RESTORE_TITLE}")
        # An answer given just before leaving must still reach a runner.
        self._waker.shutdown()

    def _open(self, run_id: str | None) -> None:
        if run_id:
            self.open_run(run_id)
        if len(self.screen_stack) == 1:
            self.open_home()

    def _close_all_but_home(self) -> bool:
        """Whether there is a home screen."""
        while len(self.screen_stack) > 1 and not self.screen.has_class("home"):
            self.pop_screen()
        return len(self.screen_stack) > 1

    def _remember_theme(self, theme: str) -> None:
        try:
            _theme_file().write_text(theme, encoding="utf-8")
        except OSError as error:
            self.notify(f"The theme cannot be remembered: {error}", severity="warning")

    def _write_to_terminal(self, sequence: str) -> None:
        if self._driver and not self.is_headless:
            self._driver.write(sequence)


def _theme_file() -> Path:
    return home() / "theme"


def open_console(
    *,
    folder: Path,
    run_id: str | None = None,
    flow: "AgentFlow | None" = None,
    launch: "Launch | None" = None,
    chat: "NewChat | None" = None,
    over_home: Screen[None] | None = None,
    notice: str = "",
) -> str | None:
    """Follows `run_id`, offers to launch `flow`, starts `chat`, or opens home. Returns the last run on screen."""
    with Client() as client:
        app = FlowdeckApp(
            client,
            folder=folder,
            run_id=run_id,
            flow=flow,
            launch=launch,
            chat=chat,
            over_home=over_home,
            notice=notice,
        )
        app.run()
    if app.return_code:
        raise SystemExit(app.return_code)
    return app.last_run_id
