"""Gives each of an agent's tools a name of its own."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from flowdeck.engine.tools.base import MAX_NAME_CHARS, Tool, offered_name


def qualified_name(tool: Tool) -> str:
    """A server's tool with the server's name before it. An agent's `tools` may name it so too."""
    return f"{tool.server}_{tool.own_name}" if tool.server else tool.own_name


def named_apart(tools: list[Tool], reserved: Collection[str] = ()) -> list[Tool]:
    """Only names that clash are changed: by their server's name, and by a number if that is not enough.

    A name in another script is offered as underscores, as the first release did. If two clash, all are transliterated.
    """
    uses = Counter([*reserved, *(tool.name for tool in tools)])
    if any(uses[tool.name] > 1 and not tool.own_name.isascii() for tool in tools):
        tools = list(map(_transliterated, tools))
        uses = Counter([*reserved, *(tool.name for tool in tools)])
    taken = {*reserved, *(name for name, count in uses.items() if count == 1)}
    named = []
    for tool in tools:
        name = tool.name
        if uses[name] > 1:
            name = _free(_in_ascii(qualified_name(tool)), taken)
            taken.add(name)
        named.append(replace(tool, name=name, description=_description(tool, is_renamed=name != tool.name)))
    return named


def _transliterated(tool: Tool) -> Tool:
    return tool if tool.own_name.isascii() else replace(tool, name=_in_ascii(tool.own_name))


def _in_ascii(name: str) -> str:
    if name.isascii():
        return offered_name(name)
    from anyascii import anyascii

    return offered_name(anyascii(name) or name)


def _free(wanted: str, taken: set[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted[: MAX_NAME_CHARS - len(str(number)) - 1]}_{number}"
    return name


def _description(tool: Tool, *, is_renamed: bool) -> str:
    """Prompts use a tool's own name, so the model is told it where the offered one hides it."""
    if is_renamed or not tool.own_name.isascii():
        return f"({tool.own_name}) {tool.description}".rstrip()
    return tool.description
