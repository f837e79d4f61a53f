"""Runs the calls of one turn so that they take effect in the order written.

All of them start at once, so their confirmations open together. Each then waits for its place before it acts.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from flowdeck.engine.execution.exceptions import RunEnded
from flowdeck.engine.execution.strands import FanOut, Strand, Wakeup
from flowdeck.engine.journal.messages import Attachment

# Neighbouring calls of one group act together. One that is `alone` never does, and one that is `idle` does not act.
Group: TypeAlias = Literal["alone", "concurrent", "delegation", "idle"]
# Does some work on the strand that it is given, and gives the text that goes back to the model.
Job: TypeAlias = Callable[[Strand], Awaitable[str]]


@dataclass(frozen=True)
class PendingCall:
    run: Callable[["Place"], Awaitable[str]]
    group: Group
    # Gives the images that go with its result, once it has run.
    images: Callable[[], Sequence[Attachment]] = tuple

    @classmethod
    def of(cls, job: Job, group: Group) -> "PendingCall":
        """Makes a call of a job that has nothing to ask before its place is reached."""

        async def run(place: Place) -> str:
            await place.reached()
            return await job(place.strand)

        return cls(run, group)


@dataclass(frozen=True)
class Place:
    """A call's place in its turn."""

    strand: Strand
    _progress: "_Progress"
    # How many calls, from the first on, must have ended before this one acts.
    _behind: int

    async def reached(self) -> None:
        """Waits for the calls before it. To hold a confirmation back until they have acted, await this first."""
        await self._progress.wait_for(self._behind, self.strand)


class _Progress:
    def __init__(self) -> None:
        # How many calls, from the first on, have ended.
        self._count = 0
        self._ended: set[int] = set()
        self._waiting: dict[int, list[Wakeup]] = {}
        self._endings: dict[int, RunEnded] = {}

    async def wait_for(self, count: int, strand: Strand) -> None:
        if self._count < count and not self._endings:
            self._waiting.setdefault(count, []).append(wakeup := Wakeup(strand))
            await wakeup.wait()
        if self._count < count:
            raise self._endings[min(self._endings)]

    def end(self, index: int) -> None:
        self._ended.add(index)
        while self._count in self._ended:
            self._count += 1
            self._wake(self._count)

    def give_up(self, index: int, ending: RunEnded) -> None:
        """A limit lets started work finish, so the calls that wait must be told that they will not act."""
        self._endings[index] = ending
        for count in list(self._waiting):
            self._wake(count)

    def _wake(self, count: int) -> None:
        for wakeup in self._waiting.pop(count, []):
            wakeup.fire()


async def run_in_order(strand: Strand, calls: Sequence[PendingCall], width: int) -> list[str]:
    """Gives each call's result. At most `width` of them act at a time."""
    results, progress, behind = [""] * len(calls), _Progress(), _group_starts(calls)

    async def run(index: int, own: Strand) -> None:
        try:
            results[index] = await calls[index].run(Place(own, progress, behind[index]))
        except RunEnded as ending:
            progress.give_up(index, ending)
            raise
        progress.end(index)

    await FanOut(strand, len(calls), width, run).run()
    return results


async def run_together(strand: Strand, jobs: Sequence[Job], width: int) -> list[str]:
    return await run_in_order(strand, [PendingCall.of(job, "delegation") for job in jobs], width)


def _group_starts(calls: Sequence[PendingCall]) -> list[int]:
    """For each call, the index of the first of the neighbours that it acts with."""
    starts, start, group = [], 0, "alone"
    for index, call in enumerate(calls):
        if call.group == "alone" or call.group not in (group, "idle"):
            start, group = index, call.group
        starts.append(start)
    return starts
