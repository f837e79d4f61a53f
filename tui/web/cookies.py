"""The cookie of a browser that has signed in, and the proof that a form came from one of its pages."""

import hmac

from aiohttp import web
from multidict import MultiDict

from flowdeck.engine.api.tokens import SESSION_SECONDS
from flowdeck.tui.web.bodies import read_form
from flowdeck.tui.web.refusals import not_allowed
from flowdeck.tui.web.site import SITE

_COOKIE = "flowdeck_session"


def session_of(request: web.Request) -> str:
    return request.cookies.get(_COOKIE, "")


def keep_session(request: web.Request, response: web.StreamResponse, session: str) -> None:
    """An empty session removes the cookie."""
    address = request.app[SITE].address
    response.set_cookie(
        _COOKIE,
        session,
        max_age=SESSION_SECONDS if session else 0,
        path=address.root or "/",
        httponly=True,
        secure=address.uses_tls(request),
        # "Strict" would ask for the token again after each link in a notice.
        samesite="Lax",
    )


def csrf_token(request: web.Request) -> str:
    return hmac.new(session_of(request).encode(errors="replace"), b"form", "sha256").hexdigest()


async def read_own_form(request: web.Request) -> MultiDict[str]:
    """Raises UsageError unless the form is from a page that was made for this session."""
    form = await read_form(request)
    if not hmac.compare_digest(form.get("csrf", "").encode(), csrf_token(request).encode()):
        raise not_allowed("That form is from another site, or from before you last signed in. Open the page again.")
    return form
