"""Lists of steps, and the `steps` step that runs one in order."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, Field

from flowdeck.engine.flow.agents import Agent, Team
from flowdeck.engine.flow.base import UNCHECKED
from flowdeck.engine.flow.steps import shapes
from flowdeck.engine.flow.steps.base import BaseStep
from flowdeck.engine.flow.steps.kind import Keys, Reader, StepKind, Written
from flowdeck.engine.flow.steps.work import Step
from flowdeck.engine.journal.labels import Label

__all__ = ["Steps"]


def to_step(given: Any) -> Any:
    """Turns an agent, a team, a function, a flow or a list into the step that runs it."""
    if isinstance(given, Agent):
        return Step(agent=given)
    if isinstance(given, Team):
        return Step(team=given)
    if isinstance(given, list | tuple):
        return Steps(steps=list(given))
    if hasattr(given, "as_step"):
        return given.as_step()
    if callable(given):
        return Step(executor=given)
    raise ValueError(f"{given!r} is not a step, an agent, a team, a flow or a function")


def _to_steps(given: Any) -> Any:
    return [to_step(item) for item in (given if isinstance(given, list | tuple) else [given])]


if TYPE_CHECKING:
    # Lets callers pass agents and functions, which validation turns into steps.
    StepList = list[Any]
else:
    StepList = Annotated[list[Annotated[BaseStep, UNCHECKED]], BeforeValidator(_to_steps)]


class Container(BaseStep):
    steps: StepList = Field(min_length=1)

    def branches(self) -> dict[str, list[BaseStep]]:
        return {"": self.steps}


class Steps(Container):
    kind = "steps"


def _read_steps(reader: Reader, written: Written) -> Steps:
    entries = written.beside | {"steps": written.value}
    return reader.build(Steps, written.node, entries, steps=reader.steps(written.value))


KINDS = (
    StepKind(
        name="steps",
        model=Steps,
        help="Steps that run in order.",
        keys=Keys(value=shapes.STEPS, is_body=True),
        read=_read_steps,
        names=lambda step, names: names.steps(step.steps),
        about=lambda step: "",
        label=Label(announced="end", in_order=True, ends_with_body=True),
        needs=lambda step: "nothing",
    ),
)
