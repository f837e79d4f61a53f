"""The inspector's Prompt and Calls tabs: exactly what a node sent, and each call that it made."""

from collections.abc import Iterator

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.messages import ToolCall
from flowdeck.engine.journal.nodes import Attempt, Node
from flowdeck.tui.panels.feed import Feed
from flowdeck.tui.panels.labels import REUSED, reason_of
from flowdeck.tui.shared.text import GLYPHS, format_cached, format_cost, format_duration, format_tokens, glimpse
from flowdeck.tui.widgets.document import Block, heading, value_block

_REQUESTS = {"shell": "Command", "tool": "Tool call", "read": "File read", "write": "File written"}


def prompt_blocks(feed: Feed, node: Node) -> Iterator[Block]:
    started = [tried for tried in node.attempts if tried.started]
    if calls := [tried for tried in started if tried.started and tried.started.kind == "model"]:
        yield from _conversation(node, calls)
    elif requests := [tried.started for tried in started if tried.started and tried.started.request is not None]:
        yield from (heading(_REQUESTS.get(requests[0].kind, "Request")), _exact(requests[0].request))
    elif node.parent is None and feed.view.created.input is not None:
        yield from (heading("Input"), _exact(feed.view.created.input))
    elif node.detail:
        yield _exact(node.detail)
    else:
        yield Block("It has sent nothing yet." if node.state == "pending" else "It sent no prompt.", tone="muted")


def call_blocks(feed: Feed, node: Node) -> Iterator[Block]:
    """Model calls, tool calls and delegations, in the order that they happened."""
    calls = [(_time_of(tried), _attempt(tried)) for tried in node.attempts]
    handed_on = (child for child in node.children if child.kind in ("tool", "delegation"))
    calls += [(child.started_at or 0, _handed_on(feed, child)) for child in handed_on]
    calls += [(each.at, iter([Block(f"↻ Retried after: {each.error}", tone="warning")])) for each in node.retries]
    for _, blocks in sorted(calls, key=lambda call: call[0]):
        yield from blocks
    if not calls:
        yield Block("It has made no call of its own.", tone="muted")


def _time_of(tried: Attempt) -> float:
    """A reply counts from its end, since an outside agent runs a tool while its next reply is already open."""
    record = tried.ended if tried.model_reply else tried.started or tried.ended
    return record.at if record else 0


def _exact(value: Data) -> Block:
    return Block(value) if isinstance(value, str) else value_block(value)


def _conversation(node: Node, calls: list[Attempt]) -> Iterator[Block]:
    for message in node.messages_of(calls[-1]):
        yield heading(message.role.capitalize() if message.role != "tool" else "Tool result")
        yield from _message(message.text, message.parts_of(ToolCall))
    ended, reply = calls[-1].ended, calls[-1].model_reply
    if ended and reply:
        yield heading("Reply", "done" if ended.error is None else "error")
        yield from _message(reply["text"], [ToolCall(**call) for call in reply["tool_calls"]])
    elif node.streamed:
        yield from (heading("Reply, so far", "muted"), Block(node.streamed))
    if ended and ended.error:
        yield Block(ended.error, tone="error")
    assert calls[0].model_request
    if tools := calls[0].model_request.get("tools"):
        yield Block(f"Tools offered: {', '.join(tool['function']['name'] for tool in tools)}", tone="muted")


def _message(text: str, tool_calls: list[ToolCall]) -> Iterator[Block]:
    if text or not tool_calls:
        yield Block(text)
    for call in tool_calls:
        yield from (heading(f"→ {call.name}", "accent"), Block(call.arguments, "json"))


def _attempt(tried: Attempt) -> Iterator[Block]:
    started, ended = tried.started, tried.ended
    is_model = started is not None and started.kind == "model"
    facts = [f"{tried.name} · {tried.model_request['model']}" if tried.model_request else tried.name]
    if ended and ended.reused_from:
        facts.append(f"{REUSED} reused")
    elif started and ended:
        facts.append(format_duration(ended.at - started.at))
    if ended and (usage := ended.usage) and usage.tokens:
        facts += [f"{format_tokens(usage.input_tokens)} in, {format_tokens(usage.output_tokens)} out"]
        facts += filter(None, (format_cost(usage.cost), format_cached(usage)))
    if is_model and ended and isinstance(ended.result, dict) and ended.result.get("route") == "litellm":
        facts.append("through LiteLLM")
    state = "pending"
    if ended:
        state = "done" if ended.error is None else "failed"
    yield heading(f"{GLYPHS[state]} {' · '.join(facts)}", state)
    if started and not is_model and started.request is not None:
        yield _exact(started.request)._replace(tight=True)
    if ended is None:
        yield Block("No result yet.", tone="muted")
    elif ended.error is not None:
        yield Block(ended.error, tone="error")
    elif reply := tried.model_reply:
        asked = [f"→ {call['name']} {glimpse(call['arguments'])}" for call in reply["tool_calls"]]
        yield Block("\n".join(filter(None, [glimpse(reply["text"]), *asked])), tone="muted")
    else:
        yield _exact(ended.result)
    if ended and ended.stderr:
        yield from (heading("Standard error", "warning"), Block(ended.stderr))


def _handed_on(feed: Feed, node: Node) -> Iterator[Block]:
    state, detail = feed.view.state_of(node), node.detail or {}
    took = format_duration(feed.seconds_of(node) or 0)
    title = f"{GLYPHS[state]} {node.kind} {node.name}"
    yield heading(f"{title} · {took}" if node.ended else title, state)
    yield _exact(detail.get("arguments", detail.get("task")))._replace(tight=True)
    if node.error:
        yield Block(reason_of(node), tone="error")
    elif node.ended and node.kind == "delegation" and state == "done":
        yield from (heading("Answer", "muted"), _exact(node.ended.output))
    elif node.attempts and (ended := node.attempts[-1].ended):
        yield from (heading("Result", "muted"), _exact(ended.result))
    else:
        yield Block(f"No result: {state}." if node.ended else "No result yet.", tone="muted")
