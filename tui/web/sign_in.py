"""Exchanges a token for a cookie, and ends that session again."""

import re

from aiohttp import web

from flowdeck.engine.base.errors import UsageError
from flowdeck.tui.web.bodies import read_form
from flowdeck.tui.web.cookies import keep_session, read_own_form, session_of
from flowdeck.tui.web.refusals import status_of
from flowdeck.tui.web.rendering import page, redirect
from flowdeck.tui.web.site import SITE

routes = web.RouteTableDef()

# Signing in leads only to one of these.
_OWN_PAGE = re.compile(r"/((reviews|runs)/\w+)?(\?[\w=&%+.~*-]*)?", re.ASCII)


@routes.get("/sign-in")
async def ask_for_token(request: web.Request) -> web.Response:
    return page(request, "sign_in", next=_own_page(request.query.get("next", "")), problem="")


@routes.post("/sign-in")
async def sign_in(request: web.Request) -> web.Response:
    site, form = request.app[SITE], await read_form(request)
    token, wanted = form.get("token", "").strip(), _own_page(form.get("next", ""))
    try:
        await site.holder(request, token)
    except UsageError as error:
        return page(request, "sign_in", status=status_of(error), next=wanted, problem=str(error))
    response = redirect(request, wanted)
    keep_session(request, response, await site.backend.write(lambda client: client.tokens.start_session(token)))
    return response


@routes.post("/sign-out")
async def sign_out(request: web.Request) -> web.Response:
    await read_own_form(request)
    await request.app[SITE].backend.write(lambda client: client.tokens.end_session(session_of(request)))
    response = redirect(request, "/sign-in")
    keep_session(request, response, "")
    return response


def _own_page(path: str) -> str:
    return path if _OWN_PAGE.fullmatch(path) else "/"
