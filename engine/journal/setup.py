"""What a run was started with, cut short for a list. Values that differ still differ once they are cut."""

from flowdeck.engine.base.data import Data, as_text, digest, shorten
from flowdeck.engine.journal.events import EVERY_AGENT, Definition, Options

_LONGEST, _MOST, _DIGITS = 120, 10, 4


def agent_models(options: Options) -> dict[str, str]:
    """Gives the models that a fork chose for single agents and teams."""
    return {name: model for name, model in options.models.items() if name != EVERY_AGENT}


def brief_values(values: dict[str, Data]) -> dict[str, str]:
    entries = list(values.items())
    brief = {_brief(name): _brief(as_text(value)) for name, value in entries[:_MOST]}
    if rest := entries[_MOST:]:
        brief["…"] = f"{len(rest)} more #{digest(rest)[:_DIGITS]}"
    return brief


def flow_version(definition: Definition) -> str:
    """Gives a few digits that change with the text of the flow or of a prompt file."""
    return digest([sorted(definition.files.values()), definition.prompts])[:_DIGITS] if definition.files else ""


def _brief(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{shorten(text, _LONGEST)} #{digest(text)[:_DIGITS]}"
