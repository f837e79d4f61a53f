"""Gathers a plan's entries: one for each kind of work at each address."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from flowdeck.engine.journal.rerun_plan import CallRange, CostRange, PlanEntry, RerunPlan
from flowdeck.engine.runner.planning.costs import FREE, Estimate

Verdict: TypeAlias = Literal["reads", "reused", "maybe", "again"]
# Of an agent's several calls, the last in this order speaks for all.
_ORDER: tuple[Verdict, ...] = ("reads", "reused", "maybe", "again")


@dataclass(slots=True)
class _Listed:
    verdict: Verdict
    entry: PlanEntry
    estimate: Estimate


class Entries:
    def __init__(self) -> None:
        self._listed: dict[tuple[str, str], _Listed] = {}
        self._sure = self._all = FREE
        # A loop calls a model for items that cannot be counted.
        self.is_open_ended = False

    def add(self, verdict: Verdict, entry: PlanEntry, estimate: Estimate = FREE) -> None:
        listed = self._listed.setdefault((entry.address, entry.kind), _Listed(verdict, entry, FREE))
        if _ORDER.index(verdict) > _ORDER.index(listed.verdict):
            listed.verdict, listed.entry = verdict, entry
        if estimate.calls:
            listed.estimate += estimate
            self._all += estimate
            if verdict == "again":
                self._sure += estimate

    def has(self, address: str, kind: str) -> bool:
        return (address, kind) in self._listed

    def estimate_at(self, address: str) -> Estimate:
        listed = self._listed.get((address, "model"))
        return listed.estimate if listed else FREE

    def as_plan(self, run_id: str) -> RerunPlan:
        lists = {name: [each.entry for each in self._listed.values() if each.verdict == name] for name in _ORDER}
        sure, most = self._sure, self._all
        return RerunPlan(
            run=run_id,
            reused=lists["reused"],
            again=lists["again"],
            maybe=lists["maybe"],
            reads=lists["reads"],
            cost=CostRange(
                low=None if sure.unpriced else round(sure.low, 10),
                high=None if most.unpriced or self.is_open_ended else round(most.high, 10),
            ),
            calls=CallRange(low=sure.calls, high=None if self.is_open_ended else most.calls),
            unpriced=sorted(most.unpriced),
        )
