"""Fills the templates. Every value is escaped, and has signs for the characters that would hide or reorder text."""

import time
from importlib import resources

from aiohttp import web
from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from flowdeck.engine.base.wording import count
from flowdeck.tui.shared.exact import readable
from flowdeck.tui.shared.text import GLYPHS
from flowdeck.tui.web.cookies import csrf_token
from flowdeck.tui.web.site import PERSON, SITE

_UNITS = (("day", 86_400), ("hour", 3_600), ("minute", 60))


def asset(name: str) -> str:
    return resources.files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


def page(request: web.Request, template: str, *, status: int = 200, **values: object) -> web.Response:
    shared = {"root": request.app[SITE].address.root, "person": request.get(PERSON), "csrf": csrf_token(request)}
    html = _TEMPLATES.get_template(f"{template}.html").render(shared | values)
    return web.Response(text=html, status=status, content_type="text/html")


def redirect(request: web.Request, path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": request.app[SITE].address.root + path})


def _ago(at: float) -> str:
    seconds = time.time() - at
    return next((f"{count(int(seconds // size), unit)} ago" for unit, size in _UNITS if seconds >= size), "just now")


def _finalize(value: object) -> object:
    return readable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = Environment(
    loader=FunctionLoader(asset),
    autoescape=True,
    finalize=_finalize,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"ago": _ago, "counted": count, "glyph": GLYPHS.get}
