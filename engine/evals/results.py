"""The object that `flowdeck eval --json` prints and that `evaluate()` returns."""

from typing import Any, Literal, TypeAlias

import msgspec

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.events import RunStatus
from flowdeck.engine.journal.result import Readable, UsageTotal

Verdict: TypeAlias = Literal["pending", "running", "passed", "wrong", "error"]
FINISHED = ("passed", "wrong", "error")


class EvalRow(Readable, kw_only=True):
    # Its place in the data, from 1.
    number: int
    # The columns that the flow sees.
    values: dict[str, Data]
    expected: Data = None


class EvalCell(Readable, kw_only=True):
    """One row under one combination."""

    verdict: Verdict = "pending"
    # What was compared or judged.
    output: Data = None
    # The error, the judge's reason, or why there is no output.
    reason: str = ""
    run: str = ""
    judge_run: str = ""
    # These four are what the row would take alone, with nothing reused. A cost is None where a price is unknown.
    calls: int = 0
    tokens: int = 0
    cost: float | None = 0
    seconds: float = 0


class EvalScore(Readable, kw_only=True):
    """How one combination did, over its finished rows."""

    label: str
    model: str
    variables: dict[str, Data]
    passed: int
    total: int
    errors: int
    # The share that passed, and its 95% Wilson interval.
    score: float | None
    low: float | None
    high: float | None
    # For all its rows, as if nothing were reused, and without the judge.
    calls: int
    tokens: int
    cost: float | None
    # The median for a row.
    seconds: float
    best: bool = False
    # Of the paired test against the best. Both are None for the best itself, or with no row that both answered.
    p_value: float | None = None
    within_noise: bool | None = None


class Evaluation(Readable, kw_only=True):
    id: str
    status: RunStatus
    error: str | None = None
    # The flow's name, and the data file.
    name: str = ""
    data: str = ""
    step: str = ""
    expect: str = ""
    field: str = ""
    judge: str = ""
    judge_model: str = ""
    model_labelled: bool = False
    started_at: float | None = None
    # How many of its runs have finished.
    done: int = 0
    runs: int = 0
    results: list[EvalScore] = []
    # What was really paid, and the judge's part of that.
    paid: UsageTotal = msgspec.field(default_factory=UsageTotal)
    judge_paid: UsageTotal = msgspec.field(default_factory=UsageTotal)
    notes: list[str] = []
    warnings: list[str] = []
    rows: list[EvalRow] = []
    # By row, and then in the order of `results`.
    cells: list[list[EvalCell]] = []

    def __getitem__(self, key: str) -> Any:
        return msgspec.to_builtins(super().__getitem__(key))

    def disagrees(self, row: int) -> bool:
        """Says whether the combinations that have finished `rows[row]` differ in their verdicts."""
        return len({cell.verdict for cell in self.cells[row] if cell.verdict in FINISHED}) > 1
