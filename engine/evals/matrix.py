"""The work of an eval's runner: each row under each combination, several at once, on one budget."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import islice, product

import msgspec
from msgspec.structs import replace

from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.evals.comparing import CannotCompareError, field_of, matches
from flowdeck.engine.evals.judging import judge_flow, judge_input, judge_options
from flowdeck.engine.evals.reading import JUDGE, ROW, Recorded, cell_address, cell_at, runs_of
from flowdeck.engine.evals.request import Case, Combination, EvalRequest, Route, Setup
from flowdeck.engine.evals.results import EvalCell
from flowdeck.engine.evals.sharing import MOST_EARLIER, Pool, earlier_evals, keys_in
from flowdeck.engine.evals.trials import RowTrial, seconds_alone
from flowdeck.engine.execution.budget import Ledger
from flowdeck.engine.execution.exceptions import RunEnded
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.processes import end_leftovers
from flowdeck.engine.execution.run import Run
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.runner.host import host
from flowdeck.engine.runner.launch import Launch, create_run
from flowdeck.engine.runner.run_environment import take_up
from flowdeck.engine.store.base import RunGoneError
from flowdeck.engine.store.writer import Journal

_MOST_WARNINGS = 20


async def run_matrix(frame: Frame) -> None:
    """Runs the cells that have no verdict yet. It ends as a run does: completed, or at its budget."""
    await _Matrix(frame.run).run()


def row_launch(base: Launch, request: EvalRequest, case: Case, combination: Combination, eval_id: str) -> Launch:
    """Every run has the eval's clock, and a `uuid` that goes by what its row holds, so that prompts stay equal."""
    row = uuid.uuid5(uuid.UUID(base.clock["uuid"]), digest(sorted(case.values.items())))
    options = ev.Options(eval_id=eval_id, models=combination.models, skip_missing_tools=request.skip_missing_tools)
    variables = case.variables | combination.variables
    return Launch(None, variables, options, base.folder, base.clock | {"uuid": str(row)}, base.prompts)


class _EvalLedger(Ledger):
    """Counts the runs that are going, as well as those on the eval's record."""

    def __init__(self, view: RunView) -> None:
        super().__init__(view)
        self.going: set[RunView] = set()
        self.ending: RunEnded | None = None

    def _declare(self, in_flight: int) -> tuple[ev.Usage, int]:
        return sum((view.usage for view in self.going), self._view.usage), 0

    def _admit(self) -> bool:
        try:
            return super()._admit()
        except RunEnded as ending:
            self.ending = RunEnded(ending.status, ending.message, ending.failure)
            raise


class _RowLedger(Ledger):
    def __init__(self, view: RunView, shared: Ledger) -> None:
        super().__init__(view)
        self._shared = shared

    @asynccontextmanager
    async def reserve(self) -> AsyncIterator[None]:
        async with super().reserve(), self._shared.reserve():
            yield


class _RowRun(Run):
    """It has the eval's environment, connections and pace."""

    def __init__(self, journal: Journal, flow: AgentFlow, whole: Run, trial: RowTrial) -> None:
        super().__init__(journal, flow, whole.environment)
        self.trial, self.gateway, self.throttle, self.windows = trial, whole.gateway, whole.throttle, whole.windows
        self.ledger = _RowLedger(self.view, whole.ledger)

    async def aclose(self) -> None:
        await self.toolbox.aclose()


class _Matrix:
    def __init__(self, run: Run) -> None:
        self._run, self._store, created = run, run.journal.store, run.view.created
        self._setup = Setup.of(created)
        self._request = self._setup.request
        self._base = Launch(folder=run.folder, clock=created.clock, prompts=created.definition.prompts)
        self._judge = judge_flow(run.flow)
        self._pool = Pool(run.journal.load_view)
        self._ledger = run.ledger = _EvalLedger(run.view)

    async def run(self) -> None:
        await self._settle_killed_runs()
        self._fill_pool()
        # Row by row, so that an eval that stops short has still tried each combination on the same rows.
        cells = product(range(len(self._setup.cases)), range(len(self._setup.combinations)))
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(self._setup.workers):
                    workers.create_task(self._work(cells))
        except ExceptionGroup as faults:
            raise faults.exceptions[0] from None
        if self._ledger.ending:
            raise self._ledger.ending

    async def _settle_killed_runs(self) -> None:
        for tried in list(runs_of(self._run.view)):
            if (started := tried.started) and not tried.ended:
                with suppress(RunGoneError):
                    view = self._run.journal.load_view(started.request)
                    await end_leftovers(view)
                    self._record(started.address, started.name, view, EvalCell())

    def _fill_pool(self) -> None:
        view, created = self._run.view, self._run.view.created
        self._pool.add_eval(view)
        earlier = earlier_evals(self._store, created.definition.path, created.name)
        for summary in islice((each for each in earlier if each.id != view.id), MOST_EARLIER):
            with suppress(RunGoneError):
                # `--fresh` reads the clock again, and so leaves all that came before it behind.
                if self._store.created(summary.id, brief=True).clock == created.clock:
                    self._pool.add_eval(self._run.journal.load_view(summary.id))

    async def _work(self, cells: Iterator[tuple[int, int]]) -> None:
        for row, column in cells:
            address = cell_address(row, column)
            if cell_at(self._run.view, address).verdict not in ("passed", "wrong"):
                await self._run_cell(address, self._setup.cases[row], self._setup.combinations[column])
            if self._ledger.ending:
                return

    async def _run_cell(self, address: str, case: Case, combination: Combination) -> None:
        launch = row_launch(self._base, self._request, case, combination, self._run.view.id)
        trial = RowTrial(self._pool, self._setup.route, case.item, may_act=self._request.yes)
        cell = await self._host(
            address, ROW, self._run.flow, launch, trial, lambda view: self._score(view, trial, case)
        )
        if cell.verdict == "running":
            options = judge_options(self._request, self._run.view.id)
            launch = Launch(judge_input(case, cell.output), {}, options, self._base.folder, self._base.clock)
            trial = RowTrial(self._pool, Route())
            await self._host(address, JUDGE, self._judge, launch, trial, lambda view: _judged(view, cell))

    async def _host(
        self,
        address: str,
        name: str,
        flow: AgentFlow,
        launch: Launch,
        trial: RowTrial,
        read: Callable[[RunView], EvalCell],
    ) -> EvalCell:
        """Makes one run, and records it with the cell that `read` makes of it."""
        run_id = create_run(self._store, flow, launch)
        self._run.emit(ev.EffectStarted(address=address, name=name, kind="function", fingerprint="", request=run_id))
        self._run.journal.commit()
        views: list[RunView] = []

        def prepare(journal: Journal, given: AgentFlow | None) -> Run:
            run = _RowRun(journal, take_up(journal, given)[0], self._run, trial)
            views.append(run.view)
            self._ledger.going.add(run.view)
            return run

        cell = EvalCell()
        try:
            await host(self._store, run_id, flow=flow, prepare=prepare)
            # With no view, somebody cancelled the run before it began.
            views[:] = views or [self._run.journal.load_view(run_id)]
            if not (views[0].status == "limit" and self._ledger.ending):
                cell = read(views[0])
        finally:
            for view in views:
                self._ledger.going.discard(view)
                self._record(address, name, view, cell)
        return cell

    def _record(self, address: str, name: str, view: RunView, cell: EvalCell) -> None:
        result = msgspec.to_builtins(Recorded(cell=cell, shares=keys_in(view)))
        self._run.emit(
            ev.EffectEnded(address=address, name=name, kind="function", fingerprint="", result=result, usage=view.usage)
        )
        if view.usage.unpriced_calls and "usd" in self._run.view.budget:
            self._run.warn("The usd budget cannot see a model whose price is unknown. Add --budget calls=N.")
        for warning in view.warnings if len(self._run.view.warnings) < _MOST_WARNINGS else ():
            self._run.warn(warning)

    def _score(self, view: RunView, trial: RowTrial, case: Case) -> EvalCell:
        alone = view.usage + view.root.saved
        cell = EvalCell(
            verdict="error",
            run=view.id,
            calls=alone.calls,
            tokens=alone.tokens,
            cost=alone.cost,
            seconds=round(seconds_alone(view.root), 4),
        )
        if view.stopped is None or view.status != "completed":
            return replace(cell, reason=_error_of(view))
        if trial.missed_the_loop:
            return replace(cell, reason="the flow did not get to the loop that takes the row. Give it what it needs")
        if trial.missed_the_step(view):
            cell = replace(cell, verdict="wrong", reason=f"the step {self._setup.step} did not run")
        else:
            cell = self._compare(cell, view.stopped.output, case)
        # A failure that the flow outlived is no wrong answer, though what came of it looks like one.
        if cell.verdict != "passed" and (error := _outlived_failure(view)):
            return replace(cell, verdict="error", reason=error)
        return cell

    def _compare(self, cell: EvalCell, output: Data, case: Case) -> EvalCell:
        try:
            if self._setup.field:
                output = field_of(output, self._setup.field)
            if self._request.judge:
                return replace(cell, output=output, verdict="running")
            return replace(cell, output=output, verdict="passed" if matches(output, case.expected) else "wrong")
        except CannotCompareError as error:
            return replace(cell, output=output, reason=str(error))


def _judged(view: RunView, cell: EvalCell) -> EvalCell:
    if view.stopped is None or view.status != "completed":
        return replace(cell, judge_run=view.id, verdict="error", reason=_error_of(view))
    said = view.stopped.output
    return replace(cell, judge_run=view.id, verdict="passed" if said["approved"] else "wrong", reason=said["reason"])


def _error_of(view: RunView) -> str:
    return view.failure.seen_from("") if view.failure else f"its run is {view.status}"


def _outlived_failure(view: RunView) -> str | None:
    """A tool's or a check's failure goes back to the model, and is part of how it does."""
    failed = (node for node in view.root.walk() if node.state == "failed" and node.plan and node.kind != "attempt")
    return next((node.error for node in failed if not node.failed_below), None)
