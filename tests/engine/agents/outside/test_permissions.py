"""Permission requests as confirmations, across runners and kills."""

from pathlib import Path

import pytest

from flowdeck.engine import UsageError, approve, cancel, get_run, reject, rerun, resume, say
from flowdeck.engine.agents.outside import changes, reports
from flowdeck.engine.base.accounts import account_name
from tests.support.outside import (
    FakeAgent,
    changes_of,
    next_review,
    run_agent,
    staying_runner,
    undo,
    wait_until,
    write_flow,
)
from tests.support.yaml_flows import approved, lines, rejected

EDIT = {"edit": "app.py", "old": "x = 1", "new": "x = 2"}
COUNT = {"run": "echo ran >> log"}


@pytest.fixture
def app():
    Path("app.py").write_text("top\nx = 1\n")
    return Path("app.py")


def test_an_edit_approved_after_the_runner_left_is_made_shown_and_undone(app):
    coder = FakeAgent([EDIT, "Done."])
    waiting = run_agent(coder, step=f"approvers: {account_name()}")
    [review] = waiting.reviews
    assert (review.kind, review.message) == ("confirm", "Allow coder to change app.py?")
    assert review.approvers == [account_name()]
    assert " top\n-x = 1\n+x = 2\n" in review.diff
    assert (coder.logged("cancelled"), coder.survivors, app.read_text()) == ([True], [], "top\nx = 1\n")
    with pytest.raises(UsageError):
        approve(review.id, edit="x = 3")
    result = approved(waiting)
    assert (result.output, app.read_text()) == ("Done.", "top\nx = 2\n")
    assert (coder.logged("loaded"), coder.logged("chosen")) == (["session-1"], ["id-allow_once"])
    assert "approved" in coder.prompts[1]
    assert changes_of(result.id).diff == review.diff
    assert (undo(result.id), app.read_text()) == (["app.py"], "top\nx = 1\n")


def test_a_stored_answer_is_applied_once():
    result = approved(run_agent(FakeAgent([COUNT], [COUNT, COUNT, "Done."])))
    assert (result.status, lines()) == ("waiting", ["ran"])
    assert result.reviews[0].kind == "confirm"


def test_a_stored_answer_does_not_cover_another_command():
    result = approved(run_agent(FakeAgent([COUNT], [{"run": "echo other >> log"}])))
    assert (result.reviews[0].content, lines()) == ({"command": "echo other >> log"}, [])


def test_a_stored_answer_does_not_cover_the_edit_of_a_file_that_has_changed(app):
    waiting = run_agent(FakeAgent([EDIT, "Done."]))
    app.write_text("mine\nx = 1\n")
    assert " mine\n" in approved(waiting).reviews[0].diff
    assert app.read_text() == "mine\nx = 1\n"


def test_a_refusal_and_its_note_reach_the_agent_and_hold_if_it_asks_again():
    coder = FakeAgent([COUNT, "I could not."])
    result = rejected(run_agent(coder), "Not now")
    assert (result.output, lines(), coder.logged("chosen")) == ("I could not.", [], ["id-reject_once"])
    assert "Not now" in coder.prompts[1]


@pytest.mark.parametrize("rules", ["allow: ['touch *']", "tools: [{name: run_command, allow: ['touch *']}]"])
def test_allow_rules_are_kept_on_our_side(rules):
    coder = FakeAgent([{"run": "touch a"}, {"run": "touch b; touch c"}])
    result = run_agent(coder, agent=rules)
    assert (Path("a").exists(), Path("b").exists()) == (True, False)
    assert result.reviews[0].content == {"command": "touch b; touch c"}


def test_always_is_kept_on_our_side():
    coder = FakeAgent([COUNT, COUNT, "Done."])
    assert approved(run_agent(coder), always=True).output == "Done."
    assert (lines(), coder.logged("chosen")) == (["ran", "ran"], ["id-allow_once"] * 2)


def test_edits_made_without_asking_count_as_far_as_they_are_reported(app):
    again = {"edit": "app.py", "old": "x = 2", "new": "x = 3"}
    steps = [step | {"unasked": True} for step in (EDIT, again, {"edit": "new.py", "new": "y\n"})]
    result = run_agent(FakeAgent([*steps, "Done."]))
    assert sorted(undo(result.id)) == ["app.py", "new.py"]
    assert (app.read_text(), Path("new.py").exists()) == ("top\nx = 1\n", False)


@pytest.mark.parametrize("first_seen", [b"top\nx = 2\n", b""], ids=["already edited", "half written"])
def test_a_file_that_was_read_too_late_is_not_taken_for_its_first_content(app, monkeypatch, first_seen):
    readings = iter([first_seen])
    monkeypatch.setattr(reports, "content_of", lambda _: next(readings, b"top\nx = 3\n"))
    monkeypatch.setattr(changes, "content_of", lambda _: b"top\nx = 3\n")
    again = {"edit": "app.py", "old": "x = 2", "new": "x = 3"}
    result = run_agent(FakeAgent([EDIT | {"unasked": True}, again | {"unasked": True}, "Done."]))
    undo(result.id)
    assert app.read_text() == "top\nx = 1\n"


def test_a_message_sent_while_it_waits_goes_with_the_decision():
    coder = FakeAgent([COUNT, "Done."])
    waiting = run_agent(coder)
    say(waiting.id, "Mind the tests")
    assert approved(waiting).output == "Done."
    assert coder.prompts[1].startswith("Mind the tests")


def test_a_runner_that_stays_answers_the_open_request_and_survives_a_kill(app):
    coder = FakeAgent([COUNT, {"run": "rm app.py"}, "Fine.", EDIT], [EDIT, "Done."])
    with staying_runner(write_flow(coder.command)) as (run_id, runner):
        approve(next_review(run_id).id)
        reject(next_review(run_id).id)
        review = next_review(run_id)
        runner.kill()
    assert (len(coder.prompts), lines()) == (1, ["ran"])
    result = resume(approve(review.id))
    assert (result.output, app.read_text(), lines(), coder.survivors) == ("Done.", "top\nx = 2\n", ["ran"], [])


def test_a_turn_that_a_kill_cut_off_is_a_question():
    coder = FakeAgent([{"hang": True}], ["Done."])
    with staying_runner(write_flow(coder.command)) as (run_id, _):
        wait_until(lambda: coder.logged("hanging"))
    again = rerun(run_id)
    for waiting in (again, rerun(again.id), resume(run_id)):
        assert (waiting.reviews[0].kind, len(coder.prompts), coder.survivors) == ("in_flight", 1, [])
    assert approved(waiting, values={"choice": "retry"}).output == "Done."
    assert "interrupted" in coder.prompts[1]
    assert approved(again, values={"choice": "skip"}).status == "completed" and len(coder.prompts) == 2


def test_say_now_and_cancel_reach_it_and_end_its_whole_tree():
    coder = FakeAgent([{"hang": True}])
    with staying_runner(write_flow(coder.command)) as (run_id, _):
        wait_until(lambda: coder.logged("hanging"))
        say(run_id, "Change of plan", now=True)
        wait_until(lambda: len(coder.logged("hanging")) == 2)
        cancel(run_id)
    assert coder.prompts[1].startswith("Change of plan")
    assert (get_run(run_id).status, coder.logged("cancelled"), coder.survivors) == ("cancelled", [True, True], [])
