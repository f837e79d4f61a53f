"""Names spans and their attributes, by OpenTelemetry's conventions for generative AI where those have a name."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

from msgspec import UNSET

from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.messages import Attachment, Message, Part, RecordedReply, Text, ToolCall, ToolResult
from flowdeck.engine.journal.nodes import Attempt, Node, Pause
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.models import catalog

Attributes: TypeAlias = dict[str, str | int | float | bool | list[str]]

_OPERATION = "gen_ai.operation.name"
_LONGEST_TEXT = 32_000
# Where the conventions call a provider otherwise than a model's name does.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}


@dataclass(slots=True)
class Description:
    name: str = ""
    attributes: Attributes = field(default_factory=dict)
    # None unless it failed. An error may quote a reply or a command's output, so its text counts as content.
    error: str | None = None
    # It is a call to another service.
    is_client: bool = False

    def fail(self, kind: str, text: str) -> None:
        self.attributes["error.type"], self.error = kind, _cut(text)


def of_run(view: RunView, with_content: bool) -> Description:
    created, stopped = view.created, view.stopped
    assert stopped
    span = _operation("invoke_workflow", created.name)
    span.attributes |= {"gen_ai.workflow.name": created.name, "flowdeck.status": stopped.status}
    origins = {"flowdeck.rerun_of": created.options.rerun_of, "flowdeck.follows": created.options.follows}
    span.attributes |= {name: run_id for name, run_id in origins.items() if run_id}
    if stopped.status in ("failed", "limit"):
        _fail(span, stopped.failure, with_content)
    if with_content:
        _add_values(span, {"flowdeck.input": created.input, "flowdeck.output": stopped.output})
    return span


def of_node(node: Node, with_content: bool) -> Description:
    output = None if node.ended is None or node.ended.output is UNSET else node.ended.output
    content = {"flowdeck.output": output}
    if call := node.tool_call:
        span = _operation("execute_tool", call["tool"])
        span.attributes |= {"gen_ai.tool.name": call["tool"], "gen_ai.tool.type": "function"}
        ended = node.attempts[-1].ended if node.attempts else None
        content = {"gen_ai.tool.call.arguments": call["arguments"], "gen_ai.tool.call.result": ended and ended.result}
    elif agent := _agent_of(node):
        span = _operation("invoke_agent", agent)
        span.attributes["gen_ai.agent.name"] = agent
    else:
        span = Description(node.kind if node.name == node.kind else f"{node.kind} {node.name}")
    state = node.ended.state if node.ended else "unfinished"
    span.attributes |= {"flowdeck.address": node.address, "flowdeck.kind": node.kind, "flowdeck.status": state}
    if state in ("failed", "limit"):
        _fail(span, node.failure, with_content)
    if with_content:
        _add_values(span, content)
    return span


def of_pause(pause: Pause) -> Description:
    opened = pause.opened
    attributes: Attributes = {"flowdeck.address": opened.address, "flowdeck.review.id": opened.id}
    if pause.answer:
        attributes |= {"flowdeck.review.action": pause.answer.action, "flowdeck.review.by": pause.answer.by}
    return Description(f"{opened.kind} {opened.step}", attributes)


def of_model_call(node: Node, call: Attempt, with_content: bool) -> Description:
    ended, reply = call.ended, call.model_reply
    assert ended
    # The record of a call that was dropped may stand apart from its request.
    asked = next((tried for tried in reversed(node.attempts) if tried.model_request), None)
    provider, model = _provider_and_model(asked.model_request["model"] if asked and asked.model_request else "")
    span = _operation("chat", model)
    span.is_client = True
    span.attributes |= {"gen_ai.provider.name": provider, "gen_ai.request.model": model}
    span.attributes["flowdeck.address"] = node.address
    if reply:
        span.attributes["gen_ai.response.finish_reasons"] = [_finish_reason(reply)]
    if ended.reused_from:
        # Its tokens were spent, and traced, in that run.
        span.attributes["flowdeck.reused_from"] = ended.reused_from
    elif usage := ended.usage:
        span.attributes["gen_ai.usage.input_tokens"] = usage.input_tokens
        span.attributes["gen_ai.usage.output_tokens"] = usage.output_tokens
        if usage.cached_tokens:
            span.attributes["gen_ai.usage.cache_read.input_tokens"] = usage.cached_tokens
        if usage.cost is not None:
            span.attributes["flowdeck.cost_usd"] = usage.cost
    if ended.error is not None:
        span.fail(ended.fault or "model", ended.error if with_content else "")
    if with_content and asked:
        span.attributes["gen_ai.input.messages"] = as_text([_message(sent) for sent in node.messages_of(asked)])
    if with_content and reply:
        span.attributes["gen_ai.output.messages"] = as_text([_reply(reply)])
    return span


def _operation(operation: str, target: str) -> Description:
    return Description(f"{operation} {target}".strip(), {_OPERATION: operation})


def _fail(span: Description, failure: Failure | None, with_content: bool) -> None:
    span.fail(failure.code if failure else "step", failure.reason if failure and with_content else "")


def _add_values(span: Description, values: dict[str, Data]) -> None:
    span.attributes |= {name: _cut(as_text(value)) for name, value in values.items() if value is not None}


def _agent_of(node: Node) -> str:
    if node.delegation:
        return node.delegation["member"]
    if node.kind in ("agent", "team"):
        return next(iter(node.plan.speakers if node.plan else ()), "") or node.name
    return ""


def _provider_and_model(written: str) -> tuple[str, str]:
    provider, slash, model = written.partition("/")
    if not slash:
        provider, model = catalog.provider_of(written) or "unknown", written
    return _PROVIDERS.get(provider, provider), model


def _finish_reason(reply: RecordedReply) -> str:
    if reply.get("truncated"):
        return "length"
    return "tool_call" if reply["tool_calls"] else "stop"


def _reply(reply: RecordedReply) -> dict[str, Data]:
    text = [Text(reply["text"])] if reply["text"] else []
    message = Message("assistant", (*text, *(ToolCall(**call) for call in reply["tool_calls"])))
    return _message(message) | {"finish_reason": _finish_reason(reply)}


def _message(message: Message) -> dict[str, Data]:
    return {"role": message.role, "parts": [_part(part) for part in message.parts]}


def _part(part: Part) -> dict[str, Data]:
    match part:
        case ToolCall():
            arguments: Data = _cut(part.arguments)
            with suppress(ValueError, RecursionError):
                arguments = json.loads(arguments)
            return {"type": "tool_call", "id": part.id, "name": part.name, "arguments": arguments}
        case ToolResult():
            return {"type": "tool_call_response", "id": part.call_id, "response": _cut(part.text)}
        case Attachment():
            return {"type": "attachment", "name": part.name, "mime_type": part.media_type}
    return {"type": "text" if isinstance(part, Text) else "reasoning", "content": _cut(part.text)}


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"
