"""Reads a request's body, within limits."""

import asyncio
from codecs import BOM_UTF8
from typing import TypeVar
from urllib.parse import parse_qsl

import msgspec
from aiohttp import web
from multidict import MultiDict

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_REQUEST_BYTES, MAX_REQUEST_SECONDS

T = TypeVar("T")

_MOST_FORM_FIELDS = 2_000


async def read_json(request: web.Request, shape: type[T]) -> T:
    """No body, and `null`, count as `{}`."""
    body = (await _read(request)).removeprefix(BOM_UTF8).strip()
    try:
        return msgspec.json.decode(b"{}" if body in (b"", b"null") else body, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UsageError(f"The body is not the JSON that this route takes: {error}.") from None


async def read_form(request: web.Request) -> MultiDict[str]:
    body = await _read(request)
    try:
        pairs = parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MOST_FORM_FIELDS)
    except ValueError:
        raise UsageError("The body is not a form of this site.") from None
    return MultiDict(pairs)


async def _read(request: web.Request) -> bytes:
    too_large = UsageError(f"A request's body may have {MAX_REQUEST_BYTES // 2**20} MB at most.", code="too_large")
    if (request.content_length or 0) > MAX_REQUEST_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(MAX_REQUEST_SECONDS):
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large from None
    except TimeoutError:
        raise UsageError(f"The body did not arrive within {MAX_REQUEST_SECONDS} seconds.", code="too_slow") from None
    except (web.RequestPayloadError, ConnectionError):
        raise UsageError("The body was cut off.") from None
