"""Fits a request to the model that it goes to: its reasoning, its call ids, its tools and its schema."""

from msgspec.structs import replace

from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.journal.messages import Message, Part, Reasoning, ToolCall, ToolResult
from flowdeck.engine.models.base import ModelError
from flowdeck.engine.models.endpoints import Endpoint
from flowdeck.engine.models.schemas import Schema, closed_for_claude, fit_parameters, fit_schema

# LiteLLM puts Gemini's signature after this in a call's id, and stored runs hold such ids.
SIGNATURE_MARK = "__thought__"
_LONGEST_CALL_ID = 40
_MOST_TOOLS = 128


def seal_state(state: Data, llm: LLM, route: str, *, starts_afresh: bool) -> Data:
    """Labels what a provider wants back with where it came from. `starts_afresh`: earlier turns' was not sent."""
    if state is None and not starts_afresh:
        return None
    return {"origin": _origin(llm, route), "afresh": starts_afresh, "data": state}


def _origin(llm: LLM, route: str) -> str:
    return digest([llm.base_url, llm.api_key_env, route])


def fit_messages(
    messages: list[Message], llm: LLM, endpoint: Endpoint, route: str, *, reasoning: bool
) -> list[Message]:
    """Keeps only the reasoning that this model made, since it last had to start afresh."""
    origin, fitted = _origin(llm, route), []
    for message in reversed(messages):
        parts: list[Part] = []
        for part in message.parts:
            if not isinstance(part, Reasoning):
                parts.append(_fit_part(part, endpoint))
            elif reasoning and part.model == llm.model and part.state is None:
                parts.append(part)
            elif reasoning and part.model == llm.model and part.state["origin"] == origin:
                parts.append(replace(part, state=part.state["data"]))
                reasoning = not part.state["afresh"]
        fitted.append(Message(message.role, tuple(parts)))
    return fitted[::-1]


def _fit_part(part: Part, endpoint: Endpoint) -> Part:
    if isinstance(part, ToolCall):
        return ToolCall(_call_id(part.id, endpoint), name_for(part.name, endpoint), part.arguments)
    if isinstance(part, ToolResult):
        return replace(part, call_id=_call_id(part.call_id, endpoint))
    return part


def _call_id(given: str, endpoint: Endpoint) -> str:
    if endpoint.provider in ("gemini", "vertex_ai"):
        return given
    plain = given.partition(SIGNATURE_MARK)[0]
    is_too_long = (
        len(plain) > _LONGEST_CALL_ID and endpoint.provider in ("openai", "azure") and not endpoint.is_own_server
    )
    return f"call_{digest(plain)}" if is_too_long else plain


def name_for(tool: str, endpoint: Endpoint) -> str:
    """Gemini takes only names that start with a letter or an underscore."""
    return f"_{tool[:63]}" if endpoint.is_gemini and not tool[:1].isalpha() and tool[:1] != "_" else tool


def fit_tools(tools: list[dict[str, Data]], endpoint: Endpoint, route: str) -> list[dict[str, Data]]:
    has_a_limit = route == "chat" and endpoint.provider in ("openai", "azure", "groq") and not endpoint.is_own_server
    if has_a_limit and len(tools) > _MOST_TOOLS:
        remedy = "List only the tools that the agent needs under `tools`"
        raise ModelError("request", f"the agent has {len(tools)} tools, and this model takes {_MOST_TOOLS}. {remedy}")
    fitted = []
    for tool in (each["function"] for each in tools):
        parameters = fit_parameters(tool.get("parameters", {}), for_gemini=endpoint.is_gemini)
        fitted.append(tool | {"name": name_for(tool["name"], endpoint), "parameters": parameters})
    return fitted


def fit_output(schema: Schema | None, endpoint: Endpoint) -> Schema | None:
    """Gives the schema for the provider to enforce, if it can. It takes only one for an object."""
    if not schema or schema.get("type") != "object":
        return None
    entry = endpoint.entry
    if endpoint.is_claude or endpoint.provider == "anthropic":
        return closed_for_claude(schema) if not entry or entry.get("supports_response_schema") else None
    is_unlisted = not entry and endpoint.provider in ("openai", "azure")
    if endpoint.is_own_server or is_unlisted or entry.get("supports_response_schema"):
        return fit_schema(schema, for_gemini=endpoint.is_gemini)
    return None
