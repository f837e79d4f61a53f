"""Puts the routes together, and listens."""

import asyncio
import logging
import os
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from ipaddress import ip_address
from pathlib import Path

from aiohttp import web
from yarl import URL

from flowdeck.engine.api.client import Client
from flowdeck.engine.base.environment import environment_in
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_REQUEST_BYTES
from flowdeck.engine.base.wording import reason_of
from flowdeck.tui.web import inbox_page, json_routes, review_page, run_page, sign_in
from flowdeck.tui.web.address import Address
from flowdeck.tui.web.backend import Backend
from flowdeck.tui.web.guards import guard
from flowdeck.tui.web.rendering import asset
from flowdeck.tui.web.site import SITE, Site

_ASSETS = {"style.css": "text/css", "icon.svg": "image/svg+xml"}
# Longer than a proxy keeps an idle connection, so that it never sends a request down one that is closing.
_IDLE_SECONDS = 130

Report = Callable[[str], None]


def serve_until_stopped(host: str, port: int, *, report: Report) -> None:
    """Returns after SIGINT or SIGTERM, once each answer that was recorded has its runner."""
    address = Address.of(host, environment_in(Path.cwd()).get("FLOWDECK_URL", ""))

    async def serve() -> None:
        told_to_stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, told_to_stop.set)
        async with serving(address, port, report):
            await told_to_stop.wait()

    asyncio.run(serve())


@asynccontextmanager
async def serving(address: Address, port: int, report: Report) -> AsyncIterator[URL]:
    """Gives the address that it listens on."""
    with Client() as reader, Client() as writer:
        site = Site(Backend(reader, writer), address, report)
        # The guard reports the server's own faults. All that is left for this log is strangers' malformed requests.
        unheard = logging.Logger(__name__, logging.CRITICAL)
        runner = web.AppRunner(
            _application(site), logger=unheard, access_log=None, auto_decompress=False, keepalive_timeout=_IDLE_SECONDS
        )
        await runner.setup()
        try:
            url = await _listen(runner, address.host, port)
            _announce(site, url, has_tokens=bool(reader.tokens.names()))
            yield url
        finally:
            await runner.cleanup()
            await site.waker.finish()


def _application(site: Site) -> web.Application:
    app = web.Application(middlewares=[guard], client_max_size=MAX_REQUEST_BYTES)
    app[SITE] = site
    routes = [web.get(f"/{name}", _asset) for name in _ASSETS]
    for module in (json_routes, sign_in, inbox_page, review_page, run_page):
        routes += module.routes
    for root in dict.fromkeys(("", site.address.root)):
        app.add_routes(web.route(route.method, root + route.path, route.handler) for route in routes)
    if site.address.root:
        app.router.add_get(site.address.root, inbox_page.inbox)
    return app


async def _asset(request: web.Request) -> web.Response:
    return web.Response(text=asset(request.rel_url.name), content_type=_ASSETS[request.rel_url.name])


async def _listen(runner: web.AppRunner, host: str, port: int) -> URL:
    try:
        await web.TCPSite(runner, host, port).start()
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else reason_of(error)
        raise UsageError(f"Cannot listen on {host}, port {port}: {reason}. Give another --host or --port.") from None
    bound, port, *_ = runner.addresses[0]
    return URL.build(scheme="http", host=bound, port=port)


def _announce(site: Site, url: URL, *, has_tokens: bool) -> None:
    public = site.address.public
    site.report(f"Serving on {url}" + (f" as {public}" if public else "") + " (Ctrl+C stops it)")
    if not ip_address(url.host or "").is_loopback and not (public and public.scheme == "https"):
        site.report("warning: other machines can reach this, and tokens travel unencrypted. Put TLS in front of it.")
    if not has_tokens:
        site.report("Nobody can sign in yet. To give someone a token: flowdeck token NAME")
