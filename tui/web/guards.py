"""What every request passes before its route: its host, its origin and its sender. Errors become responses here."""

from http import HTTPStatus
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler

from flowdeck.engine.base.errors import FlowdeckError, UsageError
from flowdeck.engine.base.user_code import describe_error
from flowdeck.tui.web.cookies import session_of
from flowdeck.tui.web.guessing import WINDOW_SECONDS
from flowdeck.tui.web.json_routes import bearer, error_json
from flowdeck.tui.web.refusals import not_allowed, status_of
from flowdeck.tui.web.rendering import page, redirect
from flowdeck.tui.web.site import PERSON, SITE

_POLICY = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'"
_HEADERS = {
    "Content-Security-Policy": f"{_POLICY}; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With "no-referrer" a browser would send its own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Server": "Flowdeck",
}
_HEADERS_OF_STATUS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": str(WINDOW_SECONDS)},
}
_OPEN_TO_ALL = ("/sign-in", "/style.css", "/icon.svg")


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        response = await _admit(request, handler)
    except web.HTTPMethodNotAllowed as error:
        allowed = ", ".join(sorted(error.allowed_methods))
        response = _refusal(request, UsageError(f"This address takes only {allowed}.", code="bad_method"))
        response.headers["Allow"] = allowed
    except web.HTTPNotFound:
        response = _refusal(request, UsageError("There is nothing at this address.", code="not_found"))
    except UsageError as error:
        response = _refusal(request, error)
    except Exception as error:
        response = _refusal(request, _reported(request, error))
    response.headers.update(_HEADERS | _HEADERS_OF_STATUS.get(response.status, {}))
    return response


async def _admit(request: web.Request, handler: Handler) -> web.StreamResponse:
    site, path = request.app[SITE], _path_of(request)
    if not site.address.is_own_host(request):
        raise not_allowed("This server does not go by that name. If it should, start it with that in FLOWDECK_URL.")
    if request.method not in ("GET", "HEAD") and not site.address.is_own_origin(request):
        raise not_allowed("That request came from another site. Behind a proxy, the server needs FLOWDECK_URL.")
    if _is_for_a_program(request):
        request[PERSON] = await bearer(request)
    elif path not in _OPEN_TO_ALL:
        session = session_of(request)
        name = await site.backend.read(lambda client: client.tokens.session_holder(session))
        if name is None:
            asked = request.rel_url.raw_path_qs.removeprefix(site.address.root)
            return redirect(request, "/sign-in" if asked in ("", "/") else f"/sign-in?{urlencode({'next': asked})}")
        request[PERSON] = name
    return await handler(request)


def _path_of(request: web.Request) -> str:
    """Goes by the route that matched, since a path has many spellings. A proxy may have taken off its start."""
    resource, root = request.match_info.route.resource, request.app[SITE].address.root
    path = resource.canonical if resource else request.rel_url.raw_path
    return path.removeprefix(root) if path.startswith(f"{root}/") else path


def _is_for_a_program(request: web.Request) -> bool:
    return _path_of(request).startswith("/api/")


def _reported(request: web.Request, error: Exception) -> FlowdeckError:
    """The cause may name paths and hosts, so a stranger is not told it."""
    if not isinstance(error, FlowdeckError):
        error = FlowdeckError(f"A fault in Flowdeck itself: {describe_error(error)}", code="internal")
    request.app[SITE].report(f"{request.method} {request.rel_url.raw_path}: {error}")
    if PERSON in request:
        return error
    return FlowdeckError("The server cannot do that now. Its log says why.", code=error.code)


def _refusal(request: web.Request, error: FlowdeckError) -> web.Response:
    if _is_for_a_program(request):
        return error_json(error)
    status = status_of(error)
    message = "There is nothing at this address. A run that was deleted takes its reviews with it."
    message = message if status == HTTPStatus.NOT_FOUND else str(error)
    return page(request, "refusal", status=status, title=status.phrase.capitalize(), message=message)
