"""What the loop offers a model, and the hooks by which a leader's part differs from a lone agent's."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from msgspec import UNSET

from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.strands import FanOut, Strand
from flowdeck.engine.flow.plan import Namer

# Carries out one call, and gives the text that goes back to the model.
PendingCall = Callable[[Strand], Awaitable[str]]


async def run_all(strand: Strand, jobs: list[PendingCall], width: int) -> list[str]:
    results = [""] * len(jobs)

    async def run(index: int, own: Strand) -> None:
        results[index] = await jobs[index](own)

    await FanOut(strand, len(jobs), width, run).run()
    return results


class BadCallError(Exception):
    """The model asked for something that cannot be done. It is told why, and can correct itself."""


@dataclass(frozen=True)
class OfferedTool:
    name: str
    description: str
    parameters: dict[str, Data]
    # Runs in the order of the calls, so whatever it counts or names never depends on timing.
    accept: Callable[[dict[str, Data]], PendingCall]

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
        self._namer = Namer()

    def child(self, name: str) -> Frame:
        return self.frame.at(self._namer(name))

    def briefing(self) -> str:
        return ""

    def offers(self) -> list[OfferedTool]:
        return []

    async def run_jobs(self, jobs: list[PendingCall]) -> list[str]:
        """Carries out the calls of one turn."""
        return await run_all(self.frame.strand, jobs, len(jobs))

    def answer_from_calls(self) -> Data:
        """Called after each turn of tool calls: the final answer, if those calls gave it."""
        return UNSET

    def objection(self) -> str | None:
        """Why the model may not answer yet."""
        return None

    def cap(self) -> str | None:
        """A limit of the role's own that has been reached."""
        return None

    def left_undone(self) -> str:
        """What is wrong if the last turn has passed."""
        return "the model still did not answer"

    def stub(self, turn: int) -> Data:
        """What to do at this turn in a rehearsal with no script, if not answer."""
        return None
