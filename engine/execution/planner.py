"""What the interpreter hands to a planner. With one, the gate is closed: no effect acts, and nobody is asked."""

from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from flowdeck.engine.base.context import StepResult
    from flowdeck.engine.execution.effects import Action, Effect, Outcome
    from flowdeck.engine.execution.frame import Frame
    from flowdeck.engine.execution.pauses import Question
    from flowdeck.engine.execution.reuse_decision import Decision
    from flowdeck.engine.flow.steps import BaseStep
    from flowdeck.engine.journal.events import Answered

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Unknown:
    """Something that only the real rerun can tell, such as a model's new reply. A stand-in takes its place."""

    # It completes "it depends on".
    text: str
    # The stand-in is not the earlier run's value, so a request that holds it says nothing about reuse.
    is_made_up: bool = False


# Called when the step at work reads a variable that holds a stand-in.
on_unknown_read: ContextVar[Callable[[Unknown], None]] = ContextVar("on_unknown_read")


class Planner(Protocol):
    @property
    def is_guessing(self) -> bool:
        """Whether the step at work has met a stand-in, so that what it finds wrong may not be."""

    async def step(self, step: "BaseStep", frame: "Frame", run: Callable[["BaseStep", "Frame"], Awaitable[T]]) -> T:
        """Has `run` go through the step, and follows what it reads and sets."""

    def step_begins_work(self) -> None:
        """The step is past its condition, or a review has sent it back."""

    def step_gave(self, result: "StepResult") -> None: ...

    def hand_down(self, frame: "Frame", names: Iterable[str]) -> None:
        """What the step has read so far went only into these variables, and does not decide which steps run."""

    async def effect(
        self, frame: "Frame", effect: "Effect", decision: "Decision", action: "Action"
    ) -> "Outcome | None":
        """Lists the effect, and gives what stands in for its result. None: the earlier result is taken."""

    def answer(self, frame: "Frame", question: "Question", carried: "Answered | None") -> "Answered":
        """Lists the question unless its earlier answer is sure to count, and gives the answer to go on with."""

    def put_back(self, frame: "Frame", name: str) -> None:
        """The rerun would here give a file the content that it had at this point of the earlier run."""
