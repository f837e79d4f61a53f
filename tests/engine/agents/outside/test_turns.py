"""An outside agent in each place where an agent stands, and what it reports."""

from contextlib import closing
from pathlib import Path

import pytest

from flowdeck.engine import Agent, AgentFlow, FlowError, Step, load_flow, rerun, resume, say
from flowdeck.engine.store.base import open_store
from flowdeck.engine.store.reading import load_view
from tests.support.model_server import delegate
from tests.support.outside import FakeAgent, run_agent
from tests.support.yaml_flows import approved, rejected, run_yaml, write

USAGE = {"result": {"usage": {"inputTokens": 100, "outputTokens": 20, "cachedReadTokens": 5, "totalTokens": 125}}}


def node_of(result, address):
    with closing(open_store()) as store:
        return load_view(store, result.id).nodes[address]


def test_it_answers_a_step_with_no_model_key_and_leaves_no_process():
    coder = FakeAgent([{"think": "Hm."}, "All ", "done.", {"cost": 0.25}, USAGE])
    result = run_agent(coder, agent="instructions: Be careful")
    assert (result.status, result.output) == ("completed", "All done.")
    assert coder.prompts == ["Be careful\n\nFix it"]
    usage = result.usage
    assert (usage.calls, usage.input_tokens, usage.output_tokens, usage.cost) == (1, 105, 20, 0.25)
    assert not coder.survivors


def test_python_can_say_it():
    coder = FakeAgent(["Done."])
    assert AgentFlow(steps=[Step(agent=Agent(acp=coder.argv), action="Go")]).run().output == "Done."


def test_text_plan_and_calls_are_recorded_in_order():
    coder = FakeAgent(
        [{"think": "Hm."}, "Looking.", {"plan": ["look", "fix"]}, {"run": "echo hi", "unasked": 1}, "Ok."]
    )
    result = run_agent(coder)
    node = node_of(result, "work")
    first, last = (tried for tried in node.attempts if tried.ended)
    plan, command = node.children
    assert (first.model_reply["reasoning"], first.model_reply["text"], result.output) == ("Hm.", "Looking.", "Ok.")
    assert first.ended.at <= plan.started_at <= command.started_at <= last.ended.at
    assert plan.attempts[-1].ended.result == "- [ ] look\n- [ ] fix"
    assert (command.tool_call["arguments"], command.attempts[-1].ended.result) == ({"command": "echo hi"}, "hi\n")


def test_unreported_usage_is_unknown_and_a_budget_warns():
    result = run_agent(FakeAgent(["Done."]), flow="budget: {usd: 1, tokens: 1000}")
    assert (result.usage.calls, result.usage.cost, result.usage.input_tokens) == (1, None, None)
    assert [warning.split(",")[0] for warning in result.warnings] == [
        "The usd budget cannot see coder",
        "The tokens budget cannot see coder",
    ]


def test_verify_goes_back_into_the_same_session_and_cost_is_not_counted_twice():
    coder = FakeAgent(["Done.", {"cost": 0.25}], [{"run": "touch ok", "unasked": 1}, "Fixed.", {"cost": 0.75}])
    result = run_agent(coder, step="verify: [{shell: [ls, ok]}]")
    assert (result.output, result.usage.cost, coder.logged("loaded")) == ("Fixed.", 0.75, ["session-1"])
    assert "ls ok" in coder.prompts[1]
    assert "Fix it" not in coder.prompts[1]


def test_a_budget_stops_the_next_prompt():
    coder = FakeAgent(["Done.", {"cost": 2}])
    result = run_agent(coder, step="verify: [{shell: [ls, ok]}]", flow="budget: {usd: 1}")
    assert (result.status, len(coder.prompts)) == ("limit", 1)
    Path("ok").touch()
    assert resume(result.id, budget={"usd": 9}).status == "completed"
    assert "ls ok" in coder.prompts[1]


def test_output_json_is_repaired_and_then_fails():
    schema = "output_json: {type: object, properties: {n: {type: integer}}, required: [n]}"
    assert run_agent(FakeAgent(["Five."], ['{"n": 5}']), step=schema).output == {"n": 5}
    result = run_agent(FakeAgent(["Five."], name="stubborn"), step=schema)
    assert "does not fit its schema" in result.error


def test_a_finished_turn_is_not_run_again_and_a_rejection_sends_it_back():
    coder = FakeAgent(["First."], ["Second."])
    result = approved(rejected(run_agent(coder, step="review: true"), "Shorter"))
    assert (result.output, len(coder.prompts)) == ("Second.", 2)
    assert "Shorter" in coder.prompts[1]


def test_it_is_a_member_of_a_team(model_server):
    coder = FakeAgent([{"run": "echo hi"}, "Never said."], [{"run": "echo hi"}, "Coded."])
    model_server.script(delegate(coder="Code it"), lambda request: f"It said: {request.tool_results[-1]}")
    result = run_yaml(f"""
        agents: {{coder: {{acp: {coder.command}}}}}
        teams: {{crew: {{members: [coder]}}}}
        steps: [{{team: crew, action: Go}}]""")
    assert approved(result).output == "It said: Coded."
    assert coder.prompts[0] == "Code it"


def test_it_gets_its_env_and_only_the_servers_that_it_names(monkeypatch):
    monkeypatch.setenv("SOURCE", "from-outside")
    coder = FakeAgent(["Done."])
    servers = "mcp_servers: {docs: {command: serve-docs --quick, env: {A: b}}, other: {command: nothing}}"
    result = run_agent(coder, agent='env: {AGENT_TOKEN: "${SOURCE}"}, tools: [docs]', flow=servers)
    [server] = coder.logged("new")[0]["mcpServers"]
    assert (result.status, coder.logged("token")) == ("completed", ["from-outside"])
    assert (server["name"], server["args"][-2:]) == ("docs", ["serve-docs", "--quick"])
    assert server["env"] == [{"name": "A", "value": "b"}]


@pytest.mark.parametrize("loads", [True, False])
def test_a_follow_up_goes_on_from_the_conversation(loads):
    coder = FakeAgent(["First."], ["Second."], loads=loads)
    result = say(run_agent(coder).id, "And now?")
    assert result.output == "Second."
    if loads:
        assert (coder.prompts[1], coder.logged("loaded")) == ("And now?", ["session-1"])
    else:
        assert "user: Fix it\n\nassistant: First." in coder.prompts[1]
        assert "keeps no conversations" in result.warnings[0]


def test_a_rerun_reuses_the_turn_only_while_its_edits_are_on_disk():
    coder = FakeAgent([{"edit": "new.txt", "new": "text", "unasked": 1}, "Done."])
    result = rerun(run_agent(coder).id)
    assert (result.output, len(coder.prompts)) == ("Done.", 1)
    Path("new.txt").unlink()
    assert rerun(result.id).status == "completed"
    assert Path("new.txt").read_text() == "text"


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (
            "agents: {a: {acp: claude}}\nteams: {t: {leader: a, members: [{role: x}]}}\nsteps: [{team: t}]",
            "cannot lead",
        ),
        ("steps: [{agent: {acp: claude, llm: gpt-4o}}]", "runs its own model"),
        ("steps: [{agent: {acp: claude, tools: [read_file]}}]", "brings its own tools"),
        ("steps: [{agent: {acp: []}}]", "takes a command"),
        ("steps: [{agent: {acp: claude, allow: ['a; b']}}]", "could never match"),
        ("steps: [{agent: {allow: [ls]}}]", "is for an `acp` agent"),
    ],
)
def test_what_cannot_work_is_refused_when_it_is_loaded(written, message):
    with pytest.raises(FlowError, match=message):
        load_flow(write("flow.yaml", written)).run("x")
