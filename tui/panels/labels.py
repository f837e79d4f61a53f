"""How a node is named and summed up, the same in every panel."""

import time

from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.format_1 import wait_reason
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.speakers import window_fill
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.panels.feed import Feed
from flowdeck.tui.shared.failures import failure_text
from flowdeck.tui.shared.kind_labels import kind_label
from flowdeck.tui.shared.text import (
    GLIMPSE_LENGTH,
    GLYPHS,
    format_duration,
    format_tokens,
    glimpse,
    item_of,
)
from flowdeck.tui.shared.tool_labels import tool_label
from flowdeck.tui.widgets.lines import Part

REUSED = "↺"
_NEARLY_FULL = 0.75
_SPINNER = "◐◓◑◒"


def glyph(state: str) -> Part:
    return (_SPINNER[int(time.time() * 4) % 4] if state == "running" else GLYPHS[state], state)


def name_of(node: Node) -> str:
    if node.kind in ("item", "round"):
        return f"#{node.name}" if node.kind == "item" else f"round {node.name}"
    if call := node.tool_call:
        return tool_label(call["tool"], call["arguments"]).text()
    return node.name.removeprefix("~")


def path_of(node: Node) -> str:
    return " › ".join(name_of(above) for above in reversed(list(node.lineage())) if above.parent) or node.name


def step_of(node: Node) -> Node | None:
    """The step as written that a node belongs to."""
    steps = (above for above in node.lineage() if above.parent and above.plan and above.kind == above.plan.kind)
    return next((step for step in steps if step.kind != "branch"), None)


def without_braces(text: str) -> str:
    return text.replace("{{", "").replace("}}", "")


def choice_of(node: Node) -> notes.Note[notes.Decision] | None:
    """How an `if` or a `route` chose among its branches, once it has."""
    note = node.note(notes.ROUTE) or node.note(notes.CONDITION)
    return note if note and "taken" in note.values else None


def way_taken(choice: notes.Note[notes.Decision]) -> str:
    return f"→ {', '.join(choice.values['taken']) or 'no branch'}"


def about_of(node: Node) -> str:
    if node.kind == "item":
        return item_of(node.detail or {})
    if node.delegation:
        return glimpse(node.delegation["task"])
    if node.tool_call:
        return ""
    *_, root = node.lineage()
    label = kind_label(root.plan, node.kind)
    if not node.about:
        return node.kind if label.shows_kind and not node.name.startswith(node.kind) else ""
    about = label.template.format(node.about if label.verbatim else without_braces(node.about))
    return "" if about == node.name else shorten(about.removeprefix(f"{node.name} "), GLIMPSE_LENGTH)


def reason_of(node: Node) -> str:
    """Says why the node failed, and where if that was below it."""
    return failure_text(node.failure, node.address)


def wait_of(node: Node, now: float) -> str:
    """Why a running node stands still, if it is waiting to try again."""
    note, retried = node.note(notes.WAIT), node.retries[-1] if node.retries else None
    if note and note.values["until"] > now:
        reason = wait_reason(note.text, note.values)
        return f"waits {note.values['until'] - now:.0f}s for {reason}"
    if retried and retried.at + retried.wait > now:
        return f"retry {node.retries_used} in {retried.at + retried.wait - now:.0f}s"
    return ""


def activity_of(node: Node, now: float) -> str:
    """Says what the model is doing in the call under way, and for how long, while it gives no answer."""
    call = node.attempts[-1] if node.attempts else None
    if call is None or call.started is None or call.ended or not call.model_request:
        return ""
    if node.activity and node.activity.kind == "calling":
        doing = f"writing a call of {shorten(node.activity.tool, 40)} · {count(node.activity.size, 'character')}"
    elif node.streamed:
        return ""
    elif node.streamed_reasoning:
        doing = f"thinking · {count(len(node.streamed_reasoning), 'character')}"
    else:
        doing = "thinking" if node.activity else "waiting for the reply"
    return f"{doing} · {max(0, now - call.started.at):.0f}s"


def window_of(view: RunView, node: Node) -> list[Part]:
    """Says how full an agent's context window is. Empty where its size is not known."""
    fill = window_fill(view, node)
    if fill is None or not fill.window:
        return []
    share = fill.tokens / fill.window
    parts: list[Part] = [
        (f"window {share:.0%} of {format_tokens(fill.window)}", "warning" if share >= _NEARLY_FULL else "muted")
    ]
    return [*parts, (f", {count(len(fill.compactions), 'compaction')}", "muted")] if fill.compactions else parts


def is_reused(node: Node) -> bool:
    return node.reused or (node.saved.calls > 0 and not node.usage.calls)


def figures_of(feed: Feed, node: Node, *, tokens: bool) -> list[Part]:
    """Columns of a fixed width."""
    seconds = feed.seconds_of(node)
    if seconds is None:
        return []
    took: Part = (f"{format_duration(seconds):>6}", "muted")
    if node.ended and is_reused(node):
        return [(f" {REUSED} reused".rjust(12 if tokens else 0), "secondary")]
    return [(f"{format_tokens(node.usage.tokens):>6}", "faint"), took] if tokens and node.usage.tokens else [took]
