import asyncio
import json
import time

import pytest

from flowdeck import engine
from flowdeck.engine import Agent, UsageError
from flowdeck.engine.api.client import Client
from flowdeck.engine.api.launching import Launch
from tests.support.model_server import call, delegate

FLOW = """
inputs: {tone: {type: string}, unused: {type: string}}
agents:
  scout: {instructions: "You scout {{item}}"}
  writer: {goal: Text, instructions: "You write in a {{tone}} tone on {{input}}", history: true}
teams:
  desk: {members: [writer]}
steps:
  - loop: {over: [north, south]}
    steps: [{agent: scout, action: Look}]
  - {team: desk, action: "Report {{unused}}", context: [], output_file: report.txt}
"""


@pytest.fixture
def first(tmp_path, monkeypatch, model_server):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flow.yaml").write_text(FLOW)
    model_server.script(delegate(writer="Draft"), "The report", to="You lead")
    result = engine.load_flow("flow.yaml").run("owls", variables={"tone": "dry", "unused": "now"})
    assert result.status == "completed", result.error
    return result


def said(request):
    return [message["content"] for message in request.messages[1:] if message["content"]]


def test_a_team_goes_on_from_its_conversation_and_its_members_from_their_histories(first, model_server, tmp_path):
    before = model_server.sent_to("You lead")[-1]
    model_server.script(delegate(writer="Trim"), "Shorter report", to="You lead")

    second = engine.say(first.id, "Shorter {{please}}")

    assert (second.status, second.output, second.follows, second.warnings) == (
        "completed",
        "Shorter report",
        first.id,
        [],
    )
    leader, writer = model_server.sent_to("You lead")[-2], model_server.sent_to("You write")[-1]
    assert leader.messages[:-2] == before.messages and said(leader)[-2:] == ["The report", "Shorter {{please}}"]
    assert (writer.system.splitlines()[0], said(writer)) == (
        "You write in a dry tone on owls",
        ["Draft", "Draft", "Trim"],
    )
    assert (tmp_path / "report.txt").read_text().strip() == "The report"
    assert engine.rerun(second.id).usage.calls == 0


def test_to_finds_a_member_or_an_earlier_step_anywhere_in_the_chain(first, model_server):
    second = engine.say(first.id, "Why?", to="writer")
    assert said(model_server.requests[-1]) == ["Draft", "Draft", "Why?"]
    third = asyncio.run(engine.asay(second.id, "Really?"))
    assert said(model_server.requests[-1]) == ["Draft", "Draft", "Why?", "Why?", "Really?"]

    fourth = engine.say(third.id, "And?", to="loop/1/scout")

    assert (model_server.requests[-1].system, fourth.follows) == ("You scout north", third.id)
    with pytest.raises(UsageError, match="no agent, team or member 'nobody'"):
        engine.say(fourth.id, "Hi", to="nobody")


def test_a_chain_is_one_row_and_is_pruned_only_as_a_whole(first, model_server):
    cutoff = time.time()
    second = engine.say(first.id, "More")
    with Client() as client:
        assert [(run.id, run.exchanges) for run in client.history.conversations(5)] == [(second.id, 2)]
        assert client.talk.chain(second.id) == [first.id, second.id]
        between = (cutoff + engine.get_run(second.id).updated_at) / 2
        gone, kept = client.history.prune(time.time() - between)
        assert (gone, kept["followed"]) == ([], 1)
        assert len(client.history.prune(0)[0]) == 2


def test_a_chat_needs_only_its_own_agents_inputs(first, model_server):
    flow = engine.load_flow("flow.yaml")
    with Client() as client:
        assert client.talk.chat_partner(flow) == "desk"
        chat = client.talk.start_chat(flow, "bats", Launch(variables={"tone": "wry"}), member="writer")
        asyncio.run(client.runs.host(chat.run_id))

    engine.say(chat.run_id, "Go on")

    request = model_server.requests[-1]
    assert (request.system.splitlines()[0], said(request)) == (
        "You write in a wry tone on bats",
        ["bats", "bats", "Go on"],
    )


def test_each_run_of_a_long_chain_stores_only_its_own_part(model_server):
    agent = Agent(name="a", tools=["list_files"])
    model_server.script(lambda request: "Fine" if request.messages[-1]["role"] == "tool" else call("list_files"))
    result, sizes = agent.run("Start"), []
    with Client() as client:
        for number in range(10, 30):
            result = engine.say(result.id, f"Message {number}", flow=agent)
            sizes.append(len(json.dumps(client.history.export_journal(result.id))))

    assert len(model_server.requests[-1].messages) == 1 + 21 * 4 - 1
    assert max(sizes) < 1.05 * min(sizes)
