import asyncio
import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

from flowdeck.engine.api.client import Client
from flowdeck.engine.base.fields import FormField
from flowdeck.engine.base.home import home
from flowdeck.engine.journal.file_records import FileVersion, Permission, ProposedChange
from flowdeck.tui.cli.app import invoke
from tests.support.servers import wait_until
from tests.support.web import served
from tests.support.yaml_flows import run_yaml

BATCH = """
    steps:
      - loop: {over: [1, 2, 3, 4, 5, 6, 7, 8], parallel: true}
        steps: [{set: {previous_output: "Reply {{item}}"}, review: true}]
"""
COMMAND = {
    "content": {"command": "ls"},
    "fields": {"command": FormField(default="ls")},
    "permission": Permission(tool="run_command", command="ls"),
}
CHANGE = {"content": {"path": "a"}, "file": ProposedChange(path="a", after=FileVersion(blob="", digest="")), "diff": ""}


async def test_it_gives_the_json_of_the_command_line(site, waiting, capfd):
    review, program = waiting(content={"naïve": [1, None]}), site.program()

    for path, words in (("/api/reviews", ["reviews"]), (f"/api/runs/{review.run}", ["show", review.run])):
        invoke([*words, "--json"])
        assert (await program.get(path)).json() == json.loads(capfd.readouterr().out)


async def test_twenty_who_answer_at_once_give_one_200(site, waiting):
    review, people = waiting(), {f"person-{number}": site.program(f"person-{number}") for number in range(20)}

    sent = (program.post(f"/api/reviews/{review.id}/approve", json={"edit": name}) for name, program in people.items())
    responses = dict(zip(people, await asyncio.gather(*sent), strict=True))

    assert sorted(response.status_code for response in responses.values()) == [200] + [409] * 19
    [winner] = [name for name, response in responses.items() if response.status_code == 200]
    assert (review.answer.by, review.answer.edit) == (winner, winner)
    assert all(f"by {winner} " in responses[name].json()["error"] for name in people if name != winner)


async def test_a_burst_of_answers_finishes_the_run_without_a_process_for_each(store, monkeypatch):
    result, started, popen = await asyncio.to_thread(run_yaml, BATCH), [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *given, **named: started.append(given) or popen(*given, **named))

    async with served() as site:
        program = site.program()
        sent = (program.post(f"/api/reviews/{review.id}/approve") for review in result.reviews)
        assert {response.json()["id"] for response in await asyncio.gather(*sent)} == {result.id}

    wait_until(lambda: Client(store).history.view(result.id).status == "completed")
    assert 1 <= len(started) < len(result.reviews)
    assert Client(store).history.export_report(result.id).count("** by ada") == len(result.reviews)


async def test_an_answer_is_kept_where_the_run_cannot_go_on(site, waiting):
    review, program = waiting(), site.program()

    response = await program.post(f"/api/reviews/{review.id}/reject", content='\ufeff{"note": "Shorter."}')
    await asyncio.to_thread(wait_until, lambda: "cannot go on yet" in site.log[-1])

    assert (response.status_code, review.answer.note) == (200, "Shorter.")
    assert "/project, is not there" in (await program.get(f"/api/runs/{review.run}")).json()["error"]


@pytest.mark.parametrize(
    ("kind", "fields", "body"),
    [
        ("confirm", COMMAND, {"values": {"command": "pwd"}}),
        ("confirm", COMMAND, {"edit": "pwd"}),
        ("confirm", COMMAND, {"always": True}),
        ("confirm", CHANGE, {"edit": ""}),
        ("in_flight", {"choices": ["retry", "skip"]}, {"edit": "pwd", "values": {"choice": "retry"}}),
    ],
)
async def test_a_token_only_says_yes_or_no_to_what_is_about_to_be_done(site, waiting, kind, fields, body):
    review, program = waiting(kind, **fields), site.program()
    path = f"/api/reviews/{review.id}/approve"

    assert ((await program.post(path, json=body)).status_code, review.answer) == (403, None)
    as_it_is = {"values": {"choice": "retry"}} if kind == "in_flight" else {}
    assert (await program.post(path, json=as_it_is)).status_code == 200


@pytest.mark.parametrize("body", ["", "null", "{}", '{"edit": null, "values": null}'])
async def test_a_body_that_says_nothing_approves_it_as_it_is(site, waiting, body):
    review = waiting()

    response = await site.program().post(f"/api/reviews/{review.id}/approve", content=body)

    assert (response.status_code, review.answer.by) == (200, "ada")


async def test_only_an_approver_may_answer(site, waiting):
    review = waiting(approvers=["Grace"])

    for action in ("approve", "reject"):
        refused = await site.program("ada").post(f"/api/reviews/{review.id}/{action}")
        assert (refused.status_code, refused.json()["failure"]["code"], review.answer) == (403, "not_allowed", None)
    assert (await site.program("grace").post(f"/api/reviews/{review.id}/approve")).status_code == 200


async def test_each_bad_request_has_its_status_and_records_nothing(site, waiting):
    review, program = waiting(), site.program()
    approve = f"/api/reviews/{review.id}/approve"
    bad_bodies = [b"{", b"[]", b"\xff", b'{"values": 3}', b'{"by": "eve"}', b'{"values": {"a": 1}}', b"[" * 100_000]
    bad_bodies += [b'{"edit": "\\ud800"}', b'{"edit": %s}' % (b"[" * 500 + b"]" * 500), b'{"edit": 1e999}']

    async def chunks():
        for _ in range(3):
            yield b" " * 2**20

    cases = [(400, "POST", approve, body) for body in bad_bodies] + [
        (400, "POST", f"/api/reviews/{review.id}/reject", b'{"note": 3}'),
        (403, "POST", "/api/runs", b"{}"),
        (404, "POST", "/api/reviews/000000000000/approve", b""),
        (404, "POST", f"/api/reviews/{review.run}/approve", b""),
        (404, "GET", "/api/runs/%00'", b""),
        (404, "GET", "/api/other", b""),
        (405, "GET", approve, b""),
        (413, "POST", approve, b" " * 3 * 2**20),
        (413, "POST", approve, chunks()),
    ]
    for status, method, path, body in cases:
        response = await program.request(method, path, content=body)
        assert (response.status_code, bool(response.json()["error"])) == (status, True), response.text
    assert review.answer is None


async def test_reading_goes_on_while_an_answer_waits_for_the_store(site, waiting):
    review, program = waiting(), site.program()

    with closing(sqlite3.connect(home() / "flowdeck.db", isolation_level=None)) as other_program:
        other_program.execute("BEGIN IMMEDIATE")
        answering = asyncio.create_task(program.post(f"/api/reviews/{review.id}/approve"))
        for _ in range(10):
            assert len((await program.get("/api/reviews")).json()) == 1
        assert not answering.done()

    assert (await answering).status_code == 200
