"""Notices of real runs, received on loopback."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from flowdeck.engine import (
    AgentFlow,
    Step,
    approve,
    evaluate,
    get_run,
    list_reviews,
    list_runs,
    load_flow,
    parallel,
    resume,
)
from flowdeck.engine.api.client import Client
from flowdeck.engine.base.home import home
from flowdeck.engine.notices import announcer
from flowdeck.engine.testing.running import run_test_file
from tests.support.model_server import unused_url
from tests.support.servers import wait_until
from tests.support.yaml_flows import approved, run_yaml, write

TOKEN = "hook-4711-abcdef"
REVIEWED = "steps: [{name: draft, shell: 'printf %s-%s private words', review: true}]"


@pytest.fixture
def hook(receiver):
    os.environ["HOOK"] = f"json://{receiver.place}/{TOKEN}"
    return receiver


def flow_with(notify, steps=REVIEWED):
    return f"name: Notes\nnotify: {notify}\n{steps}\n"


def test_reviews_that_open_together_share_one_notice_that_a_resume_does_not_repeat(hook):
    os.environ["FLOWDECK_URL"] = "https://flows.example.com/inbox/"
    steps = """steps:
      - loop: {over: [a, b, c], parallel: true}
        steps: [{name: draft, shell: 'printf %s-%s private words', review: "On {{item}}-secret?"}]
      - {name: last, approve: Publish it}"""
    result = run_yaml(flow_with("${HOOK}", steps))

    [notice] = hook.notices
    assert (result.status, result.warnings, notice["title"]) == ("waiting", [], "Notes waits for 3 answers")
    for review in result.reviews:
        assert f"flowdeck approve {review.id}\n" in notice["message"]
        assert f"\nhttps://flows.example.com/inbox/reviews/{review.id}\n" in notice["message"]
    assert "private-words" not in notice["message"] and "-secret" not in notice["message"]

    resume(result.id)
    resume(approve(result.reviews[0].id))
    assert len(hook.posts) == 1
    for review in result.reviews[1:]:
        approve(review.id)
    last = resume(result.id)
    assert last.reviews[0].id in hook.notices[1]["message"]
    assert (approved(last).status, len(hook.posts)) == ("completed", 2)


def test_a_review_is_announced_while_another_branch_still_works(hook, monkeypatch):
    monkeypatch.setattr(announcer, "_FIRST_GATHERING_SECONDS", 0.05)

    def work(context):
        return wait_until(lambda: hook.posts) and "went on"

    asked = Step(name="asked", executor=lambda context: "x", review=True)
    result = AgentFlow(steps=[parallel([asked, work])], notify=os.environ["HOOK"]).run()

    [notice] = hook.notices
    assert result.reviews[0].id in notice["message"]
    assert all(TOKEN.encode() not in file.read_bytes() for file in home().glob("flowdeck.db*"))


def test_endings_are_announced_as_chosen_and_leave_the_result_as_it_was(hook):
    steps = "steps: [{name: publish, shell: 'cat ready'}]"
    os.environ["FLOWDECK_NOTIFY"] = f"json://{hook.place}/operator, json://{hook.place}/deputy"
    failed = run_yaml(flow_with('{to: "${HOOK}", on: completed, content: true}', steps))
    assert sorted(post.path for post in hook.posts) == ["/deputy", "/operator"]
    assert (hook.notices[0]["type"], hook.titles[0]) == ("failure", "Notes has failed")
    assert "Cause: command, at publish" in hook.notices[0]["message"]
    assert "No such file" not in hook.notices[0]["message"]

    write("ready", "out now")
    done = resume(failed.id)
    assert [post.path for post in hook.posts[2:]] == [f"/{TOKEN}"]
    assert "│ out now" in hook.notices[2]["message"]
    with Client() as client:
        [listed] = client.history.stopped(5)
        assert (listed.status, client.history.preview_output(done.id)) == ("completed", "out now")
    assert get_run(done.id) == done
    resume(done.id)
    assert len(hook.posts) == 3


def test_a_limit_is_announced_once_for_each_budget(hook, model_server):
    model_server.script(lambda request: "fine")
    result = run_yaml(flow_with("${HOOK}", "budget: {calls: 1}\nsteps: [{action: a}, {action: b}, {action: c}]"))
    resume(result.id)
    assert hook.titles == ["Notes has stopped at a limit"]
    resume(result.id, budget={"calls": 2})
    assert "Its budget of 2 calls is spent." in hook.notices[1]["message"]
    assert f"flowdeck resume {result.id} --budget calls=N" in hook.notices[1]["message"]


def test_keys_reach_neither_the_store_nor_the_notice(hook):
    write(".env", f"PATH_PART={TOKEN}\nOTHER_API_KEY=sk-0123456789abcdef\n")
    del os.environ["HOOK"]
    steps = "steps: [{shell: 'cat .env', review: true}, {approve: More}]"
    result = run_yaml(flow_with(f'{{to: "json://{hook.place}/${{PATH_PART}}", content: true}}', steps))

    assert hook.posts[0].path == f"/{TOKEN}"
    assert "│ PATH_PART=[key hidden]\n│ OTHER_API_KEY=[key hidden]" in hook.notices[0]["message"]
    assert all(TOKEN.encode() not in file.read_bytes() for file in home().glob("flowdeck.db*"))

    write(".env", "PATH_PART=rotated-0815\n")
    assert (approved(result).status, hook.posts[1].path) == ("waiting", "/rotated-0815")


def test_a_notice_that_is_not_taken_is_a_warning_and_the_next_runner_tries_again(hook):
    hook.status = 500
    write("flow.yaml", flow_with(f'["${{HOOK}}", "{unused_url().replace("http", "json")}", "json://${{UNSET}}"]'))
    result = load_flow("flow.yaml").run(strict=True)

    assert sorted(result.warnings) == [
        "A notice cannot be sent to address 1 of `notify`: it answered with status 500.",
        "A notice cannot be sent to address 2 of `notify` (json): it could not be reached in time, or it refused.",
        "A notice cannot be sent to address 3 of `notify` (json): UNSET is not set, here or in .env.",
    ]
    with Client() as client:
        assert client.history.stopped(1)[0].warning_count == 3
    hook.status = 200
    resume(result.id)
    resume(result.id)
    assert (len(hook.posts), approved(result).status) == (2, "completed")


def test_an_ending_that_reached_nobody_is_sent_by_a_resume(hook):
    hook.status = 503
    result = run_yaml(flow_with('{to: "${HOOK}", on: [completed]}', "steps: [{shell: echo x}]"))
    hook.status = 200
    resume(result.id)
    resume(result.id)
    assert hook.titles == ["Notes has completed"] * 2


def test_a_run_goes_on_while_its_receiver_does_not_answer(hook, monkeypatch):
    monkeypatch.setattr(announcer, "_PATIENCE_SECONDS", 100)
    os.environ["HOOK"] += "?rto=100"
    hook.answers.clear()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_yaml, flow_with("${HOOK}"))
        wait_until(lambda: hook.posts)
        [review] = list_reviews()
        status_meanwhile = get_run(review.run).status
        approve(review.id)
        wait_until(lambda: get_run(review.run).status == "completed")
        hook.answers.set()
    assert (status_meanwhile, running.result().warnings, len(hook.posts)) == ("waiting", [], 1)


def test_a_receiver_that_never_answers_is_given_up(hook, monkeypatch):
    monkeypatch.setattr(announcer, "_PATIENCE_SECONDS", 0.1)
    hook.answers.clear()
    [warning] = run_yaml(flow_with("${HOOK}")).warnings
    assert warning == "A notice cannot be sent to `notify`: it did not answer in 0.1 seconds."


def test_going_on_without_the_variable_is_warned_of(hook):
    os.environ["FLOWDECK_NOTIFY"] = "${HOOK}"
    result = run_yaml("steps: [{approve: One}, {approve: Two}]")
    del os.environ["FLOWDECK_NOTIFY"]
    [warning] = approved(result).warnings
    assert warning.startswith("FLOWDECK_NOTIFY was set earlier in this run and is not here")


def test_a_rehearsal_a_test_and_an_evals_row_send_none(hook):
    os.environ["FLOWDECK_NOTIFY"] = f"json://{hook.place}"
    notify = '{to: ["${HOOK}", "${UNSET}"], on: [waiting, completed]}'
    flow = load_flow(write("flow.yaml", flow_with(notify)))
    test = write("flow.test.yaml", "name: waits\nexpect: {status: waiting}\nreplies: {draft: [x]}")

    assert flow.run(rehearse=True).status == "waiting"
    assert [case.misses for case in run_test_file(test)] == [[]]
    rows = write("rows.csv", "input,label\nx,y\n")
    assert evaluate(flow, rows, expect="label", yes=True).results[0].total == 1
    assert hook.posts == []


def test_a_kill_between_a_review_and_its_notice_still_ends_in_a_notice(hook):
    """Nobody resumes the run."""
    write(
        "steps.py",
        """
        import os, signal, time
        from flowdeck.engine import list_reviews

        def die(context):
            while not list_reviews():
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGKILL)
        """,
    )
    write("flow.yaml", flow_with("${HOOK}", "steps: [{parallel: [{approve: Go}, {function: 'steps.py:die'}]}]"))
    program = "from flowdeck.engine import load_flow\nfrom flowdeck.engine.notices import announcer\n"
    program += "announcer._FIRST_GATHERING_SECONDS = 100\nload_flow('flow.yaml').run()"

    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL

    [run] = list_runs()
    with Client() as client:
        wait_until(lambda: client.history.view(run.id).sent.announced)
        wait_until(lambda: get_run(run.id).status == "interrupted")
    [notice] = hook.notices
    assert list_reviews()[0].id in notice["message"]
