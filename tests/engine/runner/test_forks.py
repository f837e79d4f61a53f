import asyncio
from pathlib import Path

import pytest

from flowdeck.engine import Agent, AgentFlow, Step, UsageError, arerun, list_runs, rerun, say
from tests.support.model_server import KEY, ModelServer, delegate
from tests.support.yaml_flows import approved, run_yaml, write

INNER = """
    model: openai/inner
    agents: {proofer: {instructions: I am proofer.}}
    steps: [{agent: proofer, action: Proof}]
"""
DESK = """
    model: openai/first
    agents:
      scout: {instructions: I am scout.}
      writer: {instructions: I am writer., llm: openai/own}
    teams:
      desk: {instructions: I am leader., members: [writer, {instructions: I am nameless.}]}
    steps:
      - {name: gather, agent: scout, action: Gather, verify: {judge: It is fine.}}
      - {name: aside, agent: {instructions: I am inline.}, action: Aside}
      - include: inner.yaml
      - {name: draft, team: desk, action: Draft}
"""
EVERYONE = {"scout", "judge", "inline", "proofer", "leader", "writer", "nameless"}


@pytest.fixture
def desk(model_server):
    def lead(request):
        return delegate(writer="Write", **{"member-2": "Help"}) if len(request.messages) == 2 else "Done."

    model_server.script('{"approved": true, "reason": "Fine."}')
    model_server.script("Same.", to="I am")
    model_server.script(lead, to="I am leader")
    write("inner.yaml", INNER)
    return run_yaml(DESK)


def asked(server):
    """Who has called which model since the last look."""
    found = {
        (next((who for who in EVERYONE if sent.system.startswith(f"I am {who}")), "judge"), sent.body["model"])
        for sent in server.requests
    }
    server.requests.clear()
    return found


def test_a_fork_pays_only_for_the_agents_that_it_names(desk, model_server):
    asked(model_server)
    touched = {
        "scout": {"scout"},
        "judge": {"judge"},
        "aside": {"inline"},
        "proofer": {"proofer"},
        "writer": {"writer"},
        "member-2": {"nameless"},
        "leader": {"leader"},
        "desk/leader": {"leader"},
        "desk": {"leader", "writer", "nameless"},
    }
    for name, expected in touched.items():
        assert rerun(desk.id, agent_models={name: "openai/new"}).status == "completed"
        assert asked(model_server) == {(who, "new") for who in expected}, name
    asyncio.run(arerun(desk.id, model="openai/first", agent_models={"scout": "openai/new"}))
    assert asked(model_server) == {("scout", "new"), ("writer", "first"), ("proofer", "first")}


def test_a_fork_of_a_fork_keeps_what_it_does_not_replace(desk, model_server):
    fork = rerun(desk.id, agent_models={"scout": "openai/a", "writer": "openai/a"})
    asked(model_server)
    second = rerun(fork.id, agent_models={"desk": "openai/b"}, from_step="gather")
    assert asked(model_server) >= {("scout", "a"), ("writer", "b"), ("leader", "b"), ("proofer", "inner")}
    assert rerun(second.id).usage.calls == 0
    rerun(second.id, model="openai/c")
    assert asked(model_server) == {(who, "c") for who in EVERYONE}


def test_a_follow_up_with_one_member_keeps_its_teams_model(desk, model_server):
    fork = rerun(desk.id, agent_models={"desk": "openai/new"})
    asked(model_server)
    follow_up = say(fork.id, "Shorter", to="writer")
    assert asked(model_server) == {("writer", "new")}
    rerun(follow_up.id, agent_models={"writer": "openai/newer"})
    assert asked(model_server) == {("writer", "newer")}
    with pytest.raises(UsageError, match="no agent or team 'scout'"):
        rerun(follow_up.id, agent_models={"scout": "openai/newer"})


def test_a_resume_keeps_the_model_and_a_renamed_agent_is_reported(model_server):
    first = approved(run_yaml("agents: {writer: {}}\nsteps: [{shell: 'true', review: true}, {agent: writer}]", "Go"))
    fork = rerun(first.id, agent_models={"writer": "openai/new"}, from_step="shell")
    assert approved(fork).status == "completed"
    assert model_server.requests[-1].body["model"] == "new"
    Path("flow.yaml").write_text(Path("flow.yaml").read_text().replace("writer", "author"))
    assert "had 'writer' on openai/new" in rerun(fork.id).warnings[0]


def test_a_python_flow_forks_by_name(model_server):
    flow = AgentFlow(steps=[Step(agent=Agent(name="Ann")), Step(agent=Agent(name="Bob"))], model="openai/first")
    first = flow.run("Go")
    fork = rerun(first.id, flow=flow, agent_models={"Bob": "openai/new"})
    assert (fork.usage.calls, model_server.requests[-1].body["model"]) == (1, "new")


def test_what_belongs_to_one_model_stays_with_it(model_server, monkeypatch):
    monkeypatch.setenv("HOUSE_KEY", "house-0123456789")
    with ModelServer() as house:
        first = run_yaml(f"""
            model:
              model: openai/house
              base_url: {house.url}
              api_key_env: HOUSE_KEY
              prices: {{input: 1, output: 1}}
              fallbacks: [openai/spare]
              temperature: 0.25
              options: {{seed: 7, extra_headers: {{X-Pass: word}}, extra_body: {{house_rule: 1}}}}
            steps: [{{action: Go}}]
        """)
        fork = rerun(first.id, model="openai/other")
        assert rerun(first.id, model="openai/house").usage.calls == 0
        assert len(house.requests) == 1
    [sent] = model_server.requests
    headers = {name.lower(): value for name, value in sent.headers.items()}
    assert (headers["authorization"], "x-pass" in headers, "house_rule" in sent.body) == (f"Bearer {KEY}", False, False)
    assert (sent.body["temperature"], sent.body["seed"], fork.usage.cost) == (0.25, 7, None)


@pytest.mark.parametrize(("model", "is_same_server"), [("openai/other", True), ("hosted_vllm/other", False)])
def test_a_gateways_header_follows_a_fork_only_to_the_same_server(model, is_same_server, model_server, monkeypatch):
    monkeypatch.setenv("HOSTED_VLLM_API_BASE", model_server.url)
    first = run_yaml("""
        model: {model: openai/first, options: {extra_headers: {X-Pass: word}, extra_body: {house_rule: 1}}}
        steps: [{action: Go}]
    """)
    rerun(first.id, model=model)
    _, sent = model_server.requests
    assert ["x-pass" in map(str.lower, sent.headers), "house_rule" in sent.body] == [is_same_server] * 2


def test_a_fork_that_cannot_work_is_refused_with_nothing_stored(desk):
    refusals = [
        ({"Writter": "openai/new"}, "Did you mean 'writer'"),
        ({"gather": "openai/new"}, "a step, in which these work: scout, judge"),
        ({"zzz": "openai/new"}, "It has: scout, judge, aside, proofer"),
        ({"writer": " "}, "No model is named for writer"),
        ({"writer": None}, "takes a model's name"),
        ({"proofer": "anthropic/claude-haiku-4-5"}, "ANTHROPIC_API_KEY"),
    ]
    for models, words in refusals:
        with pytest.raises(UsageError, match=words):
            rerun(desk.id, agent_models=models)
    assert len(list_runs()) == 1
