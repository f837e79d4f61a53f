"""Works out what a call cost, and what the provider's prompt cache saved."""

import re
from datetime import UTC, datetime

import msgspec

from flowdeck.engine.base.data import Data
from flowdeck.engine.flow.agents import Prices
from flowdeck.engine.journal.events import Usage

_LONG_PROMPT_RATE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


class Tokens(msgspec.Struct, frozen=True):
    input: int
    output: int
    # The parts of the input that were read from, and written to, the provider's cache.
    cache_read: int = 0
    cache_written: int = 0


def usage_of(tokens: Tokens, entry: dict[str, Data], own: Prices | None, reported: float | None = None) -> Usage:
    """Prices one call: by the flow's own prices, else as the provider reported, else by the table."""
    listed = cost_of(tokens, entry, own)
    cost = listed if own or reported is None else reported
    savings = 0.0
    if listed is not None and (tokens.cache_read or tokens.cache_written):
        savings = (cost_of(Tokens(tokens.input, tokens.output), entry, own) or 0) - listed
    return Usage(
        calls=1,
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        priced_cost=cost or 0.0,
        unpriced_calls=int(cost is None),
        cached_tokens=min(tokens.cache_read, tokens.input),
        cache_savings=savings,
    )


def cost_of(tokens: Tokens, entry: dict[str, Data], own: Prices | None, at: datetime | None = None) -> float | None:
    """US dollars, or None if the price is unknown."""
    if own:
        return (tokens.input * own.input + tokens.output * own.output) / 1e6
    rates = _rates_for(tokens.input, entry)
    if (off_peak := entry.get("off_peak_pricing")) and _is_off_peak(off_peak, at or datetime.now(UTC)):
        rates |= off_peak
    input_rate, output_rate = rates.get("input_cost_per_token"), rates.get("output_cost_per_token")
    # The table also writes 0 for models whose price it does not know.
    if input_rate is None or not output_rate:
        return None
    return float(
        max(tokens.input - tokens.cache_read - tokens.cache_written, 0) * input_rate
        + tokens.cache_read * (rates.get("cache_read_input_token_cost") or input_rate)
        + tokens.cache_written * (rates.get("cache_creation_input_token_cost") or input_rate)
        + tokens.output * output_rate
    )


def _rates_for(input_tokens: int, entry: dict[str, Data]) -> dict[str, Data]:
    """Longer prompts can cost more for each token, which the table writes in two ways."""
    rates = dict(entry)
    for tier in entry.get("tiered_pricing", ()):
        if input_tokens > tier.get("range", (0,))[0]:
            rates |= tier
    steps = sorted((int(found[2]) * 1000, found[1]) for found in map(_LONG_PROMPT_RATE.fullmatch, entry) if found)
    for threshold, suffix in steps:
        if input_tokens > threshold:
            rates |= {name.removesuffix(suffix): rate for name, rate in entry.items() if name.endswith(suffix)}
    return rates


def _is_off_peak(pricing: dict[str, Data], at: datetime) -> bool:
    from zoneinfo import ZoneInfo

    zone = ZoneInfo(pricing["weekday_timezone"]) if "weekday_timezone" in pricing else UTC
    weekday, clock = at.astimezone(zone).isoweekday(), f"{at.astimezone(UTC):%H:%M}"
    for window in pricing.get("windows") or [pricing]:
        hours = window.get("hours_utc", [])
        spans = [hours] if isinstance(hours, str) else hours
        if weekday in window.get("weekdays", [weekday]) and any(_holds(span, clock) for span in spans):
            return True
    return False


def _holds(span: str, clock: str) -> bool:
    """A span such as 22:00-06:00 goes past midnight, and 00:00-00:00 is the whole day."""
    start, _, end = span.partition("-")
    return start <= clock < end if start < end else not end <= clock < start
