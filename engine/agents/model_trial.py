"""Tries what flows need of a model: a streamed reply, a tool turn and structured output."""

import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field

from flowdeck.engine.agents.structured import InvalidOutputError, conform
from flowdeck.engine.agents.written_calls import written_call
from flowdeck.engine.base.data import Data, shorten
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.journal.events import Usage
from flowdeck.engine.journal.messages import Message, Reasoning, Text, ToolResult
from flowdeck.engine.language import prompts, setup_prompts
from flowdeck.engine.models.base import ModelError, ModelRequest, Reply
from flowdeck.engine.models.endpoints import locate
from flowdeck.engine.models.gateway import Gateway

_TOOL_NAME, _LOCKER_CODE = "get_locker_code", "4821"
_TOOL: dict[str, Data] = {
    "type": "function",
    "function": {
        "name": _TOOL_NAME,
        "description": setup_prompts.TRY_TOOL_ABOUT,
        "parameters": {"type": "object", "properties": {"locker": {"type": "integer"}}, "required": ["locker"]},
    },
}
_SCHEMA: dict[str, Data] = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer"}},
    "required": ["name", "age"],
}
# Room for a model that thinks first, and an end for one that never stops.
_MOST_TOKENS = 2_000
_NO_TOOLS = "Until then, keep it to flows with no tools and no teams."
_TOOL_REMEDIES = {
    "ollama_chat": "Pull a model that has tools: https://ollama.com/search?c=tools",
    "hosted_vllm": "Start vLLM with --enable-auto-tool-choice and the model's --tool-call-parser.",
    "lm_studio": "Load a model that LM Studio marks for tool use.",
}
_OTHER_SERVERS_TOOLS = "Start llama-server with --jinja, on a model whose chat template has tools."
_FAULT_REMEDIES = {
    "key": "Set a valid key, or paste one: flowdeck, then m.",
    "gone": "`flowdeck models` lists the names that can be used here.",
    "quota": "Add credit to the provider's account.",
    "rate_limit": "Try again in a minute. A run waits and retries by itself.",
    "overloaded": "Try again in a minute. A run waits and retries by itself.",
    "unavailable": "See that the server is running and its address is right: `flowdeck models` shows both.",
}


@dataclass(frozen=True)
class Finding:
    # "stream", "tools" or "structured".
    check: str
    title: str
    # None if it was not tried, since the model gave no reply at all.
    ok: bool | None
    detail: str
    fix: str = ""
    seconds: float = 0
    usage: Usage = field(default_factory=Usage)


class _ShortfallError(Exception):
    """The model answered, but not as a flow needs."""


async def try_model(model: str, environment: Mapping[str, str]) -> AsyncIterator[Finding]:
    """Makes up to four small calls, with no retry, and yields each finding as soon as it is known."""
    trial = _Trial(model, environment)
    checks = [
        ("stream", "Streamed reply", trial.stream, "Let the server, and any proxy before it, pass a stream on."),
        ("tools", "Tool turn", trial.tools, f"{trial.tool_remedy} {_NO_TOOLS}"),
        ("structured", "Structured output", trial.structure, "For `output_json` and decisions, use a larger model."),
    ]
    try:
        for check, title, attempt, fix in checks:
            if check != "stream" and not trial.has_replied:
                yield Finding(check, title, None, "not tried")
            else:
                yield await trial.find(check, title, attempt, fix)
    finally:
        await trial.gateway.aclose()


class _Trial:
    def __init__(self, model: str, environment: Mapping[str, str]) -> None:
        self.gateway, self.has_replied = Gateway(environment), False
        self._llm = LLM(model=model, max_tokens=_MOST_TOKENS)
        self._pieces = 0
        self._usage = Usage()
        endpoint = locate(self._llm, environment)
        usual = _OTHER_SERVERS_TOOLS if endpoint.is_own_server else "Pick a model that can call tools."
        self.tool_remedy = _TOOL_REMEDIES.get(endpoint.provider, usual)

    async def find(self, check: str, title: str, attempt: Callable[[], Awaitable[str]], fix: str) -> Finding:
        began, self._usage = time.monotonic(), Usage()
        try:
            ok, detail, fix = True, await attempt(), ""
        except _ShortfallError as error:
            ok, detail = False, str(error)
        except ModelError as error:
            self._usage += error.usage or Usage()
            ok, detail = False, str(error)
            if not self.has_replied:
                fix = _FAULT_REMEDIES.get(error.fault, _FAULT_REMEDIES["gone"])
            elif error.fault != "unavailable":
                fix = _FAULT_REMEDIES.get(error.fault, fix)
        return Finding(check, title, ok, detail, fix, round(time.monotonic() - began, 2), self._usage)

    async def stream(self) -> str:
        reply = await self._ask([Message.of("user", setup_prompts.TRY_REPLY)])
        if self._pieces < 2 < len(reply.text.split()):
            return "it came in one piece, so the console will show no text until a reply is whole"
        return f"it said {shorten(reply.text, 50)!r}"

    async def tools(self) -> str:
        question = Message.of("user", setup_prompts.TRY_TOOL)
        reply = await self._ask([question], tools=[_TOOL])
        if not reply.tool_calls:
            did = "wrote the call as text" if written_call(reply.text, [_TOOL_NAME]) else "called no tool"
            raise _ShortfallError(f"it {did}: {shorten(reply.text, 60)!r}")
        for call in reply.tool_calls:
            if call.name != _TOOL_NAME:
                raise _ShortfallError(f"it called {shorten(call.name, 40)!r}, which it was not offered")
            _require_fit(call.arguments, _TOOL["function"]["parameters"], "the call's arguments")
        thought = [Reasoning(reply.reasoning, str(self._llm.model), reply.state)]
        said = [Text(reply.text)] if reply.text else []
        turn = Message("assistant", (*(thought if reply.reasoning or reply.state else ()), *said, *reply.tool_calls))
        results = [Message("tool", (ToolResult(call.id, _LOCKER_CODE),)) for call in reply.tool_calls]
        answer = await self._ask([question, turn, *results], tools=[_TOOL])
        if _LOCKER_CODE not in answer.text:
            raise _ShortfallError(f"it called the tool, but did not use the result: {shorten(answer.text, 60)!r}")
        return "it called the tool and used the result"

    async def structure(self) -> str:
        prompt = setup_prompts.TRY_STRUCTURE + prompts.ANSWER_AS_JSON.format(schema=json.dumps(_SCHEMA))
        reply = await self._ask([Message.of("user", prompt)], schema=_SCHEMA)
        _require_fit(reply.text, _SCHEMA, "the reply")
        return "the reply fits the schema"

    async def _ask(
        self, messages: list[Message], tools: list[dict[str, Data]] | None = None, schema: dict[str, Data] | None = None
    ) -> Reply:
        def count_piece(_text: str, _reasoning: str) -> None:
            self._pieces += 1

        reply = await self.gateway.complete(ModelRequest(self._llm, messages, tools or [], schema), count_piece)
        self.has_replied = True
        self._usage += reply.usage
        return reply


def _require_fit(text: str, schema: Data, what: str) -> None:
    try:
        conform(text, schema)
    except InvalidOutputError as misfit:
        raise _ShortfallError(f"{what} did not fit the schema: {misfit}") from None
