"""The work of an eval's runner: each row under each combination, several at once, on one budget."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import islice, product

import msgspec

from flowdeck.engine.evals.judging import judge_flow, judge_input, judge_options
from flowdeck.engine.evals.reading import JUDGE, ROW, Recorded, cell_address, cell_at, runs_of
from flowdeck.engine.evals.request import Case, Combination, Route, Setup
from flowdeck.engine.evals.results import EvalCell
from flowdeck.engine.evals.row_runs import EvalLedger, RowRun, row_launch
from flowdeck.engine.evals.sharing import MOST_EARLIER, Pool, earlier_evals, keys_in
from flowdeck.engine.evals.trials import RowTrial
from flowdeck.engine.evals.verdicts import judged, scored
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.processes import end_leftovers
from flowdeck.engine.execution.run import Run
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.runner.host import host
from flowdeck.engine.runner.launch import Launch, create_run
from flowdeck.engine.store.base import RunGoneError
from flowdeck.engine.store.writer import Journal

_MOST_WARNINGS = 20


async def run_matrix(frame: Frame) -> None:
    """Runs the cells that have no verdict yet. It ends as a run does: completed, or at its budget."""
    await _Matrix(frame.run).run()


class _Matrix:
    def __init__(self, run: Run) -> None:
        self._run, self._store, created = run, run.journal.store, run.view.created
        self._setup = Setup.of(created)
        self._request = self._setup.request
        self._base = Launch(folder=run.folder, clock=created.clock, prompts=created.definition.prompts)
        # Whoever goes on with the eval must not change the model that its results are listed under.
        self._base.environment = copy(run.environment)
        self._base.environment["FLOWDECK_MODEL"] = created.options.default_model
        self._judge = judge_flow(run.flow)
        self._pool = Pool(run.journal.load_view)
        self._ledger = run.ledger = EvalLedger(run.view)

    async def run(self) -> None:
        for started, view in await self._end_killed_runs(self._run.view):
            self._record(started.address, started.name, view, EvalCell())
        await self._fill_pool()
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

    async def _end_killed_runs(self, eval_view: RunView) -> list[tuple[ev.EffectStarted, RunView]]:
        """Ends the commands that a killed runner left, which would go on beside their next try. Lists its runs."""
        killed = []
        for started in [tried.started for tried in runs_of(eval_view) if tried.started and not tried.ended]:
            with suppress(RunGoneError):
                await end_leftovers(view := self._run.journal.load_view(started.request))
                killed.append((started, view))
        return killed

    async def _fill_pool(self) -> None:
        view, created = self._run.view, self._run.view.created
        self._pool.add_eval(view)
        earlier = earlier_evals(self._store, created.definition.path, created.name)
        for summary in islice((each for each in earlier if each.id != view.id), MOST_EARLIER):
            with suppress(RunGoneError):
                other = self._run.journal.load_view(summary.id)
                if other.status == "interrupted":
                    await self._end_killed_runs(other)
                # `--fresh` reads the clock again, and so leaves all that came before it behind.
                if other.created.clock == created.clock:
                    self._pool.add_eval(other)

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
            address, ROW, self._run.flow, launch, trial, lambda view: scored(view, trial, self._setup, case)
        )
        if cell.verdict == "running":
            options = judge_options(self._request, self._run.view.id)
            launch = replace(self._base, input=judge_input(case, cell.output), options=options)
            trial = RowTrial(self._pool, Route())
            await self._host(address, JUDGE, self._judge, launch, trial, lambda view: judged(view, cell))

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

        def prepare(journal: Journal, _: AgentFlow | None) -> Run:
            run = RowRun(journal, flow, self._run, trial)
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
