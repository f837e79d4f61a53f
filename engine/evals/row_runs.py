"""How the run of a row is launched, and what it has in common with its eval."""

import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import copy
from dataclasses import replace

from flowdeck.engine.base.data import digest
from flowdeck.engine.base.key_references import KeyReferences
from flowdeck.engine.evals.request import Case, Combination, EvalRequest
from flowdeck.engine.evals.trials import RowTrial
from flowdeck.engine.execution.budget import Ledger
from flowdeck.engine.execution.exceptions import RunEnded
from flowdeck.engine.execution.run import Run
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.runner.launch import Launch
from flowdeck.engine.store.writer import Journal


def row_launch(base: Launch, request: EvalRequest, case: Case, combination: Combination, eval_id: str) -> Launch:
    """Every run has the eval's clock, and a `uuid` that goes by what its row holds, so that prompts stay equal."""
    row = uuid.uuid5(uuid.UUID(base.clock["uuid"]), digest(sorted(case.values.items())))
    options = ev.Options(eval_id=eval_id, models=combination.models, skip_missing_tools=request.skip_missing_tools)
    variables = case.variables | combination.variables
    return replace(base, variables=variables, options=options, clock=base.clock | {"uuid": str(row)})


class EvalLedger(Ledger):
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


class RowRun(Run):
    """It has the eval's environment, connections and pace."""

    def __init__(self, journal: Journal, flow: AgentFlow, whole: Run, trial: RowTrial) -> None:
        environment, created = copy(whole.environment), journal.view.created
        keys = environment.secrets(created.key_names)
        journal.use_keys(keys, KeyReferences.recover(created.written_keys, keys))
        super().__init__(journal, flow, environment)
        self.trial, self.gateway, self.throttle, self.windows = trial, whole.gateway, whole.throttle, whole.windows
        self.ledger = _RowLedger(self.view, whole.ledger)

    async def aclose(self) -> None:
        await self.toolbox.aclose()
