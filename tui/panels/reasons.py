"""The inspector's Why tab: each decision with its values, each person's answer, and what was reused."""

import json
import time
from collections.abc import Iterator
from typing import Any

from msgspec import UNSET

from flowdeck.engine.api.locations import log_path
from flowdeck.engine.base.data import as_text, shorten
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.nodes import Node, Pause
from flowdeck.engine.journal.result import ReusedAction
from flowdeck.tui.panels.feed import Feed
from flowdeck.tui.panels.labels import choice_of, path_of, way_taken
from flowdeck.tui.panels.outputs import reasoning_of
from flowdeck.tui.shared.text import format_usage
from flowdeck.tui.widgets.document import Block, heading

_TOPICS = {
    "condition": "Condition",
    "when": "When",
    "route": "Route",
    "until": "Until",
    "next": "What came next",
    "manager": "The manager's verdict",
    "verify": "Checks",
    "stop": "Stop",
    "carried": "Confirmation",
}
_ANSWERS = {"approve": "Approved by {}", "reject": "Rejected by {}", "timeout": "Timed out"}


def why_blocks(feed: Feed, node: Node) -> Iterator[Block]:
    blocks = list(_about_run(feed) if node.parent is None else _decisions(node))
    for pause in node.pauses:
        blocks += _answer(pause)
    if node.saved.calls or node.reused:
        saved = f", which saved {format_usage(node.saved)}" if node.saved.calls else ""
        blocks += [heading("Reused"), Block(f"From run {feed.view.created.options.rerun_of}{saved}.")]
    if reasoning := reasoning_of(node):
        blocks += [heading("Reasoning"), Block(reasoning.strip(), tone="aside")]
    return iter(blocks or [Block("Nothing was decided here: it runs in its turn.", tone="muted")])


def _decisions(node: Node) -> Iterator[Block]:
    for note in (node.notes or {}).values():
        if note.topic not in notes.NOT_REASONS:
            yield from _note(note, _TOPICS.get(note.topic, f"Whether to ask ({note.topic})"))
    if node.kind == "repeat" and (last := node.children[-1].note(notes.UNTIL) if node.children else None):
        yield from _note(last, "In the last round")
    for branch in node.lineage():
        if branch.kind == "branch" and branch.parent and (choice := choice_of(branch.parent)):
            outcome = "was taken" if branch.name in choice.values["taken"] else "was not taken"
            yield from _note(choice, f"{path_of(branch)} {outcome}")


def _note(note: notes.Note[Any], title: str) -> Iterator[Block]:
    lines = [note.text or as_text(note.values)]
    operands = note.values.get("operands", {})
    lines += [f"  {name} = {shorten(json.dumps(value, ensure_ascii=False), 300)}" for name, value in operands.items()]
    if "taken" in note.values:
        lines.append(way_taken(note))
    yield from (heading(title), Block("\n".join(lines)))


def _answer(pause: Pause) -> list[Block]:
    answer, title = pause.answer, heading(pause.opened.message or pause.opened.kind.capitalize())
    if answer is None:
        return [title, Block("It waits for a person." if pause.is_open else "It was never answered.", tone="muted")]
    lines = [f"{_ANSWERS[answer.action].format(answer.by)} at {_clock(answer.at)}"]
    if answer.edit is not UNSET:
        lines.append("with an edit")
    if answer.carried_from:
        lines.append(f"carried over from run {answer.carried_from}")
    given = [f"  {name} = {as_text(value)}" for name, value in answer.values.items()]
    if answer.note:
        given.append(f"Note: {answer.note}")
    return [title, Block("\n".join([", ".join(lines), *given]))]


def _about_run(feed: Feed) -> Iterator[Block]:
    view = feed.view
    facts = {
        "Run": f"{view.id} (a rehearsal: no model, function, command or tool is run)" if view.rehearsal else view.id,
        "Started": _clock(view.created.at),
        "Flow": view.created.definition.path or "a Python object",
        "Folder": view.created.folder,
        "Models": ", ".join(view.created.models),
        "Spent": format_usage(view.usage),
        "Rerun of": view.created.options.rerun_of,
        "From": view.created.options.rerun_from,
        "Log": str(log_path(view.id)) if log_path(view.id).exists() else "",
    }
    yield Block("\n".join(f"{name:<9}{fact}" for name, fact in facts.items() if fact))
    if reused := list(map(ReusedAction.of, view.reused_actions())):
        yield heading("Commands and tools that were reused, not run")
        yield Block("\n".join(f"{action.address}: {action.what}" for action in reused))


def _clock(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))
