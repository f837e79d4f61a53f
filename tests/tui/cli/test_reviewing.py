import os
import shlex
import tracemalloc
from pathlib import Path

import pytest

from flowdeck.engine import AgentFlow, Step, get_run, loop
from tests.support.servers import wait_until
from tests.support.yaml_flows import lines, write

REVIEWED = """
    steps:
      - {name: draft, shell: "echo draft >> log; echo text", review: "Good enough?"}
      - {name: send, shell: "echo {{draft_output}} >> log; echo sent"}
"""


@pytest.fixture
def waiting(flowdeck):
    def run(flow=REVIEWED):
        said = flowdeck("run", write("flow.yaml", flow), "--json")
        assert said.code == 3, said.err
        return said.json["id"], said.json["reviews"][0]["id"]

    return run


def test_an_approval_sets_the_run_going_and_a_second_answer_is_refused(flowdeck, waiting):
    run, review = waiting()
    [listed] = flowdeck("reviews", "--json").json
    assert listed.items() >= {"id": review, "step": "draft", "kind": "review", "content": "text"}.items()
    assert flowdeck("approve", review[:5], "--edit", "edited").code == 0
    for verb in ("approve", "reject"):
        again = flowdeck(verb, review)
        assert again.code == 2 and "already answered: approved by" in again.err
    wait_until(lambda: get_run(run).status == "completed")
    assert lines() == ["draft", "edited"] and flowdeck("reviews", "--json").json == []
    assert flowdeck("resume", run).out == "sent\n"


def test_a_rejected_confirmation_runs_nothing_and_resume_exits_5(flowdeck, waiting):
    run, review = waiting("steps: [{parallel: [{steps: [{shell: [touch, marker], confirm: true}]}, {shell: 'true'}]}]")
    assert flowdeck("reject", review, "--note", "not today").code == 0
    said = flowdeck("resume", run, "--json")
    assert said.code == 5 and "not today" in said.json["error"] and not Path("marker").exists()


def test_an_answer_that_does_not_fit_is_not_recorded(flowdeck, waiting):
    run, review = waiting("steps: [{ask: {message: How many, fields: {n: {type: integer}}}}]")
    assert f"flowdeck approve {review} --set n=VALUE" in flowdeck("reviews").out
    for flags in ([], ["--set", "n=many"], ["--set", "m=1"], ["--set", "n"], ["--edit", "1"]):
        assert flowdeck("approve", review, *flags).code == 2
    assert review in flowdeck("approve", run).err
    assert flowdeck("approve", review, "--set", "n=3").code == 0
    assert flowdeck("resume", run, "--json").json["variables"]["n"] == 3


def test_a_printed_command_works_as_it_stands(flowdeck, waiting):
    run, _ = waiting(
        """steps: [{choose: true, route: {"it's late": [{shell: echo late}], other: [{shell: echo no}]}}]"""
    )
    command = next(line for line in flowdeck("reviews").out.splitlines() if "flowdeck approve" in line)
    assert flowdeck(*shlex.split(command, comments=True)[1:]).code == 0
    assert flowdeck("resume", run).out == "late\n"


def test_a_long_output_is_cut_in_the_list_and_whole_on_its_own(flowdeck, waiting):
    _, review = waiting("steps: [{shell: [seq, '100'], review: true}]")
    listed = flowdeck("reviews").out
    assert "│ 100" not in listed and f"flowdeck reviews {review}" in listed
    assert "│ 100" in flowdeck("reviews", review).out


def test_without_its_key_an_answer_is_kept_and_the_run_resumes_later(flowdeck, waiting, model_server):
    flow = "{model: {model: openai/x, api_key_env: DESK_KEY}, steps: [{approve: Go}, {action: Hello}]}"
    os.environ["DESK_KEY"] = "secret-1"
    run, review = waiting(flow)
    del os.environ["DESK_KEY"]
    said = flowdeck("approve", review)
    assert said.code == 0 and "DESK_KEY" in said.err and said.last_line.endswith(f"flowdeck resume {run}")
    refused = flowdeck("resume", run, "--json")
    assert (refused.code, refused.json["id"], refused.json["reviews"]) == (2, run, [])
    write(".env", "DESK_KEY=secret-1")
    assert flowdeck("resume", run).code == 0 and len(model_server.requests) == 1


def test_cancel_closes_a_waiting_run_and_its_reviews(flowdeck, waiting):
    run, review = waiting()
    assert flowdeck("watch", run).code == 3
    assert flowdeck("cancel", run, "--json").json["status"] == "cancelled"
    assert [flowdeck(*words).code for words in (["approve", review], ["cancel", run], ["resume", run])] == [2, 2, 5]


def test_of_two_answers_at_one_moment_one_wins(flowdeck, start, waiting):
    run, review = waiting()
    rivals = {text: start("approve", review, "--edit", text) for text in ("one", "two")}
    codes = {rival.finish().code: text for text, rival in rivals.items()}
    assert codes.keys() == {0, 2}
    assert flowdeck("resume", run).code == 0 and lines() == ["draft", codes[0]]


def test_the_listing_holds_one_large_review_at_a_time(flowdeck):
    def draft(context):
        return f"line {context.variables['item']}\n" * 40_000

    run = AgentFlow(steps=[loop(Step(executor=draft, review=True), over=list(range(20)), parallel=True)]).run()
    flowdeck("reviews", run.reviews[0].id)

    tracemalloc.start()
    said = flowdeck("reviews")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert said.out.count("to read all of it") == 20 and "│ line 19\n" in said.out
    assert peak < sum(len(review.content) for review in run.reviews) / 2
