"""Words why an effect runs again, with what has changed in its request."""

import re
from collections.abc import Iterable
from itertools import takewhile

from flowdeck.engine.base.data import Data, as_text, block_text, shorten
from flowdeck.engine.base.diffs import unified_diff
from flowdeck.engine.base.keys import Secrets
from flowdeck.engine.execution.effects import Effect
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.reuse_decision import Decision
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.messages import Attachment, Message
from flowdeck.engine.journal.nodes import Attempt, Node
from flowdeck.engine.journal.view import RunView

# What the earlier run did in an effect's place.
Before = tuple[Node, Attempt] | None

_WORDS = re.compile(r"\s+|\w+|.")
_LONGEST_QUOTE, _LONGEST_DIFF = 40, 4_000


def about(frame: Frame, effect: Effect, keys: Secrets) -> str:
    """Names the effect's model, command, call or file."""
    request = keys.hide(effect.request) if effect.kind != "model" else effect.request
    if effect.kind == "model":
        return str(request["model"])
    if effect.kind == "tool":
        return shorten(f"{request['tool']} {as_text(request['arguments'])}", 200)
    if effect.files and effect.files.writes:
        return frame.run.files.name_of(effect.files.writes)
    return as_text(request).removeprefix(f"{frame.run.folder}/")


def other_model(effect: Effect, before: Before) -> str:
    """Gives the model that the earlier call went to, if this one goes to another."""
    calls = (tried for tried in before[0].attempts if tried.name == effect.name) if before else ()
    # A later try may have gone to a fallback.
    was = next((tried.model_request["model"] for tried in calls if tried.model_request), "")
    return was if was and was != effect.request["model"] else ""


def why_again(frame: Frame, effect: Effect, decision: Decision, before: Before, keys: Secrets) -> tuple[str, str]:
    """Gives the reason, and a diff if there is one."""
    match decision.reason:
        case "request" if before:
            return _what_differs(effect, before, keys)
        case "new":
            return why_new(frame), ""
        case "forced" if effect.name == "check":
            return "a check always runs afresh", ""
        case "forced":
            return ("`--from` has it run afresh" if frame.scope.fresh else "it has `cache: false`"), ""
        case "never_reused" if effect.kind == "write":
            return "a rehearsal writes its files afresh", ""
        case "source":
            return ("its tools have changed" if effect.kind == "model" else "its code has changed"), ""
    return decision.why, ""


def why_new(frame: Frame) -> str:
    views = frame.run.earlier.views if frame.run.earlier else []
    if not any(frame.plan.key in view.plans for view in views):
        return "it is a new step"
    nodes = (view.nodes.get(frame.address) for view in views)
    if any(above.kind == "item" and _is_new(above, views) for above in frame.node.lineage()):
        return "it is a new item"
    was_started = any(node and node.started_at for node in nodes)
    return "the earlier run did not finish it" if was_started else "the earlier run did not get here"


def _is_new(item: Node, views: list[RunView]) -> bool:
    """Says whether it lies past the end of the earlier run's list."""
    loops = (view.nodes.get(item.address.rpartition("/")[0]) for view in views)
    sizes = [size.values.get("total", 0) for loop in loops if loop and (size := loop.note(notes.SIZE))]
    return bool(sizes) and int(item.name) > max(sizes)


def _what_differs(effect: Effect, before: tuple[Node, Attempt], keys: Secrets) -> tuple[str, str]:
    node, tried = before
    if effect.kind == "function":
        return "its input, or the output before it, has changed", ""
    if effect.kind == "write":
        return "its content or its name has changed", ""
    if effect.kind != "model":
        was = _request_text(tried.started.request if tried.started else None)
        noun = "command" if effect.kind == "shell" else "call"
        return _changed(noun, was, _request_text(effect.request), keys) or ("its standard input has changed", "")
    assert effect.call
    found = _changed("prompt", _prompt_text(node.messages_of(tried)), _prompt_text(effect.call.messages), keys)
    if model := other_model(effect, before):
        return f"it goes to {effect.request['model']} in place of {model}", found[1] if found else ""
    return found or ("its model's settings, or the shape asked of its answer, have changed", "")


def _changed(noun: str, old: str, new: str, keys: Secrets) -> tuple[str, str] | None:
    # Hidden first, since a quote could start inside a key.
    old, new = keys.hide(old), keys.hide(new)
    if old == new:
        return None
    diff = unified_diff(noun, *(f"{text}\n".encode(errors="replace") for text in (old, new)))
    if len(diff) > _LONGEST_DIFF:
        diff = diff[:_LONGEST_DIFF] + "…\n"
    return f"its {noun} has changed: {_in_brief(old, new)}", diff


def _in_brief(old: str, new: str) -> str:
    """Quotes what lies between the start and the end that the texts share."""
    before, after = _WORDS.findall(old), _WORDS.findall(new)
    start = _shared_start(before, after)
    end = _shared_start(before[start:][::-1], after[start:][::-1])
    gone, come = (shorten("".join(words[start : len(words) - end]), _LONGEST_QUOTE) for words in (before, after))
    if gone and come:
        return f'"{gone}" is now "{come}"'
    return f'"{come}" is added' if come else f'"{gone}" is taken out' if gone else "only in its spacing"


def _shared_start(old: list[str], new: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))))


def _request_text(request: Data) -> str:
    return "" if request is None else block_text(request)


def _prompt_text(messages: Iterable[Message]) -> str:
    lines = []
    for message in messages:
        lines += [f"[{message.role}]", message.text]
        lines += [f"[attached: {file.name}, {file.digest}]" for file in message.parts_of(Attachment)]
    return "\n".join(lines)
