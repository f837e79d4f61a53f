"""Agno's Agent and Team."""

import re
from enum import StrEnum
from typing import Any

from flowdeck.engine.agno.arguments import refuse_rest
from flowdeck.engine.agno.functions import STATE
from flowdeck.engine.agno.models import read_model
from flowdeck.engine.agno.running import AgnoRunnable
from flowdeck.engine.api.peers import UnsupportedArgumentError, refuse, take
from flowdeck.engine.flow import agents as engine
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.language import prompts

_BRACES = re.compile(r"\{\{|\{([A-Za-z_]\w*)\}")
_TOOL_OPTIONS = (
    "external_execution", "post_hook", "pre_hook", "requires_user_input", "stop_after_tool_call", "tool_hooks",
)  # fmt: skip


class TeamMode(StrEnum):
    coordinate = "coordinate"
    route = "route"
    broadcast = "broadcast"
    tasks = "tasks"


class _Member(AgnoRunnable):
    def as_flow(self) -> AgentFlow:
        from flowdeck.engine.agno.workflow import Workflow

        return Workflow(name=self.name, steps=[self])


class Agent(_Member, engine.Agent):
    _state: dict[str, Any] = {}
    _output_schema: Any = None

    def __init__(self, **given: Any) -> None:
        schema = given.pop("output_schema", None)
        fields = _shared_fields(given) | _speaker_fields(given) | take(given, ("history", "max_iter"))
        fields |= take(given, ("role",))
        refuse_rest("Agent", given)
        super().__init__(**fields)
        self._output_schema = schema


class Team(_Member, engine.Team):
    _state: dict[str, Any] = {}
    _output_schema: Any = None

    def __init__(self, members: list[Any], **given: Any) -> None:
        schema = given.pop("output_schema", None)
        if any(getattr(member, "_output_schema", None) for member in members):
            raise UnsupportedArgumentError("A member's output_schema is not supported. Give it to the Team.")
        fields = _shared_fields(given)
        fields["leader"] = engine.Agent(**_speaker_fields(given))
        fields |= take(given, ("determine_input_for_members", "share_member_interactions", "respond_directly"))
        fields |= take(given, ("mode", "max_delegations", "max_workers"))
        if given.pop("delegate_to_all_members", False):
            fields.setdefault("mode", "broadcast")
        if role := given.pop("role", None):
            fields.setdefault("description", role)
        refuse_rest("Team", given)
        super().__init__(members=members, **fields)
        self._output_schema = schema


def _shared_fields(given: dict[str, Any]) -> dict[str, Any]:
    fields = take(given, ("id", "name"))
    if given.get("description"):
        fields["description"] = _template(given["description"])
    if "name" in fields:
        # Agno's leaders know a member by this form of its name.
        fields.setdefault("id", "-".join(fields["name"].lower().replace("_", " ").split()))
    model, extras = read_model(given.pop("model", None)), take(given, ("retries", "fallback_models"))
    if "fallback_models" in extras:
        extras["fallbacks"] = [read_model(fallback) for fallback in extras.pop("fallback_models")]
    if extras:
        settings = engine.LLM.model_validate(model or {}).model_dump(exclude_unset=True)
        model = settings | extras
    return fields | {"llm": model}


def _speaker_fields(given: dict[str, Any]) -> dict[str, Any]:
    """The instructions and the tools of an agent, or of a team's leader."""
    lines = []
    for name in ("system_message", "description", "instructions", "additional_context", "expected_output"):
        value = given.pop(name, None) or []
        if callable(value):
            raise UnsupportedArgumentError(f"{name}= is not supported as a function. Call it, and pass its text.")
        for text in [value] if isinstance(value, str) else value:
            lines.append(_template(prompts.EXPECTED_OUTPUT.format(text=text) if name == "expected_output" else text))
    if given.pop("markdown", False):
        lines.append(prompts.USE_MARKDOWN)
    if given.pop("add_datetime_to_context", False):
        lines.append(prompts.CURRENT_TIME.format(time="{{now}}"))
    return {"instructions": lines, "tools": [use for tool in given.pop("tools", None) or () for use in _uses(tool)]}


def _template(text: str) -> str:
    """Agno fills `{name}` if the session state has that key, and leaves all other braces as they are."""
    return _BRACES.sub(_placeholder, text)


def _placeholder(match: re.Match[str]) -> str:
    if match[1] is None:
        return "{{'{{'}}"
    return "{{" + f"({STATE} | default([]))['{match[1]}'] | default('{match[0]}')" + "}}"


def _uses(tool: Any) -> list[Any]:
    """Takes apart a Toolkit, or a function that Agno's `@tool` has wrapped. Anything else is the engine's to read."""
    if isinstance(getattr(tool, "functions", None), dict) and tool.functions:
        return [use for function in tool.functions.values() for use in _uses(function)]
    if not hasattr(tool, "entrypoint"):
        return [tool]
    refuse("tool", {name: getattr(tool, name, None) for name in _TOOL_OPTIONS}, {})
    return [engine.ToolUse(name=tool.name, function=tool.entrypoint, confirm=tool.requires_confirmation or None)]
