"""What LiteLLM's table says of a model: its provider, abilities, prices and end. Read without importing LiteLLM."""

import importlib.util
import re
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path

import msgspec

from flowdeck.engine.base.data import Data

_TABLE = "model_prices_and_context_window_backup.json"
_COMPATIBLE_PROVIDERS = "llms/openai_like/providers.json"
# The table splits some providers into families.
_FAMILY = re.compile(r"-.*models$|_converse$|^text-completion-")


@dataclass(frozen=True)
class ModelInfo:
    """What people want to know of a model. None stands for unknown."""

    # As a flow writes it: PROVIDER/MODEL.
    model: str
    context_window: int | None
    # US dollars for a million tokens.
    input_price: float | None
    output_price: float | None
    calls_tools: bool
    closes_on: date | None
    successor: str | None

    @property
    def is_closed(self) -> bool:
        return self.closes_on is not None and self.closes_on <= date.today()


def provider_of(name: str) -> str | None:
    """For a name that is written without one."""
    listed = _listed(name).get("litellm_provider")
    return _FAMILY.sub("", listed) if listed else None


def entry_for(provider: str, name: str) -> dict[str, Data]:
    """Empty for a model that the table does not have."""
    return _listed(f"{provider}/{name}") or (_listed(name) if provider_of(name) == provider else {})


def model_info(provider: str, name: str) -> ModelInfo | None:
    if not (entry := entry_for(provider, name)):
        return None
    successor, closes_on = entry.get("successor_model"), entry.get("deprecation_date")
    # The table also writes 0 for models whose price it does not know.
    is_priced = bool(entry.get("output_cost_per_token"))
    return ModelInfo(
        model=f"{provider}/{name}",
        context_window=entry.get("max_input_tokens"),
        input_price=round(entry.get("input_cost_per_token", 0) * 1e6, 6) if is_priced else None,
        output_price=round(entry["output_cost_per_token"] * 1e6, 6) if is_priced else None,
        calls_tools=bool(entry.get("supports_function_calling")),
        closes_on=date.fromisoformat(closes_on) if closes_on else None,
        successor=_full_name(successor, provider) if successor else None,
    )


def models_of(provider: str) -> list[ModelInfo]:
    """Lists a provider's chat models, closed ones too."""
    names = (listed.removeprefix(f"{provider}/") for listed in _table() if provider_of(listed) == provider)
    chatting = (name for name in names if entry_for(provider, name).get("mode") in ("chat", "responses"))
    return [info for name in dict.fromkeys(chatting) if (info := model_info(provider, name))]


def compatible_providers() -> dict[str, dict[str, Data]]:
    return msgspec.json.decode(_litellms_file(_COMPATIBLE_PROVIDERS), type=dict[str, dict[str, Data]])


def _full_name(listed: str, fallback_provider: str) -> str:
    provider = provider_of(listed) or fallback_provider
    return f"{provider}/{listed.removeprefix(f'{provider}/')}"


@cache
def _listed(name: str) -> dict[str, Data]:
    raw = _table().get(name)
    return msgspec.json.decode(raw, type=dict[str, Data]) if raw else {}


@cache
def _table() -> dict[str, msgspec.Raw]:
    """Entries stay undecoded, since a run needs only a few of several thousand."""
    return msgspec.json.decode(_litellms_file(_TABLE), type=dict[str, msgspec.Raw])


def _litellms_file(name: str) -> bytes:
    package = importlib.util.find_spec("litellm")
    assert package and package.origin
    return (Path(package.origin).parent / name).read_bytes()
