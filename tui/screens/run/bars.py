"""The three single lines of the run screen: its status, the notice, and the keys that matter now."""

from typing import NamedTuple

from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.events import FINAL_STATUSES
from flowdeck.engine.journal.speakers import speaking_plans
from flowdeck.tui.panels.feed import Feed, busiest_under
from flowdeck.tui.panels.labels import REUSED, activity_of, glyph, path_of, wait_of
from flowdeck.tui.panels.transcript_rows import is_question
from flowdeck.tui.screens.run.keys import ACTIONS
from flowdeck.tui.shared.failures import failure_text
from flowdeck.tui.shared.pause_wording import MANY_REVIEWS
from flowdeck.tui.shared.text import (
    GLYPHS,
    format_cached,
    format_cost,
    format_duration,
    format_spent_tokens,
    format_tokens,
    glimpse,
)
from flowdeck.tui.widgets.lines import Line, Part, fit, joined, width_of

# A key and what it does.
Hint = tuple[str, str]

_GAP = ("  ", "")
_REVIEW = "control('review')"
_WARNINGS = "control('warnings')"
_PANEL_HINTS = {
    "steps": [("]", "Next tab"), ("/", "Search")],
    "inspector": [("]", "Next tab"), ("y", "Copy"), ("o", "Pager")],
    "delegation": [("enter", "Exchange")],
    "branches": [("t", "Timeline")],
    "variables": [("enter", "Open"), ("y", "Copy")],
}


class _Fact(NamedTuple):
    # When there is no room for all, the one with the lowest priority goes first.
    priority: int
    text: str


def status_line(feed: Feed, width: int) -> Line:
    name = fit(feed.view.created.name, max(12, width // 3)).rstrip()
    left: list[Part] = [(name, "strong"), _GAP, *status_chips(feed)]
    facts = [fact for fact in _facts(feed) if fact.text]
    while True:
        right = joined([(fact.text, "muted" if fact.priority < 2 else "")] for fact in facts)
        if width_of(left) + 2 + width_of(right) <= width or len(facts) == 1:
            return Line(left, right)
        facts.remove(min(facts))


def status_chips(feed: Feed) -> list[Part]:
    status = "paused" if feed.view.held and feed.status in ("running", "waiting") else feed.status
    waiting = len(feed.open_pauses)
    label = f"waiting for you ({waiting})" if status == "waiting" and waiting else status
    chips: list[Part] = []
    if feed.view.rehearsal:
        chips += [(" REHEARSAL ", "accent chip"), (" ", "")]
    chips.append((f" {glyph(status)[0]} {label} ", f"{status} chip"))
    if waiting and status != "waiting":
        chips.append((f" {GLYPHS['waiting']} {waiting} waiting", "warning", _REVIEW))
    return chips


def _facts(feed: Feed) -> list[_Fact]:
    """Lists the figures of the status line, in the order shown."""
    view, usage, models = feed.view, feed.view.usage, feed.view.created.models
    facts = [_Fact(0, f"run {view.id}"), _Fact(5, format_duration(feed.now - view.created.at))]
    if view.rehearsal:
        return [*facts, _Fact(1, "no model is called")]
    if not models:
        return facts
    calls = f"{usage.calls} of {view.budget['calls']:g} calls" if "calls" in view.budget else ""
    tokens, cost = format_spent_tokens(usage), format_cost(usage.cost)
    if "tokens" in view.budget:
        tokens += f" of {format_tokens(int(view.budget['tokens']))}"
    if "usd" in view.budget and usage.cost is not None:
        cost += f" of ${view.budget['usd']:g}"
    if not usage.calls and not view.root.saved.calls:
        # Whether the model has a price is known only from its first reply.
        cost = ""
    model = models[0].rpartition("/")[2]
    if len(models) > 1:
        model += f" +{len(models) - 1}"
    spent = [_Fact(2, calls), _Fact(3, f"{tokens} tokens"), _Fact(6, cost), _Fact(1, format_cached(usage))]
    return [*facts, *spent, _Fact(1, model)]


def notice_line(feed: Feed) -> Line:
    """Says what the run needs, or how it ended."""
    view = feed.view
    asides: list[list[Part]] = []
    if (saved := view.root.saved).calls:
        money = f", saved {format_cost(saved.cost)}" if saved.cost else ""
        asides.append([(f"{REUSED} {count(saved.calls, 'call')} reused{money}", "secondary")])
    if queued := view.mailbox.queued:
        asides.append([(f"{count(len(queued), 'message')} queued", "warning")])
    if view.warnings:
        asides.append([("w ", "key", _WARNINGS), (count(len(view.warnings), "warning"), "warning", _WARNINGS)])
    return Line(_notice(feed), [_GAP, *joined(asides)] if asides else [])


def _notice(feed: Feed) -> list[Part]:
    view, status = feed.view, feed.status
    error = glimpse(failure_text(view.failure))
    if status in ("failed", "limit", "cancelled"):
        return [(f"{GLYPHS[status]} {error or status.capitalize()}", "" if status == "cancelled" else status)]
    if status == "interrupted":
        return [(f"! {error or 'The runner has stopped. Finished work is kept: press u to resume.'}", "error")]
    if status == "completed":
        calls = count(view.usage.calls, "scripted call" if view.rehearsal else "model call")
        return [(f"{GLYPHS[status]} Completed", "success"), (f" · {calls}" if view.usage.calls else "", "muted")]
    if view.cancel_asked:
        return [glyph("running"), (" Cancelling…", "")]
    if pauses := feed.open_pauses:
        if len(pauses) == 1 and is_question(pauses[0]):
            asker = view.nodes[pauses[0].address].parent or view.root
            return [
                (f"{GLYPHS['waiting']} {path_of(asker)} asks: ", "warning", "message"),
                (glimpse(pauses[0].message), ""),
            ]
        waits = "1 review waits" if len(pauses) == 1 else f"{len(pauses):,} reviews wait"
        about = f"{path_of(view.nodes[pauses[0].address])}  {glimpse(pauses[0].message)}"
        return [(f"{GLYPHS['waiting']} {waits}: ", "warning", _REVIEW), (about, "", _REVIEW)]
    if view.held:
        held = view.nodes[min(view.held)]
        before = "the next call of " if held.state == "running" and held.kind != "tool" else ""
        return [(f"{GLYPHS['paused']} Paused before {before}", "paused"), (path_of(held), "")]
    if view.paused:
        return [(f"{GLYPHS['paused']} Pausing once the calls under way have ended", "paused")]
    node = busiest_under(view.root)
    if view.stopped or not view.runner:
        return [glyph("running"), (" Starting…", "muted")]
    wait = wait_of(node, feed.now)
    doing = (f"  {wait}", "warning") if wait else (f"  {activity_of(node, feed.now)}", "faint")
    return [glyph("running"), (f" {path_of(node)}", "muted"), doing]


def hints_line(feed: Feed, panel: str, width: int, *, maximised: bool, searched: bool, over_chat: bool) -> Line:
    first, *rest = _run_hints(feed)
    hints = [first, *_message_hint(feed), *rest]
    if feed.view.file_writes:
        hints.insert(1, ("d", "Changes"))
    if searched:
        hints.append(("n", "Next match"))
    if not feed.following and feed.status not in FINAL_STATUSES:
        hints.append(("f", "Follow"))
    hints += _PANEL_HINTS[panel]
    if not maximised:
        hints.append(("z", "Maximise"))
    ways_out = [("esc", "Back" if maximised or searched or over_chat else "Home"), ("q", "Quit"), ("?", "Help")]
    return footer(hints, ways_out, width, ACTIONS)


def footer(hints: list[Hint], ways_out: list[Hint], width: int, actions: dict[str, str]) -> Line:
    """The last hints give way where there is no room. A click on one runs its key's action."""
    actions = {"?": "app.help", "f1": "app.help", "enter": "focused.open"} | actions
    groups = [_hint(key, label, actions.get(key, "")) for key, label in dict(hints).items()]
    right = joined((_hint(key, label, actions[key]) for key, label in ways_out), _GAP)
    while groups and width_of(joined(groups, _GAP)) + 2 + width_of(right) > width:
        groups.pop()
    return Line(joined(groups, _GAP), right)


def _message_hint(feed: Feed) -> list[Hint]:
    if feed.status == "cancelled" or not any(speaking_plans(feed.view)):
        return []
    if any(map(is_question, feed.open_pauses)):
        return [("m", "Answer")]
    return [("m", "Follow up" if feed.status == "completed" else "Message")]


def _run_hints(feed: Feed) -> list[tuple[str, str]]:
    view, status = feed.view, feed.status
    # An eval's row is made again, and never resumed.
    if status in FINAL_STATUSES or (view.created.options.eval_id and status != "running"):
        compare = [("c", "Compare")] if view.created.options.rerun_of else []
        return [("R", "Rerun"), *compare, ("t", "Timeline")]
    hints = [("r", "Review")] if feed.open_pauses else []
    if len(feed.open_pauses) >= MANY_REVIEWS:
        hints.append(("Q", "Queue"))
    if status == "interrupted":
        return [*hints, ("u", "Resume"), ("R", "Rerun")]
    if status in ("failed", "limit"):
        return [*hints, ("u", "Resume"), ("R", "Rerun"), ("!", "Next problem")]
    if view.paused:
        return [*hints, ("space", "Continue"), ("s", "Step"), ("e", "Edit variable"), ("b", "Breakpoint")]
    if status == "running":
        hints += [("space", "Pause"), ("b", "Breakpoint")]
    return [*hints, ("x", "Cancel")]


def _hint(key: str, label: str, action: str) -> list[Part]:
    return [(key, "key", action), (f" {label}", "", action)]
