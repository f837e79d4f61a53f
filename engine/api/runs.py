"""`client.runs`: launching, resuming, rerunning and cancelling, and getting a run a runner."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import TYPE_CHECKING

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.fields import FormField, read_value
from flowdeck.engine.journal.events import FINAL_STATUSES, CancelAsked, ResumeAsked
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.reading import Listener, load_view

if TYPE_CHECKING:
    from flowdeck.engine.api.client import Client
    from flowdeck.engine.api.dispatch import Dispatcher
    from flowdeck.engine.flow.flow import AgentFlow
    from flowdeck.engine.journal.rerun_plan import RerunPlan
    from flowdeck.engine.runner.launch import Launch

_BUDGET_FIELDS = {"usd": "number", "tokens": "integer", "calls": "integer"}


class Runs:
    """`launch`, `rerun` and `resume` only record the request. `wake` or `host` then gets the work done."""

    def __init__(self, client: "Client") -> None:
        self._client, self._store = client, client.store

    def launch(self, flow: "AgentFlow", launch: "Launch") -> str:
        """Creates a run and returns its id. Raises UsageError, with nothing stored, if it could not start."""
        from flowdeck.engine.runner.launch import create_run

        self._dispatcher_at(launch.options.temporal).check()
        run_id = create_run(self._store, flow, launch)
        self._client.on_work(run_id)
        return run_id

    def rerun(
        self,
        run_id: str,
        *,
        from_step: str = "",
        variables: dict[str, Data] | None = None,
        flow: "AgentFlow | None" = None,
        models: Mapping[str, str] | None = None,
    ) -> "tuple[str, AgentFlow]":
        """Creates a run that reuses what is unchanged. Returns its id, and the flow as it is now.

        `models` makes it a fork. Each key is the name of an agent or a team, or EVERY_AGENT.
        """
        from flowdeck.engine.runner.launch import create_rerun

        new_id, flow = create_rerun(
            self._store, run_id, from_step=from_step, variables=variables, flow=flow, models=models
        )
        self._client.on_work(new_id)
        return new_id, flow

    def plan(
        self,
        run_id: str,
        *,
        from_step: str = "",
        variables: dict[str, Data] | None = None,
        flow: "AgentFlow | None" = None,
        models: Mapping[str, str] | None = None,
    ) -> "RerunPlan":
        """Says what that `rerun` would do. It imports the flow's Python files, and runs and stores nothing."""
        from flowdeck.engine.runner.planning.rerun import plan_rerun

        return plan_rerun(self._store, run_id, from_step=from_step, variables=variables, flow=flow, models=models)

    def resume(
        self, run_id: str, budget: Mapping[str, Data] | None = None, *, folder: str | PathLike[str] | None = None
    ) -> None:
        """Asks the next runner to retry what ended the run, under the new budget. `folder` is where it has moved."""
        from flowdeck.engine.runner.folders import move_to

        if (eval_id := self._store.created(run_id, brief=True).options.eval_id) not in ("", run_id):
            raise UsageError(
                f"The run {run_id} is a row of the eval {eval_id}. To try its errors again: flowdeck rerun {eval_id}"
            )
        move = None if folder is None else move_to(self._store, run_id, folder)
        self._store.send(run_id, ResumeAsked(budget=read_budget(budget or {}), move=move, by=self._client.by))
        self._client.on_work(run_id)

    async def cancel(self, run_id: str, *, on_wait: Callable[[str], None] = lambda _: None) -> RunView:
        """Ends the run, and returns once it has ended. `on_wait` is told why, if that will take long."""
        from flowdeck.engine.base.threads import in_thread
        from flowdeck.engine.runner.suspension import suspended_runner

        await in_thread(lambda: self._ask_to_cancel(run_id))
        if pid := await in_thread(lambda: suspended_runner(self._store, run_id)):
            on_wait(
                f"The run's runner, process {pid}, is suspended, and the run ends once that goes on. "
                f"Use `fg` in its terminal, or: kill -CONT {pid}"
            )
        return await self.host(run_id)

    def wake(self, run_id: str, *, stay_with: int | None = None) -> None:
        """Makes sure that a background runner sees the run's newest command, or raises CannotContinueError.

        With `stay_with`, the runner stays through waits for as long as that process lives.
        """
        self._dispatcher_of(run_id).wake(run_id, stay_with)

    async def host(self, run_id: str, *, flow: "AgentFlow | None" = None, listener: Listener | None = None) -> RunView:
        """Runs it in this process to its end or next wait. If another runner or a cluster has it, this follows it."""
        from flowdeck.engine.base.threads import in_thread

        dispatcher = await in_thread(lambda: self._dispatcher_of(run_id))
        return await dispatcher.run_to_stop(run_id, flow, listener)

    def _ask_to_cancel(self, run_id: str) -> None:
        status = load_view(self._store, run_id).status
        if status in FINAL_STATUSES:
            raise UsageError(f"The run {run_id} is already {status}.")
        self._store.send(run_id, CancelAsked(by=self._client.by))

    def _dispatcher_of(self, run_id: str) -> "Dispatcher":
        options = self._store.created(run_id).options
        return self._dispatcher_at(options.temporal, is_eval=options.eval_id == run_id)

    def _dispatcher_at(self, temporal: str, *, is_eval: bool = False) -> "Dispatcher":
        from flowdeck.engine.api.dispatch import dispatcher_for

        return dispatcher_for(self._store, temporal, is_eval=is_eval)


def read_budget(budget: Mapping[str, Data]) -> dict[str, float]:
    if unknown := [name for name in budget if name not in _BUDGET_FIELDS]:
        raise UsageError(f"A budget has usd, tokens and calls, not {unknown[0]!r}.")
    limits = {name: read_value(name, FormField(type=_BUDGET_FIELDS[name]), given) for name, given in budget.items()}
    if negative := [name for name, limit in limits.items() if limit < 0]:
        raise UsageError(f"The budget of {negative[0]} cannot be less than 0.")
    return limits
