"""Running, answering and resuming from Python."""

from collections.abc import Coroutine
from contextlib import closing
from typing import Any

from msgspec import UNSET

from flowdeck.engine.base.blocking import blocking
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.runnable import Runnable
from flowdeck.engine.journal.events import Options
from flowdeck.engine.journal.result import OpenReview, RunResult
from flowdeck.engine.loading.python_file import stop_if_loading, with_origin
from flowdeck.engine.runner import answers
from flowdeck.engine.runner.foreground import ask_to_resume, cancel_run, run_in_foreground
from flowdeck.engine.runner.launch import Launch, create_rerun, create_run
from flowdeck.engine.store.base import Store, open_store
from flowdeck.engine.store.reading import find_run, list_results, load_view


def list_runs(limit: int | None = 100) -> list[RunResult]:
    """Newest first."""
    with _store() as store:
        return list_results(store, limit)


def get_run(run_id: str) -> RunResult:
    with _store() as store:
        return RunResult.of(load_view(store, find_run(store, run_id)))


def list_reviews() -> list[OpenReview]:
    """Every pause that waits for a person, in any run."""
    with _store() as store:
        return [OpenReview.of(run_id, pause) for run_id, pause in store.open_pauses()]


def approve(review_id: str, *, edit: Any = UNSET, values: dict[str, Any] | None = None) -> str:
    """Records the answer and returns the run's id, for `resume`. `values` holds fields, arguments or `choice`."""
    with _store() as store:
        run_id, pause = answers.find_pause(store, review_id)
        answers.record_answer(store, run_id, pause, answers.approval(pause, edit, values))
        return run_id


def reject(review_id: str, *, note: str = "") -> str:
    """Records the answer and returns the run's id, for `resume`."""
    with _store() as store:
        run_id, pause = answers.find_pause(store, review_id)
        answers.record_answer(store, run_id, pause, answers.rejection(pause, note))
        return run_id


def resume(run_id: str, *, budget: dict[str, float] | None = None) -> RunResult:
    """Goes on to the end or the next wait. A flow with no file is resumed with its own `resume` method."""
    return blocking(resume_flow(run_id, budget, None))


def rerun(
    run_id: str, *, from_step: str = "", variables: dict[str, Any] | None = None, flow: Runnable | None = None
) -> RunResult:
    """A new run of the file as it is now, or of `flow`, which reuses every effect that is unchanged."""
    with _store() as store:
        given = with_origin(flow) if flow else None
        new_id, now = create_rerun(store, find_run(store, run_id), from_step=from_step, variables=variables, flow=given)
        return RunResult.of(blocking(run_in_foreground(store, new_id, flow=now)))


def cancel(run_id: str) -> RunResult:
    with _store() as store:
        return RunResult.of(blocking(cancel_run(store, find_run(store, run_id))))


def start(
    runnable: Runnable,
    input: Any,
    variables: dict[str, Any] | None,
    model: str | None,
    rehearse: bool,
    skip_tools: bool,
) -> Coroutine[Any, Any, RunResult]:
    """Not a coroutine function itself, since it looks at its caller to learn the flow's file."""
    stop_if_loading(runnable, input, variables)
    flow = with_origin(runnable)

    async def run() -> RunResult:
        from flowdeck.engine.testing.cases import rehearsal_script

        script = rehearsal_script(flow) if rehearse else None
        options = Options(model=model or "", script=script, skip_missing_tools=skip_tools)
        with _store() as store:
            run_id = create_run(store, flow, Launch(input, variables or {}, options))
            return RunResult.of(await run_in_foreground(store, run_id, flow=flow))

    return run()


async def resume_flow(run_id: str, budget: dict[str, float] | None, flow: AgentFlow | None) -> RunResult:
    with _store() as store:
        run_id = find_run(store, run_id)
        ask_to_resume(store, run_id, budget)
        return RunResult.of(await run_in_foreground(store, run_id, flow=flow))


def _store() -> closing[Store]:
    stop_if_loading()
    return closing(open_store())
