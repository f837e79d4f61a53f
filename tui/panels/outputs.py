"""The inspector's Output tab: an agent's transcript, what a node said, or why it has said nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import UNSET

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.speakers import is_speaker
from flowdeck.tui.panels.feed import Feed, busiest_under, pause_under
from flowdeck.tui.panels.labels import about_of, activity_of, path_of, reason_of, wait_of
from flowdeck.tui.panels.transcript import Transcript, spaced
from flowdeck.tui.panels.transcript_rows import folded_text, is_question, question_blocks
from flowdeck.tui.shared.exact import exact
from flowdeck.tui.shared.failures import failure_text
from flowdeck.tui.shared.text import GLYPHS
from flowdeck.tui.widgets.document import Block, heading, value_block

_MOST_WARNINGS = 50
_ENDINGS = {
    "failed": "Failed",
    "limit": "Reached a limit",
    "rejected": "Rejected",
    "cancelled": "Cancelled",
    "interrupted": "Interrupted",
}
_SILENCES = {
    "pending": "Not started yet.",
    "untaken": "Not taken: the run went another way.",
    "skipped": "Skipped.",
    "paused": "Held before it starts.",
    "running": "Working…",
    "done": "It passed the previous output on.",
    "interrupted": "It was cut off before it gave an output.",
    "cancelled": "It was cancelled before it gave an output.",
}


class AnswerHints(NamedTuple):
    """How a person answers, on the screen that shows the output."""

    question: str = "Press m to answer."
    review: str = "Press r to answer."


class Output:
    """Builds the Output tab of one run's nodes: for an agent its transcript, and for every node how it stands now."""

    def __init__(self, feed: Feed, hints: AnswerHints) -> None:
        self._feed, self._hints = feed, hints
        self.transcript = Transcript(feed.view)
        self._built_for: object = None
        self._past: list[Block] = []

    def blocks(self, node: Node, opened: frozenset[str]) -> tuple[list[Block], int]:
        """Gives the blocks, and the index of the first that is not the agent's past work."""
        feed = self._feed
        # Streamed text changes only the end.
        if (state := (node, feed.version, opened)) != self._built_for:
            has_output = not node.streamed and output_of(feed, node) is not UNSET
            past = self.transcript.blocks(node, opened, with_answer=not has_output) if is_speaker(node) else []
            self._built_for, self._past = state, spaced(past)
        thinking = self.transcript.key(node, "thinking")
        now = list(_present(feed, node, _Fold(thinking, thinking in opened), self._hints))
        if is_speaker(node) or node.parent is None:
            now += self.transcript.waiting_messages(node)
        return [*self._past[:-1], *spaced([*self._past[-1:], *now])], len(self._past)


class _Fold(NamedTuple):
    key: str
    is_open: bool


def _present(feed: Feed, node: Node, thinking: _Fold, hints: AnswerHints) -> Iterator[Block]:
    view, state = feed.view, feed.view.state_of(node)
    error = reason_of(node) if node.parent else failure_text(view.failure)
    if error:
        tone = state if state in _ENDINGS else "failed"
        yield heading(f"{GLYPHS[tone]} {_ENDINGS[tone]}", tone)
        yield Block(error)
    pause = pause_under(feed, node) if state == "waiting" else None
    if pause:
        yield from _pause_blocks(feed, node, pause, hints)
        return
    yield from _setbacks(node, state)
    busiest = busiest_under(node) if node.state == "running" and state != "done" else node
    said = list(_said(feed, busiest, thinking))
    # The transcript has a row for the agent's own call.
    if busiest is not node and not (busiest.kind == "tool" and busiest.parent is node):
        yield heading(path_of(busiest), "muted")
    yield from said
    if state == "running" and not wait_of(busiest, feed.now) and (activity := activity_of(busiest, feed.now)):
        yield Block(f"{GLYPHS['running']} {activity[0].upper()}{activity[1:]}", tone="muted")
    elif not said and not error:
        yield from _why_silent(feed, node, busiest)
    yield from _warnings(feed, node)


def _pause_blocks(feed: Feed, node: Node, pause: PauseOpened, hints: AnswerHints) -> Iterator[Block]:
    if is_question(pause):
        yield from question_blocks(pause, hints.question)
        return
    if pause.address != node.address:
        yield heading(path_of(feed.view.nodes[pause.address]), "muted")
    message = pause.message or "This waits for you."
    yield Block(f"{GLYPHS['waiting']} {message}  {hints.review}", tone="warning")
    if pause.diff:
        yield Block(exact(pause.diff), "diff")
    elif pause.content not in (None, "") and pause.kind != "error":
        yield value_block(pause.content)


def _why_silent(feed: Feed, node: Node, busiest: Node) -> Iterator[Block]:
    state = feed.view.state_of(node)
    wait = wait_of(busiest, feed.now)
    if state == "running" and wait:
        yield Block(f"{wait[0].upper()}{wait[1:]}.", tone="warning")
    elif state == "paused" and node.state == "running":
        yield Block("Paused before its next call.", tone="muted")
    elif state == "done" and node.parent is None:
        yield Block("The run gave no output.", tone="muted")
    elif state in _SILENCES:
        yield Block(_SILENCES[state], tone="muted")
        if node.state == "pending":
            about = node.about or about_of(node)
            yield Block(node.kind if about == node.kind else f"{node.kind}  {about}", tone="faint")


def _warnings(feed: Feed, node: Node) -> Iterator[Block]:
    warnings = feed.view.warnings.at(node.address) if node.parent else list(feed.view.warnings)
    for text in warnings[:_MOST_WARNINGS]:
        yield Block(f"Warning: {text}", tone="warning")
    if len(warnings) > _MOST_WARNINGS:
        yield Block(f"Press w for all {len(warnings):,} warnings.", tone="warning")


def output_of(feed: Feed, node: Node) -> Data:
    """The whole output, or as much as has arrived; UNSET if there is none."""
    stopped = feed.view.stopped
    if node.parent is None:
        return stopped.output if stopped and stopped.status == "completed" and stopped.output is not None else UNSET
    if node.streamed:
        return node.streamed
    if node.ended and node.kind != "set" and node.ended.output is not UNSET:
        return node.ended.output
    if node.ended and node.ended.variables:
        return node.ended.variables
    if node.pauses and node.pauses[-1].is_open:
        return node.pauses[-1].opened.content
    last = node.attempts[-1].ended if node.attempts else None
    return last.result if last and last.kind in ("tool", "shell") and last.result else UNSET


def reasoning_of(node: Node) -> str:
    last = node.attempts[-1].ended if node.attempts else None
    thought: str = last.result.get("reasoning", "") if last and last.kind == "model" and last.result else ""
    return node.streamed_reasoning or thought


def _said(feed: Feed, node: Node, thinking: _Fold) -> Iterator[Block]:
    output, live = output_of(feed, node), feed.view.state_of(node) == "running"
    # A transcript has the reasoning of each finished call.
    if reasoning := node.streamed_reasoning if is_speaker(node) else reasoning_of(node):
        is_going = live and output is UNSET
        yield from folded_text(*thinking, "Thinking" if is_going else "Thought", reasoning, "aside")
    if output is UNSET:
        return
    if node.streamed and live and not node.activity:
        output += "▌"
    if output == "":
        yield Block("The output is empty.", tone="muted")
    else:
        yield Block(output) if isinstance(output, str) and node.kind in ("shell", "tool") else value_block(output)
    if node.streamed and not live:
        yield Block("This was cut off, and is not the step's output.", tone="error")


def _setbacks(node: Node, state: str) -> Iterator[Block]:
    if state != "running":
        return
    # An earlier turn's failure is over, and a reply that was dropped for a message did not fail.
    ends = (tried.ended for tried in node.attempts if tried.name == node.attempts[-1].name)
    failures = [ended.error for ended in ends if ended and ended.error and ended.fault != "dropped"]
    if errors := failures or [retried.error for retried in node.retries if node.parent]:
        yield Block(f"Trying again after: {errors[-1]}", tone="warning")
