"""The async twin of each public function. Stores are read and written on other threads; a flow runs on this loop."""

from collections.abc import AsyncIterator, Callable, Collection
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import UNSET

from flowdeck.engine.api import functions
from flowdeck.engine.api.client import Client
from flowdeck.engine.api.event_types import RunEvent
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.runnable import Folder, Runnable
from flowdeck.engine.journal.rerun_plan import RerunPlan
from flowdeck.engine.journal.result import OpenReview, RunResult
from flowdeck.engine.loading.python_file import stop_if_loading, with_origin

if TYPE_CHECKING:
    from flowdeck.engine.runner.changes import RunChanges

T = TypeVar("T")


async def alist_runs(limit: int | None = 100, *, status: str | Collection[str] = ()) -> list[RunResult]:
    return await _off_loop(partial(functions.list_runs, limit, status=status))


async def aget_run(run_id: str) -> RunResult:
    return await _off_loop(partial(functions.get_run, run_id))


async def alist_reviews() -> list[OpenReview]:
    return await _off_loop(functions.list_reviews)


async def aapprove(
    review_id: str, *, edit: Any = UNSET, values: dict[str, Any] | None = None, always: bool = False
) -> str:
    return await _off_loop(partial(functions.approve, review_id, edit=edit, values=values, always=always))


async def areject(review_id: str, *, note: str = "", drop: bool = False) -> str:
    return await _off_loop(partial(functions.reject, review_id, note=note, drop=drop))


async def achanges(run_id: str, *, chain: bool = False) -> "RunChanges":
    return await _off_loop(partial(functions.changes, run_id, chain=chain))


async def aundo(run_id: str, *, chain: bool = False, force: bool = False) -> list[str]:
    return await _off_loop(partial(functions.undo, run_id, chain=chain, force=force))


async def aresume(run_id: str, *, budget: dict[str, float] | None = None, folder: Folder | None = None) -> RunResult:
    return await functions.resume_flow(run_id, budget, None, folder)


async def arerun(
    run_id: str,
    *,
    from_step: str = "",
    variables: dict[str, Any] | None = None,
    flow: Runnable | None = None,
    model: str | None = None,
    agent_models: dict[str, str] | None = None,
) -> RunResult:
    stop_if_loading()
    given, models = with_origin(flow) if flow else None, functions.fork_models(model, agent_models)

    def create(client: Client) -> tuple[str, AgentFlow]:
        return client.runs.rerun(
            client.history.find(run_id), from_step=from_step, variables=variables, flow=given, models=models
        )

    return await functions.request_and_host(create)


async def aplan_rerun(
    run_id: str,
    *,
    from_step: str = "",
    variables: dict[str, Any] | None = None,
    flow: Runnable | None = None,
    model: str | None = None,
    agent_models: dict[str, str] | None = None,
) -> RerunPlan:
    # On this thread, where the file that defines the flow is on the stack.
    given = with_origin(flow) if flow else None
    plan = partial(functions.plan_rerun, from_step=from_step, variables=variables, flow=given, model=model)
    return await _off_loop(partial(plan, run_id, agent_models=agent_models))


async def asay(
    run_id: str, text: str, *, to: str | None = None, now: bool = False, flow: Runnable | None = None
) -> RunResult:
    return await functions.say_to_run(run_id, text, to, now, flow)


async def acancel(run_id: str) -> RunResult:
    return await functions.cancel_run(run_id)


async def aevents(run_id: str, follow: bool = False) -> AsyncIterator[RunEvent]:
    stop_if_loading()
    async with functions.open_client_async() as client:
        reader = await in_thread(lambda: client.history.events(client.history.find(run_id), follow=follow))
        while (batch := await in_thread(reader.next_batch)) is not None:
            for event in batch:
                yield event


async def _off_loop(function: Callable[[], T]) -> T:
    # On this thread, where the script that called is on the stack.
    stop_if_loading()
    return await in_thread(function)
