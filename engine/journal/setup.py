"""What a run was started with, cut short for a list. Values that differ still differ once they are cut."""

from msgspec.structs import replace

from flowdeck.engine.base.data import Data, as_text, digest
from flowdeck.engine.journal.events import EVERY_AGENT, Options, RunCreated

_HEAD, _TAIL, _MOST, _DIGITS = 80, 40, 10, 4


def agent_models(options: Options) -> dict[str, str]:
    """Gives the models that a fork chose for single agents and teams."""
    return {name: model for name, model in options.models.items() if name != EVERY_AGENT}


def brief_values(values: dict[str, Data]) -> dict[str, str]:
    entries = list(values.items())
    brief = {_brief(name): _brief(as_text(value)) for name, value in entries[:_MOST]}
    if rest := entries[_MOST:]:
        brief["…"] = f"{len(rest)} more #{digest(rest)[:_DIGITS]}"
    return brief


def with_brief_setup(created: RunCreated) -> RunCreated:
    """Takes the event with its keys hidden already, since a key that was cut in two could no longer be found."""
    files, prompts = created.definition.files, created.definition.prompts
    version = digest([sorted(files.values()), prompts])[:_DIGITS] if files else ""
    return replace(created, brief_variables=brief_values(created.given_variables), flow_version=version)


def _brief(text: str) -> str:
    """Keeps both ends, since two versions of a prompt often differ in what was added last."""
    if len(text) <= _HEAD + _TAIL:
        return text
    return f"{text[:_HEAD]}…{text[-_TAIL:]} #{digest(text)[:_DIGITS]}"
