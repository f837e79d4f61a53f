"""What must hold of a team whatever its leader does, on the scripted model."""

import pytest
from pydantic import ValidationError

from flowdeck.engine import Agent, AgentFlow, Team, ToolUse, approve, reject
from tests.support.scripted import play, prompts_of, view_of


def pay() -> str:
    """Pays the bill."""
    return "paid"


PAYER = Agent(name="payer", tools=[ToolUse(function=pay, confirm=True)])
PAYING = [{"call": "pay"}, "the bill is paid"]


def desk(mode, *members, **options):
    members = [Agent(name=each) if isinstance(each, str) else each for each in members or "ab"]
    return AgentFlow(steps=[Team(name="desk", mode=mode, members=members, **options)])


def create(title, assignee="a", **more):
    return {"create_task": {"title": title, "assignee": assignee, **more}}


def execute(title):
    return {"execute_task": {"task_id": title}}


def finish(summary="Done."):
    return {"call": {"mark_all_complete": {"summary": summary}}}


def told(result, address="desk"):
    """Every tool result that the last call of this node was sent."""
    node = view_of(result).nodes[address]
    return [message.text for message in node.messages_of(node.attempts[-1]) if message.role == "tool"]


def board(result):
    return {row["title"]: row["status"] for row in view_of(result).nodes["desk"].note("board").values["tasks"]}


def test_two_members_cannot_share_an_id():
    with pytest.raises(ValidationError, match="two members have the id 'a'"):
        desk("coordinate", "a", "a")


@pytest.mark.parametrize("first", ["nobody", "a"], ids=["an unknown member", "a member that fails"])
def test_an_error_is_never_a_routing_teams_answer(first):
    leader = [{"delegate": {first: "x"}}, {"delegate": {"b": "x"}}]
    result = play(desk("route"), {"desk": leader, "a": {"error": "HTTP 500"}, "b": "fixed"})
    assert result.output == "fixed" and told(result)[0].startswith("Error:")


def test_a_failure_is_labelled_among_a_broadcasts_answers():
    result = play(desk("broadcast"), {"desk": [{"delegate": "x"}, "ok"], "a": {"error": "HTTP 500"}, "b": "yes"})
    assert told(result) == [
        "## a\nError: the member a failed and gave no answer. openai/gpt-6-luna: HTTP 500\n\n## b\nyes"
    ]


def test_two_routed_answers_are_labelled():
    result = play(desk("route"), {"desk": {"delegate": {"a": "x", "b": "y"}}, "a": "one", "b": "two"})
    assert result.output == "## a\none\n\n## b\ntwo"


def test_a_leader_cannot_reach_past_a_team_to_its_members():
    result = play(
        desk("coordinate", Team(name="inner", members=[Agent(name="a")])), {"desk": [{"delegate": {"a": "x"}}, "ok"]}
    )
    assert "'a' is not one of ['inner']" in told(result)[0] and result.usage.calls == 2


def test_one_turn_cannot_go_past_max_delegations_and_a_last_answer_completes_the_run():
    leader = [{"delegate": [{"a": "1"}, {"a": "2"}, {"a": "3"}]}, "enough"]
    result = play(desk("coordinate", max_delegations=2), {"desk": leader, "a": "done"})
    assert (result.status, result.output) == ("completed", "enough") and "max_delegations (2)" in result.warnings[-1]
    assert told(result)[:2] == ["done", "done"] and "did not run" in told(result)[2]


def test_a_call_with_a_name_that_no_tool_could_have_is_not_sent_back_as_it_is():
    result = play([Agent(name="a")], {"a": [{"call": {"functions.look up": {}}}, "ok"]})
    node = view_of(result).nodes["a"]
    *_, asked, answered = (message.as_chat() for message in node.messages_of(node.attempts[-1]))
    assert asked["tool_calls"][0]["function"]["name"] == "functions_look_up"
    assert "no tool 'functions.look up'" in answered["content"]


def test_a_task_is_blocked_until_what_it_needs_is_done_and_then_gets_its_result():
    calls = [create("Facts"), create("Report", "b", depends_on=["Facts"]), *map(execute, ("Report", "Facts", "Report"))]
    result = play(desk("tasks"), {"desk": [{"call": calls}, finish()], "a": "42"})
    assert "it waits for" in told(result)[2]
    assert prompts_of(result, "desk/b") == ["Report\n\nResult of Facts:\n42"]
    assert (result.output, board(result)) == ("Done.", {"Facts": "completed", "Report": "completed"})


def test_unknown_and_circular_dependencies_and_unknown_assignees_are_refused():
    calls = [create("One", depends_on=["Two"]), create("One", depends_on=["one"]), create("One", "nobody")]
    result = play(desk("tasks"), {"desk": [{"call": calls}, "Nothing to do."]})
    unknown, circular, unassigned = told(result)
    assert "unknown task 'Two'" in unknown and "circular" in circular and "'nobody' is not one of" in unassigned
    assert board(result) == {}


def test_a_repeated_title_is_the_same_task_and_notes_reach_its_member():
    note = {"add_task_note": {"task_id": "Facts", "note": "Be brief"}}
    calls = [create("Facts"), create("FACTS"), note, execute("Facts"), execute("Facts"), "list_tasks"]
    result = play(desk("tasks"), {"desk": [{"call": calls}, finish()], "a": "42"})
    assert prompts_of(result, "desk/a") == ["Facts\n\nBe brief"]
    _, again, _, _, rerun, listed = told(result)
    assert "exists already" in again and "cannot run again" in rerun and "result: 42" in listed


@pytest.mark.parametrize("ending", [finish(), "Done."], ids=["mark_all_complete", "text"])
def test_a_board_with_a_failed_task_does_not_complete(ending):
    result = play(desk("tasks"), {"desk": [{"call": [create("Facts"), execute("Facts")]}, ending], "a": {"error": "x"}})
    assert result.status == "failed" and "failed tasks: Facts" in result.error


def test_a_failed_task_can_be_given_to_another_member():
    again = {"execute_task": {"task_id": "Facts", "member_id": "b"}}
    replies = {"desk": [{"call": [create("Facts"), execute("Facts"), again]}, finish()], "a": {"error": "x"}}
    assert play(desk("tasks"), replies).status == "completed"


@pytest.mark.parametrize("ending", [finish(), "Done."], ids=["mark_all_complete", "text"])
def test_a_leader_that_insists_on_finishing_with_an_open_task_leaves_a_warning(ending):
    result = play(desk("tasks"), {"desk": [{"call": create("Facts")}, finish(), ending]})
    assert result.output == "Done." and "still open" in told(result)[-1] and "not done" in result.warnings[-1]


def test_a_board_that_keeps_an_open_task_to_the_cap_is_a_limit():
    result = play(desk("tasks", leader=Agent(max_iter=3)), {"desk": [{"call": create("Facts")}, "Done."]})
    assert result.status == "limit" and "max_iter (3)" in result.error and "Facts" in result.error


def test_a_board_that_used_every_delegation_may_still_be_closed():
    replies = {"desk": [{"call": [create("Facts"), execute("Facts")]}, finish("Just enough.")]}
    assert play(desk("tasks", max_delegations=1), replies).output == "Just enough."


def test_each_run_of_a_team_has_a_fresh_board_and_count():
    [step] = desk("tasks", max_delegations=1).steps
    work = {"call": [create("Facts"), execute("Facts")]}
    result = play([step, step], {"desk": [work, finish("first"), work, finish("second")]})
    assert (result.output, result.usage.calls) == ("second", 6)


def after_approval(flow, replies):
    waiting = play(flow, replies | {"payer": PAYING})
    [review] = waiting.reviews
    assert (waiting.status, review.kind) == ("waiting", "confirm") and review.address.endswith("payer/pay")
    return flow.resume(approve(review.id))


def test_a_pause_in_a_broadcast_loses_no_other_answer():
    result = after_approval(desk("broadcast", "a", PAYER), {"desk": [{"delegate": "x"}, "ok"], "a": "early"})
    assert told(result) == ["## a\nearly\n\n## payer\nthe bill is paid"] and result.usage.calls == 5


def test_after_a_pause_in_a_nested_route_the_member_still_answers_directly():
    flow = desk("route", Team(name="inner", mode="route", members=[PAYER]))
    result = after_approval(flow, {"desk": {"delegate": {"inner": "x"}}, "inner": {"delegate": {"payer": "x"}}})
    assert (result.output, result.usage.calls) == ("the bill is paid", 4)


def test_a_paused_task_completes_before_the_leaders_next_call_sees_the_board():
    calls = [create("Pay", "payer"), create("Other"), execute("Pay"), execute("Other")]
    flow = desk("tasks", "a", PAYER)
    waiting = play(flow, {"desk": [{"call": calls}, finish()], "payer": PAYING})
    assert board(waiting) == {"Pay": "in_progress", "Other": "pending"}
    result = flow.resume(approve(waiting.reviews[0].id))
    assert (result.output, board(result)) == ("Done.", {"Pay": "completed", "Other": "completed"})


def test_a_refusal_reaches_the_member_with_its_note():
    flow = desk("coordinate", PAYER)
    waiting = play(flow, {"desk": [{"delegate": {"payer": "x"}}, "ok"], "payer": PAYING})
    result = flow.resume(reject(waiting.reviews[0].id, note="too dear"))
    [refusal] = told(result, "desk/payer")
    assert "did not run" in refusal and "too dear" in refusal


@pytest.mark.parametrize(("leader", "status"), [({}, "completed"), ({"max_iter": 20}, "limit")])
def test_a_higher_max_delegations_lifts_a_cap_on_turns_that_nobody_set(leader, status):
    flow = desk("coordinate", max_delegations=30, leader=Agent(**leader))

    assert play(flow, {"desk": [{"delegate": {"a": "Go"}}] * 25 + ["Done."]}).status == status
