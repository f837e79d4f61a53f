"""Regenerates screenshots/ by working the real console through rehearsals of the bundled flows."""

import asyncio
import os
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, closing, contextmanager
from pathlib import Path

from textual.pilot import Pilot

from flowdeck.engine import load_flow
from flowdeck.engine.api.client import Client
from flowdeck.engine.journal.events import Options
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.runner.foreground import run_in_foreground
from flowdeck.engine.runner.launch import Launch, create_run
from flowdeck.engine.store.base import Store, open_store
from flowdeck.engine.testing.cases import rehearsal_script
from flowdeck.flows import bundled_flows
from flowdeck.tui.app import FlowdeckApp
from flowdeck.tui.widgets.palette import DARK, LIGHT
from scripts.chat_screenshots import talk
from scripts.portable_svg import portable
from scripts.sample_change import scripted_fix
from scripts.sample_eval import sample_request, scripted_models
from scripts.sample_queue import start_sample_queue

SCREENSHOTS = Path(__file__).resolve().parent.parent / "screenshots"
LARGE, LOW, SMALL, WIDE = (120, 36), (120, 22), (80, 24), (160, 32)
# They give the home screen its recent runs and its waiting reviews.
OTHERS = ("research", "incident-report", "write-and-critique", "support-triage")
_PATIENCE_SECONDS = 180
# The run is caught this many characters into a reply.
_STREAMED = 190


class Session:
    def __init__(self, app: FlowdeckApp, pilot: Pilot[None]) -> None:
        self.app, self.pilot = app, pilot

    async def wait_for(self, text: str) -> None:
        await self._wait(lambda: text in self.app.export_screenshot(simplify=True).replace("&#160;", " "), text)

    async def wait_for_run(self, holds: Callable[[RunView], bool]) -> None:
        await self._wait(lambda: holds(self.app.client.history.view(self.app.last_run_id or "")), "the run")

    async def press(self, *keys: str) -> None:
        await self.pilot.press(*keys)

    @contextmanager
    def holding_the_runner(self) -> Iterator[None]:
        """Keeps a moment of a stream on screen for as long as its pictures take."""
        runner = self.app.client.history.view(self.app.last_run_id or "").runner
        assert runner
        os.kill(runner.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(runner.pid, signal.SIGCONT)

    async def shoot(self, name: str, size: tuple[int, int] = LARGE) -> None:
        self.app.clear_notifications()
        await self.pilot.resize_terminal(*size)
        await self.pilot.pause(0.25)
        svg = portable(self.app.export_screenshot(title="flowdeck", simplify=True))
        (SCREENSHOTS / f"{name}.svg").write_text(svg, encoding="utf-8")
        print(f"screenshots/{name}.svg")

    async def _wait(self, holds: Callable[[], bool], what: str) -> None:
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while not holds():
            if time.monotonic() > give_up:
                raise SystemExit(f"Gave up waiting for {what}.")
            await asyncio.sleep(0.05)


def streaming(address: str, characters: int) -> Callable[[RunView], bool]:
    return lambda view: address in view.nodes and len(view.nodes[address].streamed) >= characters


def has_status(status: str) -> Callable[[RunView], bool]:
    return lambda view: view.status == status


async def rehearse(store: Store, name: str, folder: Path) -> None:
    flow = load_flow(bundled_flows()[name])
    launch = Launch(options=Options(script=rehearsal_script(flow, paced=True)), folder=folder)
    await run_in_foreground(store, create_run(store, flow, launch), flow=flow)


async def first_run(session: Session) -> None:
    await session.wait_for("Plan")
    await session.press("t")
    await session.wait_for("Run with")
    await session.shoot("launch")
    await session.press("ctrl+s")
    await session.wait_for("REHEARSAL")
    await steer_the_writer(session)
    await session.wait_for_run(streaming("draft", _STREAMED))
    with session.holding_the_runner():
        await session.shoot("small", SMALL)
        await session.shoot("run")
    await session.wait_for_run(has_status("waiting"))
    await session.press("r")
    await session.wait_for("Approve")
    await session.shoot("review")
    await session.press("escape")
    session.app.theme = LIGHT.name
    await session.shoot("light")
    session.app.theme = DARK.name
    await session.press("r")
    await session.wait_for("Approve")
    await session.press("a")
    await session.wait_for_run(has_status("completed"))
    await session.press("t")
    await session.shoot("timeline", LOW)


async def steer_the_writer(session: Session) -> None:
    """Writes a message to a member in the middle of its reply, and leaves it unsent."""
    await session.wait_for_run(streaming("draft/writer", _STREAMED))
    with session.holding_the_runner():
        await session.press("m", *"The log says three times as fast, not ten.")
        await session.shoot("steer", (120, 30))
        await session.press("ctrl+u", "escape")


async def rerun_with_an_edit(session: Session) -> None:
    app = session.app
    run_id, _ = app.client.runs.rerun(app.last_run_id or "", from_step="draft")
    app.open_run(run_id)
    await session.wait_for_run(streaming("draft/writer", 1))
    await session.press("escape")
    await session.wait_for("1 running")
    await session.shoot("home")
    app.open_run(run_id)
    await session.wait_for_run(has_status("waiting"))
    await session.press("r")
    await session.wait_for("Approve")
    await session.press("e", "f6", *"Version 2 loads big files in a third of the time.", "ctrl+s")
    await session.wait_for_run(has_status("completed"))
    await session.press("c")
    await session.wait_for("differ")
    await session.shoot("compare", LOW)


async def fix_an_issue(session: Session, store: Store, folder: Path) -> None:
    """A rehearsal changes no file, so this is a real run, on a scripted model."""
    with scripted_fix(folder) as launch:
        flow = load_flow(bundled_flows()["fix-issue"])
        await run_in_foreground(store, run_id := create_run(store, flow, launch), flow=flow)
        session.app.open_run(run_id)
        await session.wait_for("Carry out this plan")
        await session.press("r")
        await session.wait_for("Approve")
        await session.press("a")
        await session.wait_for("edit_file?")
        await session.press("r")
        await session.wait_for("Always")
        await session.shoot("diff", WIDE)
        await session.press("A")
        await session.wait_for_run(has_status("completed"))
        await session.press("d")
        await session.wait_for("by coder")
        await session.shoot("changes")


async def mark_in_the_queue(session: Session, folder: Path) -> None:
    with chdir(folder):
        session.app.open_run(await asyncio.to_thread(start_sample_queue, folder))
    await session.wait_for("tickets")
    await session.press("Q")
    await session.wait_for("Why it waits")
    await session.press(*["right"] * 6, "s", "space", "space", "space")
    await session.shoot("queue", (140, 20))


async def score_a_matrix(session: Session, folder: Path) -> None:
    client = session.app.client
    with scripted_models():
        request = sample_request(folder)
        session.app.open_run(client.evals.launch(load_flow(folder / "sort-tickets.yaml"), request, folder))
        await session.wait_for("✓ completed")
    await session.press("down", "right")
    await session.shoot("eval-small", SMALL)
    await session.shoot("eval")


async def main(folder: Path) -> None:
    with closing(open_store()) as store:
        await asyncio.gather(*(rehearse(store, name, folder) for name in OTHERS))
        app = FlowdeckApp(Client(store), folder=folder)
        async with app.run_test(size=LARGE) as pilot:
            await first_run(Session(app, pilot))
            await rerun_with_an_edit(Session(app, pilot))
            await talk(Session(app, pilot), folder)
            await fix_an_issue(Session(app, pilot), store, folder)
            await mark_in_the_queue(Session(app, pilot), folder)
            await score_a_matrix(Session(app, pilot), folder)


if __name__ == "__main__":
    SCREENSHOTS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "importer")
        project.mkdir()
        # Nothing of this machine may show: not its runs, its theme, its models or its user's name.
        for variable in [name for name in os.environ if name.startswith(("FLOWDECK_", "NO_COLOR"))]:
            del os.environ[variable]
        os.environ.update(FLOWDECK_HOME=str(Path(scratch, "home")), LOGNAME="you")
        os.environ.update(XDG_CONFIG_HOME=str(Path(scratch, "config")))
        asyncio.run(main(project))
