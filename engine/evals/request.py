"""What a person asks of an eval, and the form in which its journal keeps that."""

import msgspec

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.events import RunCreated

# The variable of an eval's journal that holds its `Setup`.
SETUP = "eval"


class EvalRequest(msgspec.Struct, kw_only=True, omit_defaults=True):
    # The data file, and how to read it.
    data: str
    sheet: str = ""
    encoding: str = ""
    # Each is MODEL or AGENT=MODEL. Several for the same agents, or several values of a variable, make the matrix.
    models: list[str] = []
    variables: dict[str, list[Data]] = {}
    step: str = ""
    expect: str = ""
    field: str = ""
    judge: str = ""
    judge_model: str = ""
    budget: dict[str, int | float] = {}
    # Commands and tools may act.
    yes: bool = False
    workers: int | None = None
    # Nothing of an earlier eval is reused.
    fresh: bool = False
    skip_missing_tools: bool = False


class Combination(msgspec.Struct, kw_only=True, omit_defaults=True):
    # What sets it apart from the others.
    label: str
    model: str
    # As `Options.models`.
    models: dict[str, str] = {}
    variables: dict[str, Data] = {}


class Case(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One row of the data, as the flow is given it."""

    number: int
    # The columns that the flow sees.
    values: dict[str, Data]
    variables: dict[str, Data] = {}
    # Where the row stands for a loop's items: the only one.
    item: Data = None
    expected: Data = None
    # The judge's text, with this row's values in it.
    rule: str = ""


class Route(msgspec.Struct, kw_only=True, omit_defaults=True):
    """How far a row goes. Steps are given by their keys in the plan."""

    # The steps that `--step` names, and the loops that take the row as their item.
    targets: list[str] = []
    loops: list[str] = []
    # Once one of these is over, so is the row.
    ends: list[str] = []
    # Branches that run beside a target.
    passed_over: list[str] = []
    writes_files: bool = False


class Setup(msgspec.Struct, kw_only=True, omit_defaults=True):
    request: EvalRequest
    cases: list[Case]
    combinations: list[Combination]
    route: Route
    workers: int
    # As asked for, or as the name of an exported column implies.
    step: str = ""
    field: str = ""
    judge_model: str = ""
    # How the request was understood, for a front end to say before the first run.
    notes: list[str] = []

    @classmethod
    def of(cls, created: RunCreated) -> "Setup":
        return msgspec.convert(created.variables[SETUP], cls)
