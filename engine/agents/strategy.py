"""What the loop offers a model, and the hooks by which a leader's part differs from a lone agent's."""

from collections.abc import Callable
from dataclasses import dataclass

from msgspec import UNSET

from flowdeck.engine.agents.call_order import PendingCall
from flowdeck.engine.base.data import Data
from flowdeck.engine.base.limits import MAX_CALLS_AT_ONCE
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.plan import Namer


class BadCallError(Exception):
    """The model asked for something that cannot be done. It is told why, and can correct itself."""


@dataclass(frozen=True)
class OfferedTool:
    name: str
    description: str
    parameters: dict[str, Data]
    # Runs in the order of the calls, so whatever it counts or names never depends on timing.
    accept: Callable[[dict[str, Data]], PendingCall]
    # For the system prompt.
    briefing: str = ""

    @property
    def specification(self) -> dict[str, Data]:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


class Strategy:
    """The part of a lone agent, which a team's leader overrides."""

    # A tool whose call is itself the answer, and so is allowed on a last turn.
    answering_tool = ""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        # How many calls of one turn may act at a time.
        self.width = MAX_CALLS_AT_ONCE
        self._namer = Namer()

    def child(self, name: str) -> Frame:
        return self.frame.at(self._namer(name))

    def briefing(self) -> str:
        return ""

    def offers(self) -> list[OfferedTool]:
        return []

    def answer_from_calls(self) -> Data:
        """Called after each turn of tool calls: the final answer, if those calls gave it."""
        return UNSET

    def objection(self) -> str | None:
        """Why the model may not answer yet."""
        return None

    def reopen(self) -> None:
        """Called when the conversation goes on after an answer."""

    def cap(self) -> str | None:
        """A limit of the role's own that has been reached."""
        return None

    def left_undone(self) -> str:
        """What is wrong if the last turn has passed."""
        return "the model still did not answer"

    def stub(self, turn: int) -> Data:
        """What to do at this turn in a rehearsal with no script, if not answer."""
        return None
