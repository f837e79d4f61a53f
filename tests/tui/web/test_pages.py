import time

import pytest
from msgspec import UNSET

from flowdeck.engine.base.fields import FormField
from flowdeck.engine.base.limits import MAX_PAGE_CHARS
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.file_records import FileVersion, ProposedChange
from tests.support.runs import Story, plan, release_notes
from tests.support.web import html, submit, words

HOSTILE = '</textarea><script>a()</script><img src="//a.example/i"> ![i](//a.example/i) [b](javascript:a()) {{7*7}}'


@pytest.fixture
async def browser(site):
    return await site.browser()


@pytest.mark.parametrize(
    "text", ["one\ntwo\n", "\n\nafter blank lines", "\ufeffa\r\nb\nc\rd", "a\0b\x1b\u202e\u200d \\ \n", HOSTILE, ""]
)
async def test_an_untouched_text_is_no_edit_and_an_edit_changes_nothing_else(browser, waiting, text):
    untouched, edited = waiting(content=text), waiting(content=text, run_id="aa00000001")

    await submit(browser, untouched.id)
    await submit(browser, edited.id, edit=lambda shown: shown + "!")

    assert (untouched.answer.edit, untouched.answer.by) == (UNSET, "ada")
    assert edited.answer.edit == text + "!"


@pytest.mark.parametrize("end", ["\n", "\r\n"])
async def test_a_new_line_gets_the_line_end_of_the_original(browser, waiting, end):
    review = waiting(content=f"one{end}two")

    await submit(browser, review.id, edit="one\nnew\ntwo")

    assert review.answer.edit == f"one{end}new{end}two"


async def test_a_structured_output_is_edited_field_by_field_and_a_mistake_loses_nothing(browser, waiting):
    content = {"reply": "a\r\nb", "team": "billing", "score": 1, "urgent": False, "tags": ["x"], "extra": None}
    schema = {"type": "object", "properties": {"team": {"enum": ["billing", "accounts"]}}}
    review = waiting(content=content, schema=schema)

    refused = await submit(browser, review.id, **{"field-0": "My words", "field-2": "many"})
    assert (refused.status_code, review.answer) == (400, None)
    assert "score must be a whole number" in words(refused)
    assert html(refused).select_one("details[open] #field-0").text.strip() == "My words"

    await submit(browser, review.id, **{"field-1": "1", "field-3": "0"})
    assert review.answer.edit == content | {"team": "accounts", "urgent": True}


async def test_a_question_is_answered_with_typed_values(browser, waiting):
    fields = {"days": FormField(type="integer", required=True), "why": FormField(default="a\nb")}
    review = waiting("ask", fields=fields)

    assert "days needs a value" in words(await submit(browser, review.id))
    await submit(browser, review.id, **{"field-0": " 3 "})

    assert review.answer.values == {"days": 3, "why": "a\nb"}


@pytest.mark.parametrize(
    ("kind", "sent", "values", "edit"),
    [
        ("choose", {"choice": ["0", "2"]}, {"choice": ["retry", "a, b"]}, UNSET),
        ("error", {"choice": "1", "edit": "Left behind"}, {"choice": ["skip"]}, UNSET),
        ("error", {"choice": "own", "edit": "By\nhand"}, {}, "By\nhand"),
    ],
)
async def test_choices(browser, waiting, kind, sent, values, edit):
    review = waiting(kind, choices=["retry", "skip", "a, b"], many=kind == "choose", editable=kind == "error")

    for nothing in ({}, {"choice": "7"}, {"choice": "own"}):
        assert (await submit(browser, review.id, **nothing)).status_code == 400
    await submit(browser, review.id, **sent)

    assert (review.answer.values, review.answer.edit) == (values, edit)


async def test_a_page_says_what_each_answer_does_and_then_what_was_answered(site, browser, waiting):
    review = waiting(earlier_content="The old notes.", on_reject="retry", deadline=time.time() + 900)
    shown = await browser.get(f"/reviews/{review.id}")
    csrf = html(shown).find("input", attrs={"name": "csrf"})["value"]
    for text in ("Approve goes on to publish", "Reject… sends it back", "- The old notes.", "the run is cancelled (1"):
        assert text in words(shown)

    await submit(await site.browser("grace"), review.id, "reject", note=" Too\nlong ")
    late = await browser.post(f"/reviews/{review.id}", data={"csrf": csrf, "action": "approve", "edit": "My words"})

    assert (review.answer.action, review.answer.note, late.status_code) == ("reject", "Too\nlong", 409)
    assert "was not recorded. Answered: rejected by grace" in words(late) and "My words" in words(late)
    assert not html(late).main.select("button")


async def test_a_page_says_who_may_answer_and_offers_others_nothing(site, browser, waiting):
    review = waiting(approvers=["grace"])
    shown = await browser.get(f"/reviews/{review.id}")
    csrf = html(shown).find("input", attrs={"name": "csrf"})["value"]

    refused = await browser.post(f"/reviews/{review.id}", data={"csrf": csrf, "action": "approve"})

    assert "grace" in words(shown) and "Only grace" in words(await browser.get("/"))
    assert (html(shown).main.select("button"), refused.status_code, review.answer) == ([], 403, None)
    assert "Only grace may answer" in words(await (await site.browser("grace")).get(f"/reviews/{review.id}"))


async def test_a_command_is_shown_character_for_character_and_cannot_be_changed(browser, waiting):
    command = "ls \u202ecod.exe\r\x1b[2K\u200d\u00a0-l"
    review = waiting("confirm", content={"command": command}, fields={"command": FormField(default=command)})

    shown = html(await browser.get(f"/reviews/{review.id}"))

    assert shown.select_one(".command").text == "ls <U+202E>cod.exe␍␛[2K<U+200D><U+00A0>-l"
    for field in ("edit", "field-0", "always"):
        assert ((await submit(browser, review.id, **{field: "pwd"})).status_code, review.answer) == (403, None)


async def test_a_file_change_shows_its_diff(browser, waiting):
    version = FileVersion(blob="", digest="")
    diff = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n--- old\n+new\u200b\r\n"
    review = waiting("confirm", file=ProposedChange(path="a.py", before=version, after=version), diff=diff)

    shown = await browser.get(f"/reviews/{review.id}")

    assert [line.text for line in html(shown).select(".removed, .added")] == ["--- old", "+new<U+200B>␍"]
    assert "Allow makes this change to the file" in words(shown)


async def test_what_is_too_long_to_show_cannot_be_approved_there(browser, waiting):
    review = waiting("confirm", content="x" * (MAX_PAGE_CHARS + 1))

    shown = await browser.get(f"/reviews/{review.id}")

    assert "too long for a page" in words(shown)
    assert [button["value"] for button in html(shown).main.select("button")] == ["reject"]


async def test_text_from_a_run_stays_text_on_every_page(browser, store):
    text = HOSTILE + "\u202e"
    story = Story(store, "aa00000001", text, plan("each", "loop", text), input=text, warnings=[text])
    story.start("each/1", kind="item", detail={"item": {text: text}})
    field = FormField(description=text, default=text)
    reviews = [
        story.pause("each/1/a", message=text, content=text, earlier_content=text + "."),
        story.pause("each/1/b", content={text: text}),
        story.pause("each/1/c", "ask", fields={text: field, "pick": FormField(choices=[text])}),
        story.pause("each/1/d", "choose", choices=[text], approvers=["ada", text]),
        story.pause("each/1/e", "confirm", content={text: text}, diff=text),
    ]
    story.stop("failed", error=text, output=text)
    paths = ["/", "/runs/aa00000001", "/?run=aa00000001", *(f"/reviews/{review}" for review in reviews)]

    for path in paths:
        page = html(response := await browser.get(path))
        assert "</textarea><script>" in page.main.text and "\u202e" not in response.text
        assert not page.select("script, [style], main img")
        targets = [tag.get("href") or tag["src"] for tag in page.select("[href], [src]")]
        assert all(target.startswith("/") and not target.startswith("//") for target in targets)
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'; style-src 'self';")


async def test_a_thousand_reviews_hide_no_other_run_and_can_be_paged_and_searched(browser, store, waiting):
    story = Story(store, "aa00000001", "Tickets", plan("each", "loop"))
    items = [ev.NodeStarted(address=f"each/{n}", kind="item", detail={"ticket": f"T-{n:04}"}) for n in range(1, 1001)]
    fixed = {"name": "review", "step": "reply", "kind": "review", "fingerprint": ""}
    story.start("each")
    story.add(*items, *(ev.PauseOpened(id=f"{n:012}", address=f"each/{n}/reply", **fixed) for n in range(1, 1001)))
    story.stop("waiting")
    waiting()

    async def rows(path):
        return [row.text for row in html(await browser.get(path)).select(".row strong, .more")]

    assert await rows("/") == ["T-0001", "T-0002", "T-0003", "All 1,000 reviews ›", "Is this output good?"]
    assert await rows("/?run=aa00000001&page=99") == [f"T-{n:04}" for n in range(951, 1001)]
    assert await rows("/?run=aa00000001&q=t-0742+reply&page=²") == ["T-0742"]
    assert "1,000 waiting" in words(await browser.get("/runs/aa00000001"))


@pytest.mark.parametrize(
    ("stage", "texts"),
    [
        ("running", ["Running", "✓ gather", "◐ writer"]),
        ("failed", ["Failed", "the provider is unavailable"]),
        ("completed", ["Completed", "twice as fast", "approved by reviewer", "not taken"]),
    ],
)
async def test_the_progress_of_a_run(browser, store, stage, texts):
    story = release_notes(store, stage)

    shown = await browser.get(f"/runs/{story.id}")

    assert [text for text in texts if text not in words(shown)] == []
    assert bool(html(shown).find("meta", attrs={"http-equiv": "refresh"})) == (stage == "running")


async def test_a_run_that_cannot_be_read_says_so_and_spoils_no_other(browser, store, waiting):
    story = Story(store, "aa00000001", "Tickets", plan("each", "loop"))
    story.pause("each/1/reply")
    story.add(ev.PauseWithdrawn(id="missing"))
    story.die()
    waiting()

    assert "2 reviews in 2 runs" in words(await browser.get("/"))
    for _ in range(2):
        assert "It is damaged" in words(await browser.get("/runs/aa00000001"))
