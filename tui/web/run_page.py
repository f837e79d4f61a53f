"""A run's page: how it stands, what it waits for, its steps and its output."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from aiohttp import web

from flowdeck.engine.base.data import block_text
from flowdeck.engine.base.limits import MAX_PAGE_CHARS
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.shared.node_wording import answer_text, facts_of, label_of, own_error
from flowdeck.tui.shared.text import format_duration, format_usage
from flowdeck.tui.web.content import value_blocks
from flowdeck.tui.web.rendering import page
from flowdeck.tui.web.review_rows import may_answer, row_of
from flowdeck.tui.web.site import PERSON, SITE

routes = web.RouteTableDef()

_REFRESH_SECONDS = 2
_MOST_REVIEWS = 3
_MOST_WARNINGS = 10
_MOST_STEPS = 300
_MOST_CHILDREN = 10
_DEEPEST_INDENT = 5
_STATUSES = {"waiting": "waiting for a person", "limit": "stopped at a limit"}


@dataclass(frozen=True)
class StepRow:
    depth: int
    state: str
    name: str
    label: str
    facts: list[str]
    details: list[str]
    error: str


@routes.get("/runs/{id}")
async def show(request: web.Request) -> web.Response:
    backend = request.app[SITE].backend
    run_id = await backend.read(lambda client: client.history.find(request.match_info["id"]))
    return await backend.read_run(run_id, lambda view: _page(request, view))


def _page(request: web.Request, view: RunView) -> web.Response:
    status, person, waiting = view.status, request[PERSON], view.open_pauses
    stopped = view.stopped if status != "running" else None
    answered = view.pauses.get(request.query.get("answered", ""))
    next_ones = sorted(waiting, key=lambda pause: not may_answer(pause, person))[:_MOST_REVIEWS]
    output = stopped.output if stopped else None
    return page(
        request,
        "run",
        view=view,
        state=status,
        state_words=_STATUSES.get(status, status),
        # A page that reloads would move a waiting review from under a finger, so it does that less often.
        refresh=_REFRESH_SECONDS * (5 if waiting else 1) if status == "running" else 0,
        facts=_facts(view),
        answered=f"{answered.opened.step}: {answer_text(answered.answer)}" if answered and answered.answer else "",
        error=stopped.error if stopped else None,
        rows=[row_of(pause, view, person) for pause in next_ones],
        waiting=len(waiting),
        warnings=list(islice(view.warnings, _MOST_WARNINGS)),
        output=value_blocks(output),
        is_too_long=len(block_text(output)) > MAX_PAGE_CHARS,
        steps=list(islice((row for node in view.root.children for row in _rows(view, node, 0)), _MOST_STEPS + 1)),
        most_steps=_MOST_STEPS,
    )


def _facts(view: RunView) -> list[str]:
    facts = [format_duration(view.last_event_at - view.created.at)]
    return [*facts, format_usage(view.usage)] if view.usage.calls and not view.rehearsal else facts


def _rows(view: RunView, node: Node, depth: int) -> Iterator[StepRow]:
    """Of many items, rounds or calls it gives the count in each state, and the rows of the first that failed."""
    state, children = view.state_of(node), node.children
    details = [answer_text(pause.answer) for pause in node.pauses if pause.answer]
    if len(children) > _MOST_CHILDREN and not any(child.plan and child.kind == child.plan.kind for child in children):
        states = Counter(map(view.state_of, children))
        details.append(" · ".join(f"{number:,} {name}" for name, number in states.most_common()))
        children = [child for child in children if child.state == "failed"][:_MOST_CHILDREN]
    name, label = f"#{node.name}" if node.kind == "item" else node.name.removeprefix("~"), label_of(node)
    facts = ["not taken"] if state == "untaken" else facts_of(node)[:1]
    indent = min(depth, _DEEPEST_INDENT)
    yield StepRow(indent, state, name, label if label != node.name else "", facts, details, own_error(node) or "")
    if state != "untaken":
        for child in children:
            yield from _rows(view, child, depth + 1)
