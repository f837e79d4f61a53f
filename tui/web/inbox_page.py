"""The inbox: the first few reviews of each run that waits, or all of one run's, a page at a time."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from aiohttp import web

from flowdeck.engine.api.client import Client
from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.engine.journal.summary import RunSummary
from flowdeck.tui.web.rendering import page
from flowdeck.tui.web.review_rows import Row, may_answer, row_of
from flowdeck.tui.web.site import PERSON, SITE

T = TypeVar("T")
routes = web.RouteTableDef()

_RUNS_A_PAGE = 20
_ROWS_OF_EACH_RUN = 3
_ROWS_A_PAGE = 50


@dataclass(frozen=True)
class Group:
    run: RunSummary
    rows: list[Row]
    total: int


@dataclass(frozen=True)
class Paging:
    number: int
    last: int
    before: str
    after: str


@routes.get("/")
async def inbox(request: web.Request) -> web.Response:
    render = _of_one_run if request.query.get("run") else _of_all_runs
    return await request.app[SITE].backend.read(lambda client: render(request, client))


def _of_all_runs(request: web.Request, client: Client) -> web.Response:
    waiting = client.reviews.pending(brief=True)
    by_run: dict[str, list[PauseOpened]] = {}
    # What this person may answer comes first, and otherwise the oldest.
    for run_id, pause in sorted(waiting, key=lambda review: not may_answer(review.pause, request[PERSON])):
        by_run.setdefault(run_id, []).append(pause)
    runs, paging = _paged(request, list(by_run), _RUNS_A_PAGE)
    groups = [_group(request, client, run_id, by_run[run_id]) for run_id in runs]
    return page(request, "inbox", groups=groups, total=len(waiting), runs=len(by_run), paging=paging)


def _group(request: web.Request, client: Client, run_id: str, pauses: list[PauseOpened]) -> Group:
    first, person = pauses[:_ROWS_OF_EACH_RUN], request[PERSON]
    if any(part.isdecimal() for pause in first for part in pause.address.split("/")):
        # Only the journal names a loop's items. A run that cannot be read is still listed, from its summary.
        with suppress(StoreError), request.app[SITE].backend.view(run_id) as view:
            return Group(RunSummary.of(view), [row_of(pause, view, person) for pause in first], len(pauses))
    return Group(client.history.summary(run_id), [row_of(pause, None, person) for pause in first], len(pauses))


def _of_one_run(request: web.Request, client: Client) -> web.Response:
    search, person = request.query.get("q", ""), request[PERSON]
    with request.app[SITE].backend.view(client.history.find(request.query["run"])) as view:
        pauses = view.open_pauses
        found = [pause for pause in pauses if not search or row_of(pause, view, person).holds(search.split())]
        shown, paging = _paged(request, found, _ROWS_A_PAGE)
        rows = [row_of(pause, view, person) for pause in shown]
        counts = {"total": len(pauses), "found": len(found)}
        return page(request, "run_reviews", view=view, rows=rows, search=search, paging=paging, counts=counts)


def _paged(request: web.Request, everything: Sequence[T], size: int) -> tuple[Sequence[T], Paging]:
    """A page that others' answers have emptied gives way to the last one."""
    asked, last = request.query.get("page", "")[:9], max(1, -(-len(everything) // size))
    number = min(max(int(asked), 1), last) if asked.isdecimal() else 1
    before, after = (request.rel_url.update_query(page=number + step).raw_query_string for step in (-1, 1))
    return everything[(number - 1) * size : number * size], Paging(number, last, before, after)
