"""Works out whom the message box can write to, and what sending would do."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.speakers import at_work, is_speaker, last_speaker, speaking_plans, step_of
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.panels.feed import Feed
from flowdeck.tui.panels.labels import path_of
from flowdeck.tui.panels.transcript_rows import choices_of, is_question


class Addressee(NamedTuple):
    mode: Literal["start", "message", "answer", "follow-up"]
    name: str
    # The run, and what `say` takes as `to`. For an answer, the id of the question.
    run_id: str = ""
    to: str = ""


def addressees(feed: Feed, selected: Node) -> list[Addressee]:
    """Lists those who can be written to now. The first is the default: the selected agent, or the nearest to it."""
    view = feed.view
    if feed.status == "cancelled" or view.cancel_asked:
        return []
    if feed.status == "completed":
        spoke = [*_around(selected), last_speaker(view)]
        spoke += {node.name.partition("~")[0]: node for node in view.root.walk() if is_speaker(node)}.values()
        done = dict.fromkeys(step_of(node) for node in spoke if node and node.state == "done")
        return [Addressee("follow-up", path_of(node), view.id, node.address) for node in done]
    working = dict.fromkeys(map(step_of, at_work(view)))
    near = [step_of(node) for node in _around(selected) if step_of(node) in working or node.state == "pending"]
    near += [node for node in working if selected in node.lineage()]
    nodes = dict.fromkeys([*near, *working])
    found = [Addressee("message", path_of(node), view.id, node.address) for node in nodes]
    if not found and any(speaking_plans(view)):
        found = [Addressee("message", "the next agent", view.id)]
    answers = [_answer(view, pause) for pause in feed.open_pauses if is_question(pause)]
    # An agent that waits for an answer reads no message until it has one.
    asks = [each for each in answers if nodes and next(iter(nodes)) in _asker(view, each.to).lineage()]
    return list(dict.fromkeys([*asks, *found[:1], *answers, *found]))


def read_answer(question: PauseOpened, typed: str) -> str:
    """Gives the choice that was typed, in any case or by its number. Raises UsageError if there is no such choice."""
    choices, typed = choices_of(question), typed.strip()
    if not choices or typed in choices:
        return typed
    named = {str(number): choice for number, choice in enumerate(choices, 1)}
    named |= {choice.casefold(): choice for choice in choices}
    if typed.casefold() not in named:
        raise UsageError(f"Type one of the choices, or its number: {numbered(choices)}")
    return named[typed.casefold()]


def numbered(choices: list[str]) -> str:
    return " · ".join(f"{number} {choice}" for number, choice in enumerate(choices, 1))


def _around(node: Node) -> Iterator[Node]:
    return filter(is_speaker, node.lineage())


def _asker(view: RunView, pause_id: str) -> Node:
    call = view.nodes[view.pauses[pause_id].opened.address]
    return call.parent or call


def _answer(view: RunView, question: PauseOpened) -> Addressee:
    return Addressee("answer", path_of(_asker(view, question.id)), view.id, question.id)
