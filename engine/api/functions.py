"""Running, answering and resuming from Python. `async_functions` has the async twin of each public function."""

import os
from collections.abc import AsyncIterator, Callable, Collection, Coroutine, Iterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import UNSET

from flowdeck.engine.api.client import Client
from flowdeck.engine.base.blocking import blocking
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.runnable import Folder, Paths, Runnable
from flowdeck.engine.journal.events import EVERY_AGENT, Options
from flowdeck.engine.journal.rerun_plan import RerunPlan
from flowdeck.engine.journal.result import OpenReview, RunResult
from flowdeck.engine.loading.python_file import stop_if_loading, with_origin

if TYPE_CHECKING:
    from flowdeck.engine.api.event_types import RunEvent
    from flowdeck.engine.runner.changes import RunChanges


def list_runs(limit: int | None = 100, *, status: str | Collection[str] = ()) -> list[RunResult]:
    """Lists runs, newest first. With one `status` or several, `limit` counts the runs that match."""
    with open_client() as client:
        return list(client.history.results(limit, [status] if isinstance(status, str) else status))


def get_run(run_id: str) -> RunResult:
    with open_client() as client:
        return client.history.result(client.history.find(run_id))


def list_reviews() -> list[OpenReview]:
    """Lists every pause that waits for a person, in any run."""
    with open_client() as client:
        return [OpenReview.of(run_id, pause) for run_id, pause in client.reviews.pending()]


def events(run_id: str, follow: bool = False) -> Iterator["RunEvent"]:
    """Yields what has happened in a run, from its start. With `follow`, it goes on until the run ends or waits."""
    with open_client() as client:
        found = client.history.find(run_id)

    def read() -> Iterator["RunEvent"]:
        with Client() as client:
            yield from client.history.events(found, follow=follow)

    return read()


def approve(review_id: str, *, edit: Any = UNSET, values: dict[str, Any] | None = None, always: bool = False) -> str:
    """Records the answer and returns the run's id, for `resume`. `values` holds fields, arguments or `choice`.

    For a file change, `edit` is the file's whole new text. `always` allows that command or tool from now on.
    """
    with open_client() as client:
        review = client.reviews.find(review_id)
        client.reviews.approve(review, edit=edit, values=values, always=always)
        return review.run_id


def reject(review_id: str, *, note: str = "", drop: bool = False) -> str:
    """Records the answer and returns the run's id, for `resume`. `drop` leaves the loop's item out."""
    with open_client() as client:
        review = client.reviews.find(review_id)
        client.reviews.reject(review, note=note, drop=drop)
        return review.run_id


def changes(run_id: str, *, chain: bool = False) -> "RunChanges":
    """Gives all that the run's file tools changed. With `chain`, the runs that a follow-up follows count too."""
    with open_client() as client:
        return client.changes.of(client.history.view(client.history.find(run_id)), chain=chain)


def undo(run_id: str, *, chain: bool = False, force: bool = False) -> list[str]:
    """Puts those files back, and lists them. Raises UndoError, touching nothing, if one has changed since."""
    with open_client() as client:
        return client.changes.undo(client.history.find(run_id), chain=chain, force=force)


def resume(run_id: str, *, budget: dict[str, float] | None = None, folder: Folder | None = None) -> RunResult:
    """Goes on to the end or the next wait. A flow with no file is resumed with its own `resume` method.

    `folder` says where the run's folder has moved, and is remembered.
    """
    return blocking(resume_flow(run_id, budget, None, folder))


def rerun(
    run_id: str,
    *,
    from_step: str = "",
    variables: dict[str, Any] | None = None,
    flow: Runnable | None = None,
    model: str | None = None,
    agent_models: dict[str, str] | None = None,
) -> RunResult:
    """Makes a new run of the file as it is now, or of `flow`, which reuses every effect that is unchanged.

    `model` replaces the model of every agent, and `agent_models` those of the agents and teams that it names.
    """
    with open_client() as client:
        # On the caller's thread, since this may import the flow's file.
        given, models = with_origin(flow) if flow else None, fork_models(model, agent_models)
        new_id, now = client.runs.rerun(
            client.history.find(run_id), from_step=from_step, variables=variables, flow=given, models=models
        )
        return RunResult.of(blocking(client.runs.host(new_id, flow=now)))


def plan_rerun(
    run_id: str,
    *,
    from_step: str = "",
    variables: dict[str, Any] | None = None,
    flow: Runnable | None = None,
    model: str | None = None,
    agent_models: dict[str, str] | None = None,
) -> RerunPlan:
    """Says what `rerun` with the same arguments would reuse, do again and cost. It runs nothing and stores no run."""
    with open_client() as client:
        given, models = with_origin(flow) if flow else None, fork_models(model, agent_models)
        found = client.history.find(run_id)
        return client.runs.plan(found, from_step=from_step, variables=variables, flow=given, models=models)


def say(run_id: str, text: str, *, to: str | None = None, now: bool = False, flow: Runnable | None = None) -> RunResult:
    """Sends a message to an agent of an unfinished run, and returns that run at once, with it under `messages`.

    For a completed run, it runs a follow-up and returns that. `flow` is for one whose flow has no file.
    """
    return blocking(say_to_run(run_id, text, to, now, flow))


def cancel(run_id: str) -> RunResult:
    """Ends a run for good, and closes its reviews."""
    return blocking(cancel_run(run_id))


# The rest do the work for a blocking function and its async twin alike. None is a coroutine function itself,
# since each looks at its caller first: for the flow's file, or to stop a script that is only being imported.


def start(
    runnable: Runnable,
    input: Any,
    variables: dict[str, Any] | None,
    model: str | None,
    rehearse: bool,
    skip_tools: bool,
    strict: bool = False,
    attach: Paths = (),
) -> Coroutine[Any, Any, RunResult]:
    stop_if_loading(runnable, input, variables)
    flow = with_origin(runnable)

    def launch(client: Client) -> tuple[str, AgentFlow]:
        from flowdeck.engine.api.launching import Launch, rehearsal_script

        files = [os.fspath(path) for path in ([attach] if isinstance(attach, str | os.PathLike) else attach)]
        script = rehearsal_script(flow) if rehearse else None
        options = Options(model=model or "", script=script, skip_missing_tools=skip_tools, strict=strict, attach=files)
        return client.runs.launch(flow, Launch(input, variables or {}, options)), flow

    return request_and_host(launch)


def resume_flow(
    run_id: str, budget: dict[str, float] | None, flow: AgentFlow | None, folder: Folder | None = None
) -> Coroutine[Any, Any, RunResult]:
    stop_if_loading()

    def ask(client: Client) -> tuple[str, AgentFlow | None]:
        found = client.history.find(run_id)
        client.runs.resume(found, budget, folder=folder)
        return found, flow

    return request_and_host(ask)


def say_to_run(
    run_id: str, text: str, to: str | None, now: bool, flow: Runnable | None
) -> Coroutine[Any, Any, RunResult]:
    stop_if_loading()
    given = with_origin(flow) if flow else None

    async def work() -> RunResult:
        async with open_client_async() as client:
            found = await in_thread(partial(client.history.find, run_id))
            said = await in_thread(partial(client.talk.say, found, text, to=to or "", now=now, flow=given))
            if said.letter:
                return await in_thread(partial(client.history.result, found))
            return RunResult.of(await client.runs.host(said.run_id, flow=said.flow))

    return work()


def cancel_run(run_id: str) -> Coroutine[Any, Any, RunResult]:
    stop_if_loading()

    async def work() -> RunResult:
        async with open_client_async() as client:
            found = await in_thread(partial(client.history.find, run_id))
            return RunResult.of(await client.runs.cancel(found))

    return work()


async def request_and_host(request: Callable[[Client], tuple[str, AgentFlow | None]]) -> RunResult:
    """Records the request on another thread, then runs the flow on the caller's event loop."""
    async with open_client_async() as client:
        run_id, flow = await in_thread(partial(request, client))
        return RunResult.of(await client.runs.host(run_id, flow=flow))


def fork_models(model: str | None, agent_models: dict[str, str] | None) -> dict[str, str]:
    models = ({} if model is None else {EVERY_AGENT: model}) | dict(agent_models or {})
    if not all(isinstance(text, str) for entry in models.items() for text in entry):
        raise UsageError("`model` takes a model's name, and `agent_models` a dict of agents' ids to models' names.")
    return models


def open_client() -> Client:
    stop_if_loading()
    return Client()


@asynccontextmanager
async def open_client_async() -> AsyncIterator[Client]:
    client = await in_thread(Client)
    try:
        yield client
    finally:
        await in_thread(client.close)
