"""Matches the steps of two runs by address, and says how each differs."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from msgspec import UNSET

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.shared.diff import diff_text
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_duration, format_spent_tokens

Change: TypeAlias = Literal["changed", "added", "removed", "same", "reused", "to come"]
MARKS: dict[Change, str] = {"changed": "≠", "added": "+", "removed": "−", "same": "=", "reused": "↺", "to come": "○"}
_UNFINISHED = ("running", "waiting", "paused")


@dataclass(frozen=True)
class Side:
    """A step as one of the two runs had it."""

    node: Node
    state: str
    output: Data
    error: str | None
    seconds: float | None

    @property
    def prompt(self) -> str | None:
        """What its first model call was sent."""
        calls = (tried for tried in self.node.attempts if tried.started and tried.started.kind == "model")
        if (call := next(calls, None)) is None:
            return None
        return "\n\n".join(message.text for message in self.node.messages_of(call))

    @property
    def models(self) -> list[str]:
        """Those that answered it."""
        replies = (tried.model_reply for tried in self.node.attempts)
        return list(dict.fromkeys(reply["model"] for reply in replies if reply))


@dataclass(frozen=True)
class Pair:
    address: str
    earlier: Side | None
    later: Side | None
    change: Change

    @property
    def differs(self) -> bool:
        return self.change in ("changed", "added", "removed")

    def diffs(self) -> dict[str, str]:
        """Gives a diff of each part that differs, by its title. There are none unless both runs have done the step."""
        before, after = self.earlier, self.later
        if not (before and after) or self.change != "changed":
            return {}
        parts = {
            "Output": (before.output, after.output),
            "Prompt": (before.prompt, after.prompt),
            "Error": (before.error, after.error),
        }
        return {title: diff for title, (old, new) in parts.items() if (diff := diff_text(old, new))}


def pairs_of(earlier: RunView, later: RunView) -> list[Pair]:
    """The run as a whole, then every step that either run reached, in the tree's order."""
    pairs, pending = [], [""]
    going = earlier.status in _UNFINISHED, later.status in _UNFINISHED
    while pending:
        address = pending.pop()
        before, after = _side(earlier, address), _side(later, address)
        if before or after:
            pairs.append(Pair(address, before, after, _change(before, after, going)))
            pending += reversed(_merged(before, after))
    return pairs


def figures_of(side: Side | None) -> str:
    if side is None:
        return "did not run"
    usage = side.node.usage
    parts = [f"{GLYPHS[side.state]} {side.state}"]
    parts += [] if side.seconds is None else [format_duration(side.seconds)]
    parts += [f"{format_spent_tokens(usage)} tok", format_cost(usage.cost)] if usage.tokens else []
    parts += [f"{side.node.saved.calls} reused"] if side.node.saved.calls else []
    return " · ".join(parts)


def both_figures(pair: Pair) -> list[str]:
    """Gives a line for each run. It names the step's model if that is not the same in both."""
    lines = [f"before  {figures_of(pair.earlier)}", f"after   {figures_of(pair.later)}"]
    models = [", ".join(side.models) if side else "" for side in (pair.earlier, pair.later)]
    if all(models) and models[0] != models[1]:
        return [f"{line} · {model}" for line, model in zip(lines, models, strict=True)]
    return lines


def _side(view: RunView, address: str) -> Side | None:
    node = view.nodes.get(address)
    if node is None or (node.started_at is None and node.ended is None):
        return None
    if node is view.root:
        status = view.status
        stopped = view.stopped if status != "running" else None
        output, error = (stopped.output, stopped.error) if stopped else (None, None)
        return Side(node, status, output, error, view.last_event_at - view.created.at)
    ended = node.ended
    output = None if ended is None or ended.output is UNSET else ended.output
    seconds = ended.at - node.started_at if ended and node.started_at is not None else None
    return Side(node, view.state_of(node), output, node.error, seconds)


def _change(before: Side | None, after: Side | None, going: tuple[bool, bool]) -> Change:
    sides = (side for side, is_going in zip((before, after), going, strict=True) if is_going)
    if any(side is None or side.state in _UNFINISHED for side in sides):
        return "to come"
    if before is None or after is None:
        return "removed" if before else "added"
    if (before.state, before.output, before.error) != (after.state, after.output, after.error):
        return "changed"
    # What it reused may have come from a third run, which asked something else.
    if before.prompt != after.prompt:
        return "changed"
    return "reused" if after.node.reused or (after.node.saved.calls and not after.node.usage.calls) else "same"


def _merged(before: Side | None, after: Side | None) -> list[str]:
    """The later run's children, with each that only the earlier had behind the one that it followed there."""
    kept = [child.address for child in after.node.children] if after else []
    following: dict[str | None, list[str]] = {address: [] for address in (None, *kept)}
    last = None
    for child in before.node.children if before else ():
        if child.address in following:
            last = child.address
        else:
            following[last].append(child.address)
    return following[None] + [address for first in kept for address in (first, *following[first])]
