"""Hands one notice to Apprise, which is slow to import."""

import re

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType, OverflowMode

from flowdeck.engine.base.notice_addresses import addresses_in, service_of
from flowdeck.engine.notices.wording import Notice

_TYPES = {
    "waiting": NotifyType.INFO,
    "completed": NotifyType.SUCCESS,
    "limit": NotifyType.WARNING,
    "failed": NotifyType.FAILURE,
}
# These show plain text as it is, and know no mentions.
_LITERAL = re.compile(r"(json|xml|form|mailto|ntfy)s?")
# Escaping does not stop a mention, so each is broken up, as is whatever could open a tag, a link or an entity.
_LIVE = re.compile(r"(?<=[@<])|(?<=\])(?=[(\[:])|(?<=&)(?=#?\w+;)")
_ZERO_WIDTH_SPACE = "\u200b"
# Apprise sends these plain text, and they draw it as Markdown all the same.
_DRAW_MARKDOWN = ("Discord", "Guilded", "Mattermost")
_MARKUP = re.compile(r"[\\`*_~|\[\]]")
# Quoted lines start with a mark, so this is the notice's own link.
_LINK = re.compile(r"https?://\S+")
_STATUS = re.compile(r"\berror=(\d{3})\b")


def deliver(address: str, notice: Notice) -> str | None:
    """Blocks until it is sent. Gives the reason if it was not, in words that hold no part of the address."""
    # A variable may stand for several addresses.
    reasons = [_deliver_to(each, notice) for each in addresses_in(address)]
    return next(filter(None, reasons), None)


def _deliver_to(address: str, notice: Notice) -> str | None:
    # With a time limit, Apprise would use a thread that the process cannot exit without. The caller has its own limit.
    asset = AppriseAsset(app_id="Flowdeck", app_desc="Flowdeck", service_timeout=0)
    if (service := Apprise.instantiate(address, asset)) is None:
        return "Apprise cannot read the address"
    if service.overflow_mode == OverflowMode.UPSTREAM:
        service.overflow_mode = OverflowMode.TRUNCATE
    title, body, form = notice.title, notice.body, NotifyFormat.TEXT
    is_markdown = service.resolve_format(form) == NotifyFormat.MARKDOWN
    if is_markdown or not _LITERAL.fullmatch(service_of(address)):
        title, body = (_LIVE.sub(_ZERO_WIDTH_SPACE, text) for text in (title, body))
    # Apprise escapes text for HTML. It would for Markdown too, but that breaks the link.
    if is_markdown:
        body, form = "  \n".join(_escaped(line, "[{0}]({0})") for line in body.splitlines()), NotifyFormat.MARKDOWN
    elif service.service_name in _DRAW_MARKDOWN:
        body = "\n".join(_escaped(line, "{0}") for line in body.splitlines())
    with Apprise(service, asset).notify(body, title, _TYPES[notice.occasion], form) as result:
        if result:
            return None
        # The log may quote the address, or whatever the receiver said.
        status = _STATUS.search(" ".join(entry.message for entry in result.logs()))
    return f"it answered with status {status[1]}" if status else "it could not be reached in time, or it refused"


def _escaped(line: str, link_form: str) -> str:
    return link_form.format(line) if _LINK.fullmatch(line) else _MARKUP.sub(r"\\\g<0>", line)
