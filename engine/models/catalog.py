"""What LiteLLM's table says of a model: its provider, abilities and prices. Read without importing LiteLLM."""

import importlib.util
import re
from functools import cache
from pathlib import Path

import msgspec

from flowdeck.engine.base.data import Data
from flowdeck.engine.flow.agents import Prices

_TABLE = "model_prices_and_context_window_backup.json"
_LONG_PROMPT_RATE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
# The table splits some providers into families.
_FAMILY = re.compile(r"-.*models$|_converse$|^text-completion-")


class Tokens(msgspec.Struct, frozen=True):
    input: int
    output: int
    # The parts of the input that were read from, and written to, the provider's cache.
    cache_read: int = 0
    cache_written: int = 0


def provider_of(name: str) -> str | None:
    """For a name that is written without one."""
    listed = _listed(name).get("litellm_provider")
    return _FAMILY.sub("", listed) if listed else None


def entry_for(provider: str, name: str) -> dict[str, Data]:
    """Empty for a model that the table does not have."""
    return _listed(f"{provider}/{name}") or (_listed(name) if provider_of(name) == provider else {})


def cost_of(tokens: Tokens, entry: dict[str, Data], own: Prices | None) -> float | None:
    """US dollars, or None if the price is unknown."""
    if own:
        return (tokens.input * own.input + tokens.output * own.output) / 1e6
    rates = _rates_for(tokens.input, entry)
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


@cache
def _listed(name: str) -> dict[str, Data]:
    raw = _table().get(name)
    return msgspec.json.decode(raw, type=dict[str, Data]) if raw else {}


@cache
def _table() -> dict[str, msgspec.Raw]:
    """Entries stay undecoded, since a run needs only a few of several thousand."""
    package = importlib.util.find_spec("litellm")
    assert package and package.origin
    return msgspec.json.decode(Path(package.origin).with_name(_TABLE).read_bytes(), type=dict[str, msgspec.Raw])
