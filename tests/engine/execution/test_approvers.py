"""`approvers`: who may answer a pause, on every way in."""

from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest
import yaml

from flowdeck.engine import (
    AgentFlow,
    Approve,
    FlowError,
    Gate,
    Shell,
    UsageError,
    approve,
    get_run,
    load_flow,
    parse_flow,
    reject,
    rerun,
    resume,
    say,
)
from flowdeck.engine.api.client import Client
from flowdeck.engine.api.flows import check_file, flow_schema
from flowdeck.engine.base.accounts import account_name
from flowdeck.engine.testing.running import run_test_file
from tests.support.model_server import Answer
from tests.support.yaml_flows import lines, run_yaml, write

EVERY_KIND = """
approvers: ana
steps:
  - parallel:
      - {name: review, shell: echo a, review: {approvers: [ben, "{{lead}}"]}}
      - {name: confirm, shell: echo a, confirm: true, approvers: "ben, cy"}
      - {approve: "Go?", approvers: [cy]}
      - ask: {fields: {x: string}}
      - {name: choose, route: {a: [shell: echo a]}, choose: {approvers: [dee]}}
      - {name: error, shell: exit 1, on_error: pause}
      - {name: round, repeat: {steps: [shell: echo a], review_each: {approvers: [eve]}}}
      - {name: inner, include: inner.yaml, confirm: {when: false}}
      - name: rows
        loop: {over: [{boss: fay}, {boss: [gus, hal]}], parallel: true}
        steps: [{name: row, shell: echo a, review: {approvers: "{{item.boss}}"}}]
"""


def answer_as(name, review, **answer):
    with Client(by=name) as client:
        client.reviews.approve(client.reviews.find(review.id), **answer)
    return resume(review.run)


def command(text):
    return Answer(calls=[("run_command", {"command": text})])


def test_each_kind_of_pause_takes_the_nearest_list():
    write("inner.yaml", "approvers: [ivy]\nsteps: [approve: true]")
    jsonschema.validate(yaml.safe_load(EVERY_KIND), flow_schema())
    waiting = run_yaml(EVERY_KIND, lead="Zoë")
    assert {review.address.removeprefix("parallel/"): review.approvers for review in waiting.reviews} == {
        "review": ["ben", "Zoë"],
        "confirm": ["ben", "cy"],
        "approve": ["cy"],
        "ask": ["ana"],
        "choose": ["dee"],
        "error": ["ana"],
        "round/1": ["eve"],
        "inner/approve": ["ivy"],
        "rows/1/row": ["fay"],
        "rows/2/row": ["gus", "hal"],
    }
    for review in waiting.reviews:
        for answer in (approve, reject):
            with pytest.raises(UsageError, match=f"may answer, and you are {account_name()}") as refused:
                answer(review.id)
            assert refused.value.code == "not_allowed"
    first = next(review for review in waiting.reviews if review.step == "review")
    assert len(answer_as("ZOE\u0308", first).reviews) == len(waiting.reviews) - 1
    with Client() as client:
        assert "Only ben or Zoë may answer." in client.history.export_report(waiting.id)


def test_the_name_is_the_accounts_and_not_the_terminals(monkeypatch):
    for variable in ("USER", "LOGNAME"):
        monkeypatch.setenv(variable, "ana")
    steps = [Approve(approvers=[account_name()]), Shell(command="echo a", confirm=Gate(approvers=["ana"]))]
    flow = AgentFlow(steps=steps)
    waiting = flow.resume(approve(flow.run().reviews[0].id))
    with pytest.raises(UsageError, match="Only ana may answer"):
        approve(waiting.reviews[0].id)
    with Client() as client:
        assert f"**Approved** by {account_name()} at" in client.history.export_report(waiting.id)


def test_one_forbidden_review_among_many_answers_none_however_long_its_list():
    crowd = [f"person-{number}@example.com" for number in range(200)]
    flow = "steps: [{loop: {over: people, parallel: true}, steps: [{shell: echo, review: {approvers: '{{item}}'}}]}]"
    waiting = run_yaml(flow, people=[["ana"], crowd])
    with Client(by="ana") as client:
        found = client.reviews.outputs_of(waiting.id)
        for answer in (client.reviews.approve_all, client.reviews.reject_all):
            with pytest.raises(UsageError, match="None of the reviews was answered"):
                answer(found)
        assert len(get_run(waiting.id).reviews) == 2
        theirs = [review for review in found if review.pause.approvers == crowd]
        assert replace(client, by=crowd[-1]).reviews.approve_all(theirs) == theirs != []


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        ("{approve: {approvers: []}}", "at least one"),
        ("{approve: {approvers: ['']}}", "takes text|a name in each"),
        ("{approve: {approvers: }}", "`approvers` is empty"),
        ("{approve: {approver: ana}}", "Did you mean `approvers`"),
        ("{shell: deploy, approvers: [ana]}", "nothing here asks"),
    ],
)
def test_a_list_that_would_hold_nothing_back_is_refused(step, problem):
    with pytest.raises((FlowError, UsageError), match=problem):
        parse_flow(f"steps: [{step}]").run()


@pytest.mark.parametrize("value", ["", " , ", [], None, {"name": "ana"}])
def test_a_value_that_names_nobody_fails_the_step(value):
    failed = run_yaml("steps: [approve: {approvers: '{{row.boss}}'}]", row={"boss": value})
    assert (failed.status, failed.reviews) == ("failed", [])
    assert check_file(Path("flow.yaml")).needed == ["row"]


@pytest.mark.parametrize("step", ["shell: echo x >> log, review", "shell: echo x >> log, confirm", "approve"])
def test_a_rerun_carries_an_answer_only_while_its_person_is_an_approver(step):
    def flow(options):
        write("flow.yaml", f"steps: [{{{step}: {options}}}]")

    flow("true")
    run = answer_as("ana", load_flow("flow.yaml").run().reviews[0])
    flow("{approvers: [ana]}")
    # Where anyone could answer, anyone could have called themselves ana.
    run = answer_as("ana", rerun(run.id).reviews[0])
    flow("{approvers: [ben, ana]}")
    run = rerun(run.id)
    assert run.status == "completed"
    flow("{approvers: [ben]}")
    assert [review.approvers for review in rerun(run.id).reviews] == [["ben"]]


def test_an_approval_follows_the_same_content_only_to_an_item_of_the_same_approver():
    flow = "steps: [{loop: {over: people}, steps: [{shell: echo same, review: {approvers: '{{item}}'}}]}]"
    done = answer_as("ana", run_yaml(flow, people=["ana"]).reviews[0])
    assert [review.approvers for review in rerun(done.id, variables={"people": ["ben"]}).reviews] == [["ben"]]


def test_a_python_flow_whose_list_was_edited_asks_the_new_people():
    def flow(*names):
        text = f"from flowdeck.engine import *\nflow = AgentFlow(steps=[Approve(), Approve()], approvers={names!r})"
        return write("flow.py", text)

    waiting = answer_as("ana", load_flow(flow("ana")).run().reviews[0])
    flow("ana", "ben")
    assert [(each.address, each.approvers) for each in resume(waiting.id).reviews] == [("approve~2", ["ana", "ben"])]


def test_always_covers_only_the_calls_that_its_person_may_confirm(model_server):
    flow = """
    model: gpt-4o
    agents:
      open: {tools: [run_command]}
      guarded: {tools: [{name: run_command, confirm: {approvers: [%s]}}]}
    steps: [agent: open, agent: guarded, agent: guarded, {agent: open, approvers: [ben]}]
    """
    model_server.script(*[command("echo x >> log"), "Done."] * 4)
    run = run_yaml(flow % "ana", "Go")
    for name, ran in (("ana", 1), ("ana", 3), ("ben", 4)):
        run = answer_as(name, run.reviews[0], always=True)
        assert len(lines()) == ran
    assert rerun(run.id).status == "completed"


def test_always_answers_no_open_confirmation_of_other_people(model_server):
    model_server.script(command("echo x >> log"), command("echo x >> log"), "Done.")
    waiting = run_yaml(
        """
        model: gpt-4o
        agents: {coder: {tools: [run_command]}}
        steps: [parallel: [{agent: coder, approvers: ana}, {agent: coder, approvers: ben}]]
        """,
        "Go",
    )
    anas = next(review for review in waiting.reviews if review.approvers == ["ana"])
    assert [review.approvers for review in answer_as("ana", anas, always=True).reviews] == [["ben"]]
    assert lines() == ["x"]


def test_a_follow_up_keeps_the_approvers_of_its_step(model_server):
    model_server.script("Hello.", Answer(calls=[("ask_user", {"question": "Which?"})]))
    flow = "model: gpt-4o\nagents: {aide: {tools: [ask_user]}}\nsteps: [{steps: [agent: aide], approvers: [ana]}]"
    assert say(run_yaml(flow, "Hi").id, "Go on").reviews[0].approvers == ["ana"]


def test_only_who_confirmed_a_command_may_run_it_again():
    step = "{shell: sleep 9, timeout: 0.05, confirm: {approvers: [ana]}%s}"
    failed = answer_as("ana", run_yaml(f"steps: [{step % ''}]").reviews[0])
    paused = answer_as("ana", run_yaml(f"steps: [{step % ', on_error: pause'}]").reviews[0])
    asked = [(review.kind, review.approvers) for run in (resume(failed.id), paused) for review in run.reviews]
    assert asked == [("in_flight", ["ana"]), ("error", ["ana"])]


def test_a_rehearsal_holds_to_the_list_and_a_test_can_name_who_answers():
    write("flow.yaml", "steps: [approve: {approvers: [ana, ben], timeout: 999, on_timeout: approve}]")
    cases = """
    - answers: {approve: approve}
    - {answers: {approve: {by: ben, reject: "No"}}, expect: {status: cancelled, error: rejected by ben}}
    - answers: {approve: {by: cy}}
    """
    misses = [case.misses for case in run_test_file(write("flow.test.yaml", cases))]
    assert misses == [[], [], ["answers.approve: Only ana or ben may answer at approve, and not cy"]]
    with pytest.raises(UsageError, match="Only ana may"):
        approve(parse_flow("steps: [approve: {approvers: ana}]").run(rehearse=True).reviews[0].id)


def test_a_timeout_that_approves_says_that_no_approver_did():
    flow = parse_flow("steps: [approve: {approvers: [ana], timeout: 0.01, on_timeout: approve}]")
    run = flow.run()
    while run.status != "completed":
        assert run.status in ("waiting", "running")
        run = flow.resume(run.id)
    assert "it went ahead without its approvers" in run.warnings[0]
