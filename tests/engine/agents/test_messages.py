import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from flowdeck import engine
from flowdeck.engine import Agent, AgentFlow, Gate, Step, Team, UsageError, parallel
from flowdeck.engine.api.client import Client
from flowdeck.engine.testing.running import run_test_file
from tests.support.model_server import Answer, call, delegate
from tests.support.yaml_flows import approved, lines, rejected, run_yaml


def latest():
    return engine.list_runs(1)[0].id


def saying(text, reply, **how):
    """A reply during which a person speaks."""

    def answer(_):
        engine.say(latest(), text, **how)
        return reply

    return answer


def user_texts(request):
    return [message["content"] for message in request.messages if message["role"] == "user"]


def look(what: str) -> str:
    """Looks."""
    return f"saw {what}"


def desk(**more):
    return Team(
        name="desk", members=[Agent(id="writer", description="Writes", goal="Text", instructions="You write")], **more
    )


def test_a_message_comes_after_the_tool_results_and_is_journaled_with_its_turn(model_server):
    model_server.script(saying("Use French", call("look", what="it")), "Voilà")

    result = Agent(name="a", tools=[look]).run("Look")

    assert [m["role"] for m in model_server.requests[1].messages] == ["system", "user", "assistant", "tool", "user"]
    [message] = result.messages
    assert (message.to, message.text, message.status, message.turn) == ("a", "Use French", "delivered", 2)
    assert message.by and result.output == "Voilà" and not result.warnings
    kinds = [event.type for event in engine.events(result.id) if event.type.startswith("message")]
    assert kinds == ["message_sent", "message_delivered"]
    with Client() as client:
        assert "**Delivered** before model call 2" in client.history.export_report(result.id)


def test_an_agent_that_was_about_to_finish_gets_more_turns_even_at_its_cap(model_server):
    model_server.script(call("look", what="1"), saying("Once more", "first"), call("look", what="2"), "second")

    result = Agent(name="a", tools=[look], max_iter=1).run("Look")

    assert result.output == "second"
    assert [m["content"] for m in model_server.requests[2].messages[-2:]] == ["first", "Once more"]


@pytest.mark.parametrize("mode", ["coordinate", "broadcast", "tasks"])
def test_a_leader_learns_that_its_member_was_redirected(model_server, mode):
    first = {
        "coordinate": delegate(writer="Write on cats"),
        "broadcast": call("delegate_task_to_members", task="Write on cats"),
        "tasks": Answer(
            calls=[("create_task", {"title": "t", "assignee": "writer"}), ("execute_task", {"task_id": "t"})]
        ),
    }
    model_server.script(first[mode], "Done", to="You lead")
    model_server.script(saying("Dogs instead", "Cats.", to="writer"), "Dogs.", to="You write")

    result = desk(mode=mode).run("Go")

    report = model_server.sent_to("You lead")[-1].tool_results[-1]
    assert "Dogs instead" in report and report.endswith("Dogs.")
    assert result.messages[0].to == "desk/writer"


def test_without_a_recipient_it_goes_to_the_leader_even_one_that_only_routes(model_server):
    model_server.script(delegate(writer="Write"), "As you wish", to="You lead")
    model_server.script(saying("Never mind", "Text"), to="You write")

    assert desk(mode="route").run("Go").output == "As you wish"
    assert user_texts(model_server.sent_to("You lead")[-1]) == ["Go", "Never mind"]


def test_now_drops_the_reply_in_flight(model_server):
    model_server.script(Answer("a wrong plan", hold=(never := threading.Event())), "The right one")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(Agent(name="a").run, "Plan")
        model_server.wait_for_requests(1)
        engine.say(latest(), "Not that", now=True)
        try:
            assert running.result(30).output == "The right one"
        finally:
            never.set()
    assert [m["content"] for m in model_server.requests[1].messages[1:]] == ["Plan", "Not that"]


def test_several_at_work_are_listed_and_a_step_that_has_not_started_gets_its_message_later(model_server):
    agents = [Step(name=name, agent=Agent(id=f"{name}-agent"), action=name, confirm=Gate()) for name in ("x", "y")]
    flow = AgentFlow(steps=[parallel(agents), Step(name="z", action="z", context=[])])
    waiting = flow.run()

    with pytest.raises(UsageError, match=r"Several.*\n.*/x\n.*/y"):
        engine.say(waiting.id, "Hi")
    with pytest.raises(UsageError, match=r"no agent, team or member 'w'.* x-agent"):
        engine.say(waiting.id, "Hi", to="w")
    with pytest.raises(UsageError, match="empty"):
        engine.say(waiting.id, " ", to="x")
    engine.say(waiting.id, "For y", to="y-agent")
    assert [m.status for m in engine.say(waiting.id, "For z", to="z").messages] == ["queued", "queued"]
    for review in waiting.reviews:
        engine.approve(review.id)
    flow.resume(waiting.id)

    assert sorted(map(user_texts, model_server.requests)) == [["x"], ["y", "For y"], ["z", "For z"]]


@pytest.mark.parametrize("verdict", ["approve", "reject"])
def test_a_step_under_review_reads_a_message_only_if_sent_back_and_else_it_is_reported(model_server, verdict):
    flow = AgentFlow(steps=[Step(name="draft", action="Write", review=Gate())])
    waiting = flow.run()
    engine.say(waiting.id, "Shorter")
    assert flow.resume(waiting.id).reviews == waiting.reviews

    getattr(engine, verdict)(waiting.reviews[0].id)
    result = flow.resume(waiting.id)

    if verdict == "reject":
        assert (result.messages[0].to, model_server.requests[-1].prompt) == ("draft/attempt-2", "Shorter")
    else:
        assert result.messages[0].status == "undelivered" and len(model_server.requests) == 1
        assert '"Shorter"' in engine.get_run(result.id).warnings[0]
        assert "message_undelivered" in [event.type for event in engine.events(result.id)]


def test_a_rerun_applies_a_message_again_only_after_the_same_conversation(model_server):
    model_server.script(saying("In French", "Hello"), "Bonjour")
    first = (agent := Agent(name="a")).run("Greet")

    same = engine.rerun(first.id, flow=agent)
    assert (same.output, same.usage.calls, same.warnings) == ("Bonjour", 0, [])

    model_server.script("Hi there")
    other = engine.rerun(same.id, flow=Agent(name="a", instructions="Be casual"))
    assert (other.output, other.messages) == ("Hi there", [])
    [warning] = other.warnings
    assert "was not applied again" in warning and "In French" in warning


def test_pausing_and_stepping_reach_each_call_inside_a_team(model_server):
    looked = []

    def peek(what: str) -> str:
        """Peeks."""
        looked.append(what)
        return what

    def pause_then_delegate(_):
        client.debugger.send(latest(), "pause")
        return delegate(writer="Write")

    model_server.script(pause_then_delegate, "Done", to="You lead")
    model_server.script(Answer(calls=[("peek", {"what": "1"}), ("peek", {"what": "2"})]), "Text", to="You write")
    flow = Team(
        name="desk",
        members=[Agent(id="writer", description="Writes", goal="Text", instructions="You write", tools=[peek])],
    ).as_flow()
    with Client() as client:
        result, seen = flow.run("Go"), []
        while result.status == "paused":
            seen.append((len(model_server.requests), len(looked)))
            client.debugger.send(result.id, "step")
            result = engine.RunResult.of(asyncio.run(client.runs.host(result.id, flow=flow)))

    assert seen == [(1, 0), (2, 0), (2, 1), (2, 2), (3, 2)]
    assert result.output == "Done"


def test_ask_user_is_a_pause_whose_answer_a_rerun_keeps(model_server):
    model_server.script(call("ask_user", question="Which?", choices=["red", "blue"]), lambda request: request.prompt)
    flow = Agent(name="a", tools=["ask_user"]).as_flow()
    [review] = (waiting := flow.run("Paint")).reviews
    assert (review.kind, review.message, list(review.fields)) == ("ask", "Which?", ["answer"])
    with pytest.raises(UsageError, match="red"):
        engine.approve(review.id, values={"answer": "green"})

    engine.approve(review.id, values={"answer": "blue"})

    assert flow.resume(waiting.id).output == "blue"
    assert engine.rerun(waiting.id, flow=flow).output == "blue"
    assert len(model_server.requests) == 2


def test_a_run_with_messages_and_answers_is_exported_as_a_test_that_passes(model_server, tmp_path):
    path = tmp_path / "paint.yaml"
    path.write_text("agents: {painter: {tools: [ask_user]}}\nsteps: [{agent: painter, action: Paint}]\n")
    model_server.script(call("ask_user", question="Which?"), saying("Twice", "Once"), "Two coats")
    waiting = engine.load_flow(path).run()
    engine.approve(waiting.reviews[0].id, values={"answer": "blue"})
    engine.resume(waiting.id)
    with Client() as client:
        [case] = yaml.safe_load(client.history.export_test(waiting.id))
    assert case["messages"] == {"painter": [{"text": "Twice", "turn": 3}]}
    case["expect"]["prompts"] = {"painter": ["blue", "Twice"]}
    late = case | {"messages": {"painter": [{"text": "Twice", "turn": 3}, {"text": "Late", "turn": 9}]}}
    (tmp_path / "paint.test.yaml").write_text(yaml.safe_dump([case, late]))

    passed, missed = run_test_file(tmp_path / "paint.test.yaml")

    assert passed.misses == []
    assert missed.misses == ["messages.painter: no agent of this name came to a model call number 9"]


def test_a_message_stays_in_an_agents_history(model_server):
    model_server.script(saying("no emoji", "draft"), "plain", "next", "more")
    writer = Agent(name="writer", history=True)
    flow = AgentFlow(steps=[Step(agent=writer, action=action, context=[]) for action in ("one", "two")])

    engine.say(flow.run().id, "three", flow=flow)

    assert user_texts(model_server.requests[2]) == ["one", "no emoji", "two"]
    assert user_texts(model_server.requests[3]) == ["one", "no emoji", "two", "three"]


@pytest.mark.parametrize(
    "step", ["{action: Write, review: true}", "{steps: [{action: Write}], review: {on_reject: retry}}"]
)
def test_work_that_is_sent_back_keeps_what_it_was_told(model_server, step):
    model_server.script(saying("no emoji", "draft"), "plain", saying("no puns", "short"), "dry")

    result = approved(rejected(run_yaml(f"steps: [{step}]"), "shorter"))

    assert model_server.requests[2].prompt.endswith("- no emoji\n- shorter")
    assert (result.output, len(model_server.requests)) == ("dry", 4)


def test_a_message_that_comes_during_the_checks_is_read_and_the_new_answer_checked(model_server):
    passes = '{"approved": true, "reason": ""}'
    model_server.script(saying("one more thing", passes), passes, to="You check")
    model_server.script("first", "second")
    Path("judge.py").write_text("def noted(context):\n    open('log', 'a').write(context.previous_result + '\\n')\n")
    checks = "[judge.py:noted, {judge: Good}]"

    result = approved(run_yaml(f"steps: [{{action: Write, verify: {checks}, max_fixes: 0, review: true}}]"))

    assert (result.output, result.warnings, lines()) == ("second", [], ["first", "second"])
