"""The routes under /api. They take a bearer token and never a cookie, and give the command line's JSON."""

import msgspec
from aiohttp import web
from msgspec import UNSET

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import FlowdeckError, UsageError
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.result import OpenReview, RunResult
from flowdeck.tui.web.bodies import read_json
from flowdeck.tui.web.refusals import not_allowed, status_of
from flowdeck.tui.web.site import PERSON, SITE, Approval, Rejection

routes = web.RouteTableDef()


class _Approve(msgspec.Struct, forbid_unknown_fields=True):
    edit: Data = None
    values: dict[str, Data] | None = None
    # It is read only to be refused for the right reason.
    always: Data = False


class _Reject(msgspec.Struct, forbid_unknown_fields=True):
    note: str | None = None
    drop: bool = False


async def bearer(request: web.Request) -> str:
    """Returns the name of whoever sent the request, or raises UsageError."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise UsageError("This needs the header `Authorization: Bearer TOKEN`.", code="unauthorized")
    return await request.app[SITE].holder(request, token.strip())


def error_json(error: FlowdeckError) -> web.Response:
    body = msgspec.json.encode(RunResult(error=str(error), failure=Failure.of(error)))
    return web.Response(body=body, status=status_of(error), content_type="application/json")


@routes.get("/api/reviews")
async def reviews(request: web.Request) -> web.Response:
    body = await request.app[SITE].backend.read(
        lambda client: msgspec.json.encode([OpenReview.of(*review) for review in client.reviews.pending()])
    )
    return web.Response(body=body, content_type="application/json")


@routes.get("/api/runs/{id}")
async def run(request: web.Request) -> web.Response:
    run_id = await request.app[SITE].backend.read(lambda client: client.history.find(request.match_info["id"]))
    return await _result(request, run_id)


@routes.post("/api/reviews/{id}/approve")
async def approve(request: web.Request) -> web.Response:
    body = await read_json(request, _Approve)
    if body.always:
        raise not_allowed("A token cannot allow something for the rest of a run. Leave out `always`.")
    return await _answer(request, Approval(UNSET if body.edit is None else body.edit, body.values or {}))


@routes.post("/api/reviews/{id}/reject")
async def reject(request: web.Request) -> web.Response:
    body = await read_json(request, _Reject)
    return await _answer(request, Rejection(body.note or "", body.drop))


@routes.post("/api/runs")
async def start(_: web.Request) -> web.Response:
    raise not_allowed("A token cannot start a flow.")


async def _answer(request: web.Request, answer: Approval | Rejection) -> web.Response:
    site = request.app[SITE]
    run_id, pause_id = await site.locate(request.match_info["id"])
    await site.answer(pause_id, answer, by=request[PERSON])
    return await _result(request, run_id)


async def _result(request: web.Request, run_id: str) -> web.Response:
    body = await request.app[SITE].backend.read_run(run_id, lambda view: msgspec.json.encode(RunResult.of(view)))
    return web.Response(body=body, content_type="application/json")
