"""How text, states and figures are written, on the command line and in the console alike."""

import json
from itertools import islice
from typing import TYPE_CHECKING

from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.base.wording import count

if TYPE_CHECKING:
    from flowdeck.engine.journal.events import Usage
    from flowdeck.engine.journal.result import UsageTotal

GLIMPSE_LENGTH = 200
_ENCODER = json.JSONEncoder(ensure_ascii=False)
_CONTROLS = {code: "�" for code in (*range(0x20), *range(0x7F, 0xA0)) if chr(code) not in "\t\n"} | {ord("\r"): ""}

# Every state differs by its glyph as well as by its colour.
GLYPHS = {
    "pending": "○",
    "running": "◐",
    "waiting": "▲",
    "paused": "‖",
    "done": "✓",
    "completed": "✓",
    "failed": "✗",
    "skipped": "–",
    "untaken": "·",
    "rejected": "⊘",
    "cancelled": "■",
    "limit": "◆",
    "interrupted": "!",
    "newer": "↑",
    "damaged": "?",
}


def printable(text: str) -> str:
    """Replaces control characters, so that text from a model or a file cannot command the terminal."""
    return text.translate(_CONTROLS)


def format_duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{max(seconds, 0):.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def format_tokens(tokens: int) -> str:
    if tokens < 1_000:
        return str(tokens)
    return f"{tokens / 1e3:.1f}k" if tokens < 999_950 else f"{tokens / 1e6:.1f}M"


def format_spent_tokens(usage: "Usage | UsageTotal") -> str:
    """Gives the tokens of all the calls. An outside agent may have left some or all of them unreported."""
    if not usage.uncounted_calls:
        return format_tokens(usage.tokens)
    return f"{format_tokens(usage.tokens)}+" if usage.tokens else "unknown"


def format_cost(cost: float | None) -> str:
    if cost is None:
        return "cost unknown"
    if 0 < cost < 0.0001:
        return "<$0.0001"
    if cost >= 1 or cost == 0:
        return f"${cost:.2f}"
    return f"${cost:.3f}" if cost >= 0.01 else f"${cost:.4f}"


def format_usage(usage: "Usage") -> str:
    parts = count(usage.calls, "call"), f"{format_spent_tokens(usage)} tokens", format_cost(usage.cost)
    return " · ".join(filter(None, (*parts, format_cached(usage))))


def format_cached(usage: "Usage") -> str:
    """Says how much of the input came from the provider's cache, and what that saved. Empty if none did."""
    if not usage.cached_tokens:
        return ""
    share = f"{usage.cached_tokens / usage.input_tokens:.0%} cached"
    return f"{share}, saving {format_cost(usage.cache_savings)}" if usage.cache_savings > 0 else share


def glimpse(value: Data) -> str:
    """The start of a value, at a cost that does not grow with the number of its parts."""
    if isinstance(value, list | dict):
        value = "".join(islice(_ENCODER.iterencode(value), GLIMPSE_LENGTH))
    return shorten(as_text(value), GLIMPSE_LENGTH)


def item_of(detail: dict[str, Data]) -> str:
    item = next(iter(detail.values()), None)
    return glimpse(", ".join(map(as_text, item.values())) if isinstance(item, dict) else item)
