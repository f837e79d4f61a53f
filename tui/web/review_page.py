"""A review's page: what is asked, what each answer will do, and the form that gives one."""

import time
from dataclasses import replace

from aiohttp import web
from multidict import MultiDict

from flowdeck.engine.api.client import Client
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_PAGE_CHARS
from flowdeck.engine.base.line_ends import plain
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.engine.journal.items import item_around, item_value
from flowdeck.engine.journal.nodes import Pause
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.shared import pause_wording as wording
from flowdeck.tui.shared.diff import diff_text
from flowdeck.tui.shared.exact import exact
from flowdeck.tui.shared.node_wording import answer_text
from flowdeck.tui.web.content import Block, pause_blocks, value_blocks
from flowdeck.tui.web.cookies import read_own_form
from flowdeck.tui.web.forms import OWN_OUTPUT, answer_in, controls_of
from flowdeck.tui.web.refusals import status_of
from flowdeck.tui.web.rendering import page, redirect
from flowdeck.tui.web.site import PERSON, SITE, asks_leave

routes = web.RouteTableDef()

_LONGEST_HEADLINE = 140


@routes.get("/reviews/{id}")
async def show(request: web.Request) -> web.Response:
    return await _page(request, MultiDict())


@routes.post("/reviews/{id}")
async def answer(request: web.Request) -> web.Response:
    site, form = request.app[SITE], await read_own_form(request)
    run_id, pause_id = await site.locate(request.match_info["id"])
    try:
        given = await site.backend.read_run(run_id, lambda view: answer_in(form, view.pauses[pause_id].opened))
        await site.answer(pause_id, given, by=request[PERSON])
    except UsageError as error:
        return await _page(request, form, error)
    return redirect(request, f"/runs/{run_id}?answered={pause_id}")


async def _page(request: web.Request, form: MultiDict[str], error: UsageError | None = None) -> web.Response:
    """After an `error`, the page still holds all that was typed."""
    site = request.app[SITE]
    run_id, pause_id = await site.locate(request.match_info["id"])

    def render(client: Client) -> web.Response:
        with site.backend.view(run_id) as view:
            pause = view.pauses[pause_id]
            return page(
                request,
                "review",
                status=status_of(error) if error else 200,
                problem=error,
                refusal=replace(client, by=request[PERSON]).reviews.refusal(pause.opened),
                outcome=_outcome(pause),
                **_subject(view, pause.opened),
                **_answers(view, pause.opened, form),
            )

    return await site.backend.read(render)


def _outcome(pause: Pause) -> str:
    """Empty while it can be answered."""
    if pause.answer:
        return f"Answered: {answer_text(pause.answer)}."
    if pause.withdrawn:
        return "This is no longer open: its step or its run has ended."
    return "This has timed out." if time.time() > (pause.opened.deadline or float("inf")) else ""


def _subject(view: RunView, pause: PauseOpened) -> dict[str, object]:
    node = view.nodes[pause.address]
    question = exact(wording.question_of(pause)) if asks_leave(pause) else wording.question_of(pause)
    blocks = pause_blocks(pause, is_command=node.kind == "shell")
    if len(question) > _LONGEST_HEADLINE or "\n" in question:
        blocks, question = [*value_blocks(question), *blocks], wording.words_for(pause).question
    changes = None
    if pause.earlier_content is not None:
        changes = Block(diff_text(pause.earlier_content, pause.content) or "Nothing changed.", "diff")
    item, reason = item_around(node), node.note(notes.gate_topic(pause.name))
    return {
        "view": view,
        "pause": pause,
        "place": wording.place_of(pause, 80),
        "question": question,
        "blocks": blocks,
        "is_too_long": sum(block.size for block in blocks) > MAX_PAGE_CHARS,
        "changes": changes,
        "item": value_blocks(item_value(item)[1]) if item else [],
        "reason": reason.text if reason else "",
    }


def _answers(view: RunView, pause: PauseOpened, form: MultiDict[str]) -> dict[str, object]:
    plan = view.root.plan or view.created.plan
    choices = list(zip(pause.choices or (), wording.choice_hints(pause, plan), strict=True))
    return {
        "words": wording.words_for(pause),
        "controls": controls_of(pause, form),
        "choices": choices,
        "own_output": OWN_OUTPUT,
        "form": form,
        "note": plain(form.get("note", "")),
        "after_yes": wording.after_yes(pause, plan, pick="pick"),
        "after_no": wording.after_no(pause),
        "offers_drop": wording.offers_drop(pause),
        "approvers": wording.who_may_answer(pause),
        "time_left": wording.time_left(pause, time.time()),
        "after_timeout": wording.after_timeout(pause),
    }
