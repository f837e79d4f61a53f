"""What a rerun would reuse, do again and cost."""

import msgspec

from flowdeck.engine.base.data import Data


class PlanEntry(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The work of one kind at one address, such as all the model calls of an agent."""

    address: str
    # A kind of effect or of pause. Any other stands for work below the address that cannot be listed beforehand.
    kind: str
    why: str
    # The command, the tool's call, the file or the model.
    about: str = ""
    # A unified diff, from the earlier prompt or command to the new one.
    diff: str = ""


class CostRange(msgspec.Struct, kw_only=True):
    """US dollars, as an estimate. None stands for unknown."""

    # For what runs again.
    low: float | None
    # With all that may run again too.
    high: float | None


class CallRange(msgspec.Struct, kw_only=True):
    low: int
    # None if a loop's items cannot be counted beforehand.
    high: int | None


class RerunPlan(msgspec.Struct, kw_only=True):
    # The id of the run that would be rerun.
    run: str
    reused: list[PlanEntry]
    again: list[PlanEntry]
    # What follows a result that may change.
    maybe: list[PlanEntry]
    # Files that the plan has read, and that the rerun reads afresh.
    reads: list[PlanEntry]
    cost: CostRange
    calls: CallRange
    # The models to be called whose price is unknown.
    unpriced: list[str]
    # Each agent's model, by the name that a fork takes.
    models: dict[str, str] = {}
    # Why the rerun would fail, if that is already clear. Nothing after that point is listed.
    error: str | None = None
    warnings: list[str] = []

    def to_dict(self) -> dict[str, Data]:
        """Gives what `rerun --plan --json` prints."""
        data: dict[str, Data] = msgspec.to_builtins(self)
        return data
