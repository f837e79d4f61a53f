"""The built-in `fetch_url`. Each hop is looked up once, checked, and reached at the address that was checked."""

import os
import socket
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from flowdeck.engine.base.certificates import trusted
from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.limits import MAX_FETCH_BYTES, MAX_FETCH_SECONDS, MAX_REDIRECTS
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.base.wording import reason_of
from flowdeck.engine.tools.addresses import is_public, own_addresses, parse_address
from flowdeck.engine.tools.base import ToolContext, ToolError

_REDIRECTS = {301, 302, 303, 307, 308}
# Some sites send a security policy of tens of kilobytes.
_LONGEST_HEADER = 65_536
_HEADERS = {"User-Agent": "Flowdeck", "Accept": "text/html, text/*, application/json, */*;q=0.5"}


@dataclass(frozen=True)
class _Page:
    status: int
    location: str = ""
    content_type: str = ""
    charset: str | None = None
    body: bytes = b""


class _Checked(AbstractResolver):
    """Gives the answer that was checked. A second look-up could give another."""

    def __init__(self, addresses: list[ResolveResult]) -> None:
        self._addresses = addresses

    async def resolve(self, host: str, port: int = 0, family: int = socket.AF_INET) -> list[ResolveResult]:
        return self._addresses

    async def close(self) -> None:
        pass


async def fetch(context: ToolContext, url: str) -> str:
    target = _web_address(url.strip())
    for hop in range(MAX_REDIRECTS + 1):
        addresses = await in_thread(partial(_look_up, target))
        if private := await in_thread(partial(_private_among, addresses)):
            question = "Follow a redirect to" if hop else "Fetch"
            await context.confirm(
                f"{question} {target}? It is on this machine or a private network ({', '.join(private)}).",
                {"url": str(target)},
            )
        page = await _get(target, addresses)
        if not page.location:
            return await in_thread(partial(_read, target, page))
        target = _web_address(page.location, target)
    raise ToolError(f"{url} redirects more than {MAX_REDIRECTS} times")


def _web_address(text: str, base: URL | None = None) -> URL:
    try:
        url = base.join(URL(text)) if base else URL(text)
    except ValueError as error:
        raise ToolError(f"{shorten(text)!r} is not an address: {error}") from error
    if url.scheme not in ("http", "https") or not url.raw_host:
        raise ToolError(f"{shorten(text)!r} is not a whole http or https address")
    return url


def _look_up(url: URL) -> list[ResolveResult]:
    host, port = url.raw_host or "", url.port or 0
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, ValueError) as error:
        raise ToolError(f"the host {host} cannot be found: {reason_of(error)}") from error
    flags = socket.AI_NUMERICHOST | socket.AI_NUMERICSERV
    return [
        ResolveResult(hostname=host, host=str(address[0]), port=port, family=family, proto=proto, flags=flags)
        for family, _, proto, _, address in found
    ]


def _private_among(addresses: list[ResolveResult]) -> list[str]:
    own = own_addresses()
    return sorted({found["host"] for found in addresses if not is_public(parse_address(found["host"]), own)})


async def _get(url: URL, addresses: list[ResolveResult]) -> _Page:
    timeout = aiohttp.ClientTimeout(total=MAX_FETCH_SECONDS)
    try:
        tls = trusted(os.environ.get("SSL_CERT_FILE") or None) if url.scheme == "https" else True
        connector = aiohttp.TCPConnector(resolver=_Checked(addresses), ssl=tls)
        async with (
            aiohttp.ClientSession(
                connector=connector, timeout=timeout, headers=_HEADERS, max_field_size=_LONGEST_HEADER
            ) as session,
            session.get(url, allow_redirects=False) as response,
        ):
            if response.status in _REDIRECTS and (location := response.headers.get("Location")):
                return _Page(response.status, location)
            body = bytearray()
            async for chunk in response.content.iter_chunked(65536):
                body += chunk
                if len(body) > MAX_FETCH_BYTES:
                    raise ToolError(f"{url} is larger than {MAX_FETCH_BYTES >> 20} MB, the limit for a fetch")
            return _Page(response.status, "", response.content_type, response.charset, bytes(body))
    except TimeoutError as error:
        raise ToolError(f"{url} did not arrive within {MAX_FETCH_SECONDS:g} s") from error
    except (aiohttp.ClientError, OSError, ValueError) as error:
        raise ToolError(f"{url} cannot be fetched: {shorten(str(error), 300)}") from error


def _read(url: URL, page: _Page) -> str:
    text = _markdown(url, page) if "html" in page.content_type else _plain_text(page)
    if page.status >= 300:
        raise ToolError(f"{url} answered with status {page.status}" + (f": {shorten(text, 300)}" if text else ""))
    if text is None:
        raise ToolError(f"{url} cannot be read as text: it is {page.content_type}, in {page.charset or 'no charset'}")
    return text


def _plain_text(page: _Page) -> str | None:
    try:
        text = page.body.decode(page.charset or "utf-8-sig")
    except (ValueError, LookupError):
        return None
    return None if "\0" in text else text


def _markdown(url: URL, page: _Page) -> str:
    from bs4 import BeautifulSoup, UnusualUsageWarning
    from markdownify import MarkdownConverter

    # It would print advice for programmers about a page that looks like XML, or like an address.
    warnings.filterwarnings("ignore", category=UnusualUsageWarning)
    soup = BeautifulSoup(page.body, "html.parser", from_encoding=page.charset)
    for unseen in soup.find_all(["script", "style", "template", "svg"]):
        unseen.extract()
    # Made whole, so that a model can follow them.
    for link in soup.find_all("a", href=True):
        with suppress(ValueError):
            link["href"] = str(url.join(URL(str(link["href"]))))
    converter = MarkdownConverter(heading_style="atx", strip=["img"], escape_asterisks=False, escape_underscores=False)
    try:
        return str(converter.convert_soup(soup)).strip()
    except RecursionError:  # Tags that are never closed nest without end.
        return soup.get_text("\n", strip=True)
