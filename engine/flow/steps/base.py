"""What every kind of step shares."""

from typing import ClassVar, Literal

from pydantic import Field

from flowdeck.engine.flow.base import Approvers, Condition, Part, PathText, Seconds, keys_of
from flowdeck.engine.flow.gates import OptionalGate


class BaseStep(Part):
    """The keys that every step takes."""

    kind: ClassVar[str]

    name: str = ""
    condition: Condition | None = None
    output_variable: str = ""
    output_file: PathText = ""
    timeout: Seconds | None = None
    max_retries: int = Field(default=0, ge=0)
    retry_delay: float = Field(default=1, ge=0, allow_inf_nan=False)
    on_error: Literal["fail", "skip", "pause"] = "fail"
    confirm: OptionalGate = None
    review: OptionalGate = None
    # For each pause in the step, at any depth, that names none itself.
    approvers: Approvers = None
    cache: bool = True

    @property
    def node_kind(self) -> str:
        """The name of its `StepKind`, which is also the kind of its node in a run."""
        return self.kind

    @property
    def output_name(self) -> str:
        """The name in `<name>_output`. It is empty if the step has none."""
        return self.name

    @property
    def output_variables(self) -> list[str]:
        names = [f"{name}_output"] if (name := self.output_name) else []
        return [*names, self.output_variable] if self.output_variable else names

    def branches(self) -> dict[str, list["BaseStep"]]:
        """Returns the steps inside: under "" for a plain body, else under each branch's name."""
        return {}

    def as_step(self) -> "BaseStep":
        return self


class Unreadable(BaseStep):
    """Holds the place of a step whose fault is reported. It may have set anything, so later names are not doubted."""

    kind = "unreadable"


COMMON = keys_of(BaseStep)
