"""What all requests share, and the one path on which they answer a review."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from aiohttp import web
from msgspec import UNSET, UnsetType

from flowdeck.engine.api.client import Client
from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.tui.web.address import Address
from flowdeck.tui.web.backend import Backend
from flowdeck.tui.web.guessing import Guesses
from flowdeck.tui.web.refusals import not_allowed
from flowdeck.tui.web.waking import Waker


@dataclass(frozen=True)
class Approval:
    edit: Data | UnsetType = UNSET
    values: Mapping[str, Data] = field(default_factory=dict)


@dataclass(frozen=True)
class Rejection:
    note: str = ""
    drop: bool = False


class Site:
    def __init__(self, backend: Backend, address: Address, report: Callable[[str], None]) -> None:
        self.backend, self.address, self.report = backend, address, report
        self.waker, self._guesses = Waker(backend, report), Guesses(report)

    async def holder(self, request: web.Request, token: str) -> str:
        """Returns whose token it is, or raises UsageError."""
        if name := await self.backend.read(lambda client: client.tokens.holder(token)):
            return name
        raise self._guesses.refusal(request.remote or "", token)

    async def locate(self, prefix: str) -> tuple[str, str]:
        """Returns the ids of a review's run and of the review, open or not."""
        return await self.backend.read(lambda client: client.reviews.locate(prefix))

    async def answer(self, pause_id: str, answer: Approval | Rejection, *, by: str) -> None:
        """Records the answer, and has the run go on. Raises UsageError if it is refused."""
        review = await self.backend.read(lambda client: client.reviews.find(pause_id))

        def record(client: Client) -> None:
            if isinstance(answer, Approval):
                _refuse_changes(review.pause, answer)
                client.reviews.approve(review, edit=answer.edit, values=answer.values)
            else:
                client.reviews.reject(review, note=answer.note, drop=answer.drop)

        await self.backend.write(record, by=by)
        verb = "approved" if isinstance(answer, Approval) else "rejected"
        self.report(f"{by} {verb} {review.pause.address} in run {review.run_id}.")
        await self.waker.wake(review.run_id)


SITE = web.AppKey("site", Site)
# The name of whoever sent the request, once that is known.
PERSON = web.RequestKey("person", str)


def asks_leave(pause: PauseOpened) -> bool:
    """Tells whether something is about to be done. A token may allow or refuse that, and never change it."""
    return pause.kind in ("confirm", "in_flight")


def _refuse_changes(pause: PauseOpened, approval: Approval) -> None:
    has_arguments = bool(approval.values) and pause.choices is None
    if asks_leave(pause) and (has_arguments or approval.edit is not UNSET):
        raise not_allowed(
            "A token cannot change a command, a tool's arguments or a file's content. "
            "Approve it as it is, or reject it with a note."
        )
