"""Reads an eval from its journal, in which each run of a row or of the judge is one effect."""

from collections.abc import Iterator
from functools import cached_property
from statistics import median

import msgspec

from flowdeck.engine.evals.request import Combination, Setup
from flowdeck.engine.evals.results import FINISHED, EvalCell, EvalRow, EvalScore, Evaluation
from flowdeck.engine.evals.statistics import SIGNIFICANCE, mcnemar_p_value, wilson_interval
from flowdeck.engine.journal.events import Usage
from flowdeck.engine.journal.nodes import Attempt
from flowdeck.engine.journal.result import UsageTotal
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.reading import Follower

# The names of the effects.
ROW, JUDGE = "row", "judge"


class Recorded(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The result of such an effect."""

    cell: EvalCell
    # The keys of the results that its run holds, so that a later eval opens only the runs that it needs.
    shares: list[str] = []


class EvalFollower(Follower):
    """Keeps an eval up to date with the store. It has no results until the first `poll`."""

    @cached_property
    def _setup(self) -> Setup:
        return Setup.of(self.view.created)

    def evaluation(self) -> Evaluation:
        return evaluation_of(self.view, self._setup)


def cell_address(row: int, combination: int) -> str:
    """The mark keeps it apart from the flow's steps."""
    return f"~{row}.{combination}"


def runs_of(view: RunView) -> Iterator[Attempt]:
    return (tried for node in view.root.children for tried in node.attempts)


def cell_at(view: RunView, address: str, *, is_going: bool = False) -> EvalCell:
    node, cell = view.nodes.get(address), EvalCell()
    for tried in node.attempts if node else ():
        if tried.ended:
            cell = msgspec.convert(tried.ended.result["cell"], EvalCell)
        elif tried.started and tried.name == ROW:
            cell = EvalCell(verdict="running", run=tried.started.request)
    if cell.verdict == "running" and not is_going:
        cell.verdict = "pending"
    return cell


def evaluation_of(view: RunView, setup: Setup) -> Evaluation:
    status, request, width = view.status, setup.request, len(setup.combinations)
    cells = [
        [cell_at(view, cell_address(row, column), is_going=status == "running") for column in range(width)]
        for row in range(len(setup.cases))
    ]
    columns = [[row[column] for row in cells] for column in range(width)]
    results = list(map(_score, setup.combinations, columns))
    _compare_with_best(results, columns)
    judged = (tried.ended.usage for tried in runs_of(view) if tried.name == JUDGE and tried.ended)
    return Evaluation(
        id=view.id,
        status=status,
        error=view.stopped.error if view.stopped and status != "running" else None,
        name=view.created.name,
        data=request.data,
        step=setup.step,
        expect=request.expect,
        field=setup.field,
        judge=request.judge,
        judge_model=setup.judge_model,
        model_labelled=bool(request.judge),
        started_at=view.created.at,
        done=sum(result.total for result in results),
        runs=len(cells) * width,
        results=results,
        paid=UsageTotal.of(view.usage),
        judge_paid=UsageTotal.of(sum(filter(None, judged), Usage())),
        notes=setup.notes,
        warnings=list(view.warnings),
        rows=[EvalRow(number=case.number, values=case.values, expected=case.expected) for case in setup.cases],
        cells=cells,
    )


def _score(combination: Combination, column: list[EvalCell]) -> EvalScore:
    cells = [cell for cell in column if cell.verdict in FINISHED]
    verdicts, costs = [cell.verdict for cell in cells], [cell.cost for cell in cells]
    passed = verdicts.count("passed")
    low, high = wilson_interval(passed, len(cells)) if cells else (None, None)
    # A row that fails at once must not make a combination look quick.
    timed = [cell for cell in cells if cell.verdict != "error"] or cells
    return EvalScore(
        label=combination.label,
        model=combination.model,
        variables=combination.variables,
        passed=passed,
        total=len(cells),
        errors=verdicts.count("error"),
        score=passed / len(cells) if cells else None,
        low=low,
        high=high,
        calls=sum(cell.calls for cell in cells),
        tokens=sum(cell.tokens for cell in cells),
        cost=None if None in costs else round(sum(filter(None, costs)), 10),
        seconds=round(median(cell.seconds for cell in timed), 4) if timed else 0,
    )


def _compare_with_best(results: list[EvalScore], columns: list[list[EvalCell]]) -> None:
    """Of those with the highest score, the cheapest is the best."""
    scored = [place for place, result in enumerate(results) if result.total > result.errors]
    if len(results) < 2 or not scored:
        return
    best = min(scored, key=lambda place: (-(results[place].score or 0), results[place].cost or 0))
    results[best].best = True
    for place in scored:
        pairs = [(ours.verdict, its.verdict) for ours, its in zip(columns[best], columns[place], strict=True)]
        if place != best and any({*pair} <= {"passed", "wrong"} for pair in pairs):
            p_value = mcnemar_p_value(pairs.count(("passed", "wrong")), pairs.count(("wrong", "passed")))
            results[place].p_value, results[place].within_noise = p_value, p_value >= SIGNIFICANCE
