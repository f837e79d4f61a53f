"""Fills the placeholders in a model's settings."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import pydantic

from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.schemas import validation_problem
from flowdeck.engine.flow.agents import FILLED, LLM, Prices
from flowdeck.engine.flow.flow import AgentFlow, Include
from flowdeck.engine.flow.plan import walk
from flowdeck.engine.flow.steps import Set
from flowdeck.engine.language.placeholders import PlaceholderError, parse_template

# Options in which braces are meant for the server.
_SENT_AS_WRITTEN = ("template", "grammar", "stop", "regex", "schema", "format")


def placeholders_in(llm: LLM) -> Iterator[tuple[LLM, str, str]]:
    """Lists each text that has a placeholder, with the settings and the field that it stands in."""
    for field in llm.model_fields_set - {"place", "fallbacks"}:
        found: list[str] = []
        _map_texts(getattr(llm, field), found.append)
        yield from ((llm, field, text) for text in found)
    if isinstance(llm.fallbacks, str):
        yield llm, "fallbacks", llm.fallbacks
    else:
        for fallback in llm.fallbacks:
            yield from placeholders_in(fallback)


def fill_llm(llm: LLM, value_of: Callable[[str], Data]) -> LLM:
    """Raises UsageError if a value does not fit its setting. `llm: "{{name}}"` may stand for a whole map."""
    if not any(placeholders_in(llm)):
        return llm
    settings = {field: _map_texts(getattr(llm, field), value_of) for field in llm.model_fields_set - {"place"}}
    if isinstance(llm.fallbacks, list) and llm.fallbacks:
        settings["fallbacks"] = [fill_llm(fallback, value_of) for fallback in llm.fallbacks]
    if isinstance(settings.get("model"), dict):
        whole = settings.pop("model")
        settings = whole | settings
    if llm.model and not as_text(settings.get("model")).strip():
        raise UsageError(f"the model's name, {llm.model}, is empty. Give that variable a value or a default")
    try:
        return LLM.model_validate(settings, context=FILLED)
    except pydantic.ValidationError as error:
        raise UsageError(f"with its placeholders filled, `llm` is not valid: {validation_problem(error)}") from error


def filled_at_launch(llms: Iterable[LLM], flow: AgentFlow, values: Mapping[str, Data]) -> tuple[list[LLM], list[LLM]]:
    """Gives the models that the run's starting values settle, and those that only the run itself will."""
    settled: list[LLM] = []
    later: list[LLM] = []
    fixed: set[str] | None = None
    for llm in llms:
        names = {name for _, _, text in placeholders_in(llm) for name in parse_template(text).names()}
        if names and fixed is None:
            fixed = set(values) - _assigned_in(flow)
        if names - (fixed or set()):
            later.append(llm)
            continue
        try:
            settled.append(fill_llm(llm, lambda text: parse_template(text).value(values)))
        except (PlaceholderError, UsageError) as error:
            raise UsageError(f"The flow cannot start: {error}.") from error
    return settled, later


def _assigned_in(flow: AgentFlow) -> set[str]:
    names: set[str] = set()
    for step, _ in walk(flow):
        names.update(step.output_variables)
        if isinstance(step, Set):
            names.update(step.values)
        elif isinstance(step, Include):
            names.add("input")
    return names


def _map_texts(written: Any, change: Callable[[str], Data]) -> Any:
    if isinstance(written, Prices):
        written = dict(vars(written))
        del written["place"]
    if isinstance(written, dict):
        return {
            key: item if str(key).endswith(_SENT_AS_WRITTEN) else _map_texts(item, change)
            for key, item in written.items()
        }
    if isinstance(written, list):
        return [_map_texts(item, change) for item in written]
    return change(written) if isinstance(written, str) and "{{" in written else written
