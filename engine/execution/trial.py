"""What makes a run a row of an eval: it shares results with other rows, and ends early without asking anybody."""

from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, NoReturn, Protocol

from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.exceptions import RunEnded
from flowdeck.engine.journal.events import EffectEnded

if TYPE_CHECKING:
    from flowdeck.engine.execution.effects import Effect
    from flowdeck.engine.execution.frame import Frame
    from flowdeck.engine.execution.pauses import Question


class RowEnded(RunEnded):
    """The row has got as far as the eval looks, and `output` is the run's."""

    def __init__(self, output: Data) -> None:
        super().__init__("completed")
        self.output = output


class Trial(Protocol):
    @property
    def writes_files(self) -> bool:
        """Whether `output_file` is written."""

    def claim(self, frame: "Frame", effect: "Effect") -> AbstractAsyncContextManager[None]:
        """Waits while another row is at the same effect, and then shares what the block has recorded of it."""

    def shared_result(self, frame: "Frame", effect: "Effect") -> tuple[EffectEnded, str] | None:
        """Finds another run's result, with where it is from. Ends the run if the effect may not act."""

    def items_for(self, frame: "Frame") -> list[Data] | None:
        """Gives the items of this loop, if the row takes their place."""

    def passes_over(self, frame: "Frame") -> bool:
        """Says whether this step can make no difference to the row."""

    def step_ended(self, frame: "Frame", output: Data) -> None:
        """Raises RowEnded if the row ends with this step."""

    def pause(self, frame: "Frame", question: "Question") -> NoReturn:
        """Ends the run, in place of asking."""
