"""A run with no console: hosted in this process, left to a background runner, or only followed."""

import asyncio
import os
from contextlib import suppress
from functools import partial

from flowdeck.engine.api.client import Client
from flowdeck.engine.api.locations import home
from flowdeck.engine.base.errors import CannotContinueError, StoreError
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.journal.events import RunCreated
from flowdeck.engine.journal.result import RunResult
from flowdeck.tui.cli import exit_codes
from flowdeck.tui.cli.outcome import next_steps, report, report_cut_off
from flowdeck.tui.cli.progress import Progress, announce
from flowdeck.tui.cli.signals import Interruption
from flowdeck.tui.cli.streams import say, write_data, write_json

_FOLLOW_SECONDS = 0.5


def execute(client: Client, run_id: str, *, flow: AgentFlow | None = None, as_json: bool, detach: bool) -> int:
    if detach:
        return _detach(client, run_id, as_json)
    enter_folder(created := client.history.created(run_id))
    progress = Progress()
    with Interruption(run_id, partial(_report_stop, client, run_id, progress, as_json)) as interruption:
        announce(run_id, created)
        try:
            view = asyncio.run(interruption.around(client.runs.host(run_id, flow=flow, listener=progress)))
        except asyncio.CancelledError:
            interruption.conclude()
        except CannotContinueError:
            report(client.history.view(run_id), as_json=as_json)
            return exit_codes.BAD_USAGE
        except StoreError as error:
            report_cut_off(run_id, error=error, as_json=as_json)
            return exit_codes.FAILED
    return report(view, as_json=as_json)


def follow(client: Client, run_id: str, *, as_json: bool) -> int:
    follower, progress = client.history.follow(run_id), Progress()
    try:
        announce(run_id, follower.view.created)
        follower.poll(progress)
        while follower.view.status == "running":
            client.history.wait(run_id, _FOLLOW_SECONDS)
            follower.poll(progress)
    except KeyboardInterrupt:
        report(client.history.view(run_id), as_json=as_json)
        raise
    return report(follower.view, as_json=as_json)


def print_events(client: Client, run_id: str) -> int:
    """Prints events until the run ends or waits, and returns the exit code of its status."""
    reader = client.history.events(run_id, follow=True)
    for event in reader:
        write_json(event.to_dict(), one_line=True)
    return exit_codes.OF_STATUS[reader.view.status]


def enter_folder(created: RunCreated) -> None:
    """A function step sees the folder that its run began in, wherever the run is taken up again."""
    if created.options.temporal:
        return
    os.environ["FLOWDECK_HOME"] = str(home())
    # The runner explains a folder that has gone.
    with suppress(OSError):
        os.chdir(created.folder)


def _report_stop(client: Client, run_id: str, progress: Progress, as_json: bool) -> None:
    # Reading a large run again would take longer than Ctrl+C may.
    view = progress.view or client.history.view(run_id)
    hosted_elsewhere = view.created.options.temporal or (
        view.runner and not view.stopped and view.runner.pid != os.getpid()
    )
    if view.status == "running" and not hosted_elsewhere:
        report_cut_off(run_id, as_json=as_json)
    else:
        report(view, as_json=as_json)


def _detach(client: Client, run_id: str, as_json: bool) -> int:
    view = client.history.view(run_id)
    if not view.has_work:
        return report(view, as_json=as_json)
    client.runs.wake(run_id)
    announce(run_id, view.created)
    say("\n".join(next_steps(view)))
    if as_json:
        write_json(RunResult.of(view).to_dict())
    else:
        write_data(run_id)
    return exit_codes.OK
