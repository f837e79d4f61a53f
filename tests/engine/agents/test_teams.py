"""Each mode of a team, over HTTP through LiteLLM."""

import json
import threading

import pytest

from flowdeck.engine import Agent, AgentFlow, Step, Team
from tests.support.gateway import SCORE
from tests.support.model_server import Answer, Refusal, call, delegate
from tests.support.scripted import view_of

pytestmark = pytest.mark.usefixtures("through_litellm", "short_backoff")

LEADER = "You lead a team"


def member(name, **more):
    return Agent(name=name, instructions=f"I am {name}.", **more)


def team(*members, name="desk", **options):
    return Team(name=name, members=[member(each) if isinstance(each, str) else each for each in members], **options)


def run(desk, **step):
    return AgentFlow(steps=[Step(team=desk, **step)]).run("the request")


def prompts_to(server, name):
    return [request.prompt for request in server.requests if request.system == f"I am {name}."]


def together(count):
    """A reply that comes only once this many requests are open at the same time."""
    barrier = threading.Barrier(count, timeout=30)

    def reply(request):
        barrier.wait()
        return f"{request.system} Done: {request.prompt}"

    return reply


def test_a_coordinating_leader_runs_a_turns_delegations_at_once_and_answers_itself(model_server):
    model_server.script(delegate(writer="Draft", checker="Check"), "All good.", to=LEADER)
    model_server.script(together(2))
    result = run(team("writer", "checker"))
    assert (result.status, result.output, result.usage.calls) == ("completed", "All good.", 4)
    assert model_server.requests[-1].tool_results == ["I am writer. Done: Draft", "I am checker. Done: Check"]
    writer = view_of(result).nodes["desk/writer"]
    assert (writer.kind, writer.detail["task"], writer.usage.tokens) == ("delegation", "Draft", 15)


def test_a_routing_leader_that_makes_up_a_member_is_corrected_and_then_steps_aside(model_server):
    model_server.script(delegate(**{"not-sales": "Fix"}), delegate(repairs="Fix"), "never asked", to=LEADER)
    model_server.script("fixed")
    result = run(team("sales", "repairs", respond_directly=True))
    assert (result.output, result.usage.calls) == ("fixed", 3)
    first, second = model_server.sent_to(LEADER)
    offered = first.tools["delegate_task_to_member"]["parameters"]["properties"]["member_id"]
    assert offered["enum"] == ["sales", "repairs"]
    assert second.prompt.startswith("Error:") and "'sales', 'repairs'" in second.prompt


def test_a_routed_member_gives_the_shape_that_was_asked_of_the_team(model_server):
    model_server.script(delegate(judge="Score it"), to=LEADER)
    model_server.script('{"score": 7}')
    assert run(team("judge", mode="route"), output_json=SCORE).output == {"score": 7}


def test_a_broadcast_reaches_all_at_once_and_the_answers_are_labelled(model_server):
    model_server.script(call("delegate_task_to_members", task="Vote"), lambda request: request.prompt, to=LEADER)
    model_server.script(together(3))
    result = run(team("a", "b", "c", mode="broadcast"))
    assert result.output == "\n\n".join(f"## {name}\nI am {name}. Done: Vote" for name in "abc")


def test_a_task_board_frees_dependents_and_hands_them_the_results(model_server):
    plan = [
        ("create_task", {"title": "Facts", "assignee": "researcher"}),
        ("create_task", {"title": "Figures", "assignee": "researcher"}),
        ("create_task", {"title": "Report", "assignee": "writer", "depends_on": ["Facts", "Figures"]}),
    ]
    model_server.script(
        Answer(calls=plan),
        call("execute_tasks_parallel", task_ids=["Facts", "Figures"]),
        call("execute_task", task_id="Report", member_id="writer"),
        call("mark_all_complete", summary="Reported."),
        to=LEADER,
    )
    model_server.script(together(2), to="I am researcher")
    model_server.script("the report", to="I am writer.")
    result = run(team(member("researcher", goal="Find"), member("writer", goal="Write"), mode="tasks"))
    assert (result.output, result.usage.calls) == ("Reported.", 7)
    [asked] = model_server.sent_to("I am writer.")
    assert "Done: Facts" in asked.prompt and "Done: Figures" in asked.prompt
    assert len(model_server.requests[0].tools) == 7
    assert [row["status"] for row in view_of(result).nodes["desk"].note("board").values["tasks"]] == ["completed"] * 3


def test_a_nested_team_has_its_own_leader_and_inherits_the_model(model_server):
    model_server.script(delegate(inner="Write it"), "Outer answer.", to="Lead the outer team.")
    model_server.script(delegate(writer="Draft"), "Inner answer.", to="Lead the inner team.")
    inner = team(member("writer", llm={"temperature": 0}), name="inner", instructions="Lead the inner team.")
    result = run(team(inner, instructions="Lead the outer team.", llm="openai/gpt-4o"))
    assert result.output == "Outer answer." and model_server.requests[-1].tool_results == ["Inner answer."]
    assert [request.body["model"] for request in model_server.requests] == ["gpt-4o"] * 5
    nodes = view_of(result).nodes
    assert [nodes[address].usage.calls for address in ("desk/inner/writer", "desk/inner", "desk")] == [1, 3, 5]


def test_members_can_get_the_request_itself_and_what_others_answered(model_server):
    model_server.script(delegate(a="ignored"), delegate(b="ignored too"), "Done.", to=LEADER)
    model_server.script("A's answer")
    run(team("a", "b", determine_input_for_members=False, share_member_interactions=True))
    assert prompts_to(model_server, "a") == ["the request"]
    [shared] = prompts_to(model_server, "b")
    assert "A's answer" in shared and shared.endswith("\n\nthe request")


def test_delegation_that_never_ends_is_a_limit(model_server):
    model_server.script(delegate(writer="Again"), to=LEADER)
    result = run(team("writer", max_delegations=3))
    assert result.status == "limit" and "max_delegations (3)" in result.error
    assert (len(prompts_to(model_server, "writer")), len(model_server.sent_to(LEADER))) == (3, 4)


def test_a_member_whose_stream_dies_is_reported_as_failed_without_its_words(model_server):
    model_server.script(delegate(checker="Check"), "could not check", to=LEADER)
    model_server.script(Answer("two words", breaks="close"))
    result = run(team("checker"))
    [told] = model_server.requests[-1].tool_results
    assert told.startswith("Error: the member checker failed") and "two words" not in told
    assert (result.status, result.output) == ("completed", "could not check") and "cut off" in result.warnings[0]
    view = view_of(result)
    assert [(node.state, node.streamed) for node in view.nodes["desk"].walk()] == [("done", ""), ("failed", "")]


def test_bad_arguments_go_back_to_the_leader_and_count_as_turns(model_server):
    name = "delegate_task_to_member"
    garbled = [call(name, member_id="writer", task={"do": "it"}), Answer(calls=[(name, '{"member_id": "wri')])]
    model_server.script(*garbled, delegate(writer="Draft"), "Done.", to=LEADER)
    assert run(team("writer")).output == "Done."
    last = model_server.requests[-1]
    assert "is not of type 'string'" in last.tool_results[0] and "not valid JSON" in last.tool_results[1]
    assert prompts_to(model_server, "writer") == ["Draft"]
    sent = [each["function"]["arguments"] for message in last.messages for each in message.get("tool_calls", ())]
    assert [type(json.loads(arguments)) for arguments in sent] == [dict] * 3

    model_server.script(*garbled, to=LEADER)
    result = run(team("writer", leader=Agent(max_iter=2)))
    assert result.status == "limit" and "max_iter (2)" in result.error


def test_a_board_that_failed_in_an_outage_goes_on_after_it(model_server):
    def lead(request):
        if request.tool_results:
            return call("mark_all_complete", summary="Both done.")
        created = [("create_task", {"title": name, "assignee": name}) for name in "ab"]
        return Answer(calls=[*created, ("execute_tasks_parallel", {"task_ids": ["a", "b"]})])

    model_server.script(lead, to=LEADER)
    model_server.script(Refusal(500), to="I am b.")
    flow = AgentFlow(steps=[team("a", "b", mode="tasks")])
    result = flow.run("go")
    assert result.status == "failed" and "failed tasks: b" in result.error
    model_server.script("mended", to="I am b.")
    result = flow.resume(result.id)
    assert (result.status, result.output, len(prompts_to(model_server, "a"))) == ("completed", "Both done.", 1)
    assert [row["status"] for row in view_of(result).nodes["desk"].note("board").values["tasks"]] == ["completed"] * 2
