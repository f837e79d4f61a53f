"""Plain lines on stderr, one for each thing that happens in a run."""

from flowdeck.engine.base.data import shorten
from flowdeck.engine.journal import events as ev, notes
from flowdeck.engine.journal.format_1 import count_check_warnings
from flowdeck.engine.journal.mailbox import OPENING_ID
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.cli.streams import say
from flowdeck.tui.shared.kind_labels import kind_label
from flowdeck.tui.shared.node_wording import LONGEST_REASON, answer_text, facts_of, label_of, own_error
from flowdeck.tui.shared.text import GLYPHS

_DECISIONS = ("condition", "route", "until", "next", "manager", "stop")
# A longer loop gets a running count in place of lines for each item.
_MOST_ITEMS_LISTED = 50
_HELD_BEFORE = {"step": "this step", "model call": "its next model call", "tool call": "this tool call"}
_COUNT_EVERY_SECONDS = 2


def announce(run_id: str, created: ev.RunCreated) -> None:
    options = created.options
    models = "rehearsal: nothing is called or run" if options.script is not None else ", ".join(created.models)
    origins = (options.follows and f"follows {options.follows}", options.rerun_of and f"rerun of {options.rerun_of}")
    parts = (created.name, f"run {run_id}", *origins, models)
    say(" · ".join(filter(None, parts)))
    labelled = count_check_warnings(created)
    for number, warning in enumerate(created.warnings):
        say(warning if number < labelled else f"warning: {warning}")


class Progress:
    """A listener to a run's events."""

    def __init__(self) -> None:
        # The view that the latest event came with.
        self.view: RunView | None = None
        # For each long loop, by address: when its count was last shown.
        self._counted_at: dict[str, float] = {}

    def __call__(self, view: RunView, event: ev.Event) -> None:
        self.view = view
        if line := self._line_for(view, event):
            say(line)

    def _line_for(self, view: RunView, event: ev.Event) -> str | None:
        match event:
            case ev.NodeStarted():
                node = view.nodes[event.address]
                if kind_label(view.root.plan, node.kind).announced == "start_and_end" and not self._is_counted(node):
                    return _line("running", node.address, label_of(node))
            case ev.NodeEnded():
                return self._ended(view, event)
            case ev.Noted(topic="wait"):
                return f"… {event.address}  {event.text}"
            case ev.Noted(topic=topic) if topic in _DECISIONS and not self._is_counted(view.nodes[event.address]):
                return event.text and f"→ {event.address}  {shorten(event.text, LONGEST_REASON)}"
            case ev.EffectEnded(kind="model", error=str(error)):
                return f"… {event.address}  a call failed: {shorten(error, LONGEST_REASON)}"
            case ev.EffectEnded(kind="shell", error=None) if event.stderr:
                is_listed = not self._is_counted(view.nodes[event.address])
                return f"… {event.address}  stderr: {shorten(event.stderr, LONGEST_REASON)}" if is_listed else None
            case ev.EffectEnded(kind="write", error=None):
                return f"→ {event.address}  wrote {event.result}"
            case ev.Retried() if event.address:
                delay = f" in {event.wait:g} s" if event.wait else ""
                return f"… {event.address}  trying again{delay}, after: {shorten(event.error, LONGEST_REASON)}"
            case ev.Warned() if not view.warnings.is_repeat(event):
                return f"warning: {event.text}"
            case ev.PauseOpened():
                return _line("waiting", event.address, f"waits for a person ({event.kind} {event.id})")
            case ev.Answered():
                return f"→ {view.pauses[event.id].opened.address}  {answer_text(event)}"
        return _about_a_conversation(event)

    def _ended(self, view: RunView, event: ev.NodeEnded) -> str | None:
        node = view.nodes[event.address]
        is_silent = kind_label(view.root.plan, node.kind).announced == "never"
        if event.state == "done" and (is_silent or self._is_counted(node)):
            return self._count(node.parent, event.at) if node.kind == "item" and node.parent else None
        if event.state == "done":
            return None if node.kind == "item" else _line("done", node.address, " · ".join(facts_of(node)))
        if event.state == "skipped" and self._is_counted(node):
            return None
        if (reason := own_error(node)) is None:
            return None
        return _line(event.state, node.address, f"{event.state}: {reason}" if reason else event.state)

    def _count(self, loop: Node, now: float) -> str | None:
        if now - self._counted_at.setdefault(loop.address, now) < _COUNT_EVERY_SECONDS:
            return None
        self._counted_at[loop.address] = now
        ended = sum(item.ended is not None for item in loop.children)
        return _line("running", loop.address, f"{ended:,} of {_size(loop):,} items")

    def _is_counted(self, node: Node) -> bool:
        return any(_size(above) > _MOST_ITEMS_LISTED for above in node.lineage() if above is not node)


def _about_a_conversation(event: ev.Event) -> str | None:
    match event:
        case ev.Held():
            return _line("paused", event.address, f"paused before {_HELD_BEFORE[event.before]}")
        case ev.MessageDelivered() if event.id != OPENING_ID:
            return f"→ {event.address}  read a message from {event.by}: {shorten(event.text, LONGEST_REASON)}"
        case ev.Compacted():
            return f"→ {event.address}  compacted from about {event.tokens_before:,} tokens to {event.tokens_after:,}"
    return None


def _size(node: Node) -> int:
    note = node.note(notes.SIZE)
    return int(note.values.get("total", 0)) if note else 0


def _line(state: str, address: str, text: str) -> str:
    return f"{GLYPHS[state]} {address}  {text}".rstrip()
