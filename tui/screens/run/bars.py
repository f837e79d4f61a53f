"""The three single lines of the run screen: its status, the notice, and the keys that matter now."""

from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.events import FINAL_STATUSES
from flowdeck.tui.panels.feed import Feed, busiest_under
from flowdeck.tui.panels.labels import REUSED, glyph, path_of, wait_of
from flowdeck.tui.screens.run.keys import BY_KEY
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_duration, format_tokens, glimpse, without_command
from flowdeck.tui.widgets.lines import Line, Part, fit, joined, width_of

_GAP = ("  ", "")
_REVIEW = "control('review')"
_PANEL_HINTS = {
    "steps": [("]", "Next tab"), ("/", "Search")],
    "inspector": [("]", "Next tab"), ("y", "Copy"), ("o", "Pager")],
    "delegation": [("enter", "Exchange")],
    "branches": [("t", "Timeline")],
    "variables": [("enter", "Open"), ("y", "Copy")],
}


def status_line(feed: Feed, width: int) -> Line:
    view, usage = feed.view, feed.view.usage
    status = "paused" if view.held and feed.status in ("running", "waiting") else feed.status
    waiting = len(feed.open_pauses)
    label = f"waiting for you ({waiting})" if status == "waiting" and waiting else status
    chips: list[Part] = [(" REHEARSAL ", "accent chip"), (" ", "")] * view.rehearsal
    chips.append((f" {glyph(status)[0]} {label} ", f"{status} chip"))
    if waiting and status != "waiting":
        chips.append((f" {GLYPHS['waiting']} {waiting} waiting", "warning", _REVIEW))
    tokens, cost = format_tokens(usage.tokens), format_cost(usage.cost)
    if "tokens" in view.budget:
        tokens += f" of {format_tokens(int(view.budget['tokens']))}"
    if "usd" in view.budget and usage.cost is not None:
        cost += f" of ${view.budget['usd']:g}"
    if not usage.calls and not view.root.saved.calls:
        # Whether the model has a price is known only from its first reply.
        cost = ""
    models = view.created.models
    model = models[0].rpartition("/")[2] + f" +{len(models) - 1}" * (len(models) > 1) if models else ""
    # In the order shown, each with how much it matters when there is no room for all.
    facts = [(5, format_duration(feed.now - view.created.at))]
    if view.rehearsal:
        facts.append((1, "no model is called"))
    elif models:
        calls = f"{usage.calls} of {view.budget['calls']:g} calls" if "calls" in view.budget else ""
        facts += [(2, calls), (3, f"{tokens} tokens"), (6, cost), (1, model)]
    name: list[Part] = [(fit(view.created.name, max(12, width // 3)).rstrip(), "strong")]
    facts = [(0, f"run {view.id}"), *filter(lambda fact: fact[1], facts)]
    while True:
        right = joined([(text, "muted" if weight < 2 else "")] for weight, text in facts)
        left = [*name, _GAP, *chips]
        if width_of(left) + 2 + width_of(right) <= width or len(facts) == 1:
            return Line(left, right)
        facts.remove(min(facts))


def notice_line(feed: Feed) -> Line:
    """What the run needs, or how it ended."""
    view = feed.view
    asides: list[list[Part]] = []
    if (saved := view.root.saved).calls:
        money = f", saved {format_cost(saved.cost)}" if saved.cost else ""
        asides.append([(f"{REUSED} {count(saved.calls, 'call')} reused{money}", "secondary")])
    if view.warnings:
        asides.append([("w ", "key", "warnings"), (count(len(view.warnings), "warning"), "warning", "warnings")])
    return Line(_notice(feed), [_GAP, *joined(asides)] if asides else [])


def _notice(feed: Feed) -> list[Part]:
    view, status = feed.view, feed.status
    error = glimpse(without_command(view.stopped.error or "")) if view.stopped else ""
    if status in ("failed", "limit", "cancelled"):
        return [(f"{GLYPHS[status]} {error or status.capitalize()}", "" if status == "cancelled" else status)]
    if status == "interrupted":
        return [(f"! {error or 'The runner has stopped. Finished work is kept: press u to resume.'}", "error")]
    if status == "completed":
        calls = count(view.usage.calls, "scripted call" if view.rehearsal else "model call")
        return [(f"{GLYPHS[status]} Completed", "success"), (f" · {calls}" * bool(view.usage.calls), "muted")]
    if view.cancel_asked:
        return [glyph("running"), (" Cancelling…", "")]
    if pauses := feed.open_pauses:
        waits = "1 review waits" if len(pauses) == 1 else f"{len(pauses):,} reviews wait"
        about = f"{path_of(view.nodes[pauses[0].address])}  {glimpse(pauses[0].message)}"
        return [(f"{GLYPHS['waiting']} {waits}: ", "warning", _REVIEW), (about, "", _REVIEW)]
    if view.held:
        return [(f"{GLYPHS['paused']} Paused before ", "paused"), (path_of(view.nodes[min(view.held)]), "")]
    if view.paused:
        return [(f"{GLYPHS['paused']} Pausing once the steps under way have ended", "paused")]
    node = busiest_under(view.root)
    if view.stopped or not view.runner:
        return [glyph("running"), (" Starting…", "muted")]
    return [glyph("running"), (f" {path_of(node)}", "muted"), (f"  {wait_of(node, feed.now)}", "warning")]


def hints_line(feed: Feed, panel: str, width: int, *, maximised: bool, searched: bool) -> Line:
    hints = _run_hints(feed)
    hints += [("n", "Next match")] * searched + [("f", "Follow")] * (
        not feed.following and feed.status not in FINAL_STATUSES
    )
    hints += _PANEL_HINTS[panel]
    hints += [("z", "Maximise")] * (not maximised)
    ways_out = [_hint("esc", "Back" if maximised or searched else "Home"), _hint("q", "Quit")]
    right = joined([*ways_out, [("?", "key", "app.help"), (" Help", "", "app.help")]], _GAP)
    groups = [_hint(key, label) for key, label in dict(hints).items()]
    while groups and width_of(joined(groups, _GAP)) + 2 + width_of(right) > width:
        groups.pop()
    return Line(joined(groups, _GAP), right)


def _run_hints(feed: Feed) -> list[tuple[str, str]]:
    view, status = feed.view, feed.status
    hints = [("r", "Review")] * bool(feed.open_pauses)
    if status in ("failed", "limit", "interrupted"):
        return [*hints, ("u", "Resume"), ("R", "Rerun"), *[("!", "Next problem")] * (status != "interrupted")]
    if status in FINAL_STATUSES:
        return [("R", "Rerun"), *[("c", "Compare")] * bool(view.created.options.rerun_of), ("t", "Timeline")]
    if view.paused:
        return [*hints, ("space", "Continue"), ("s", "Step"), ("e", "Edit variable"), ("b", "Breakpoint")]
    return [*hints, *[("space", "Pause"), ("b", "Breakpoint")] * (status == "running"), ("x", "Cancel")]


def _hint(key: str, label: str) -> list[Part]:
    action = BY_KEY[key].action if key in BY_KEY else "focused.open"
    return [(key, "key", action), (f" {label}", "", action)]
