"""An outside agent that is missing or misbehaves, and runs that start none."""

import pytest

from flowdeck.engine import load_flow, resume
from flowdeck.engine.api.models import outside_agents
from tests.support.outside import FakeAgent, run_agent, write_flow


def test_a_missing_agent_fails_the_step_with_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = load_flow(write_flow("codex")).run()
    assert result.error == (
        "work: the outside agent `coder` (codex) is missing: codex-acp is not on the PATH. "
        "Install it: npm install -g @zed-industries/codex-acp"
    )


def test_one_that_is_not_signed_in_says_so_and_resume_sends_the_task():
    errors = {"session/new": {"code": -32000, "message": "Authentication required"}}
    result = run_agent(FakeAgent(errors=errors))
    assert "`coder`" in result.error
    assert "is not signed in" in result.error
    assert result.error.endswith("no credentials were found")
    coder = FakeAgent(["Done."])
    assert (resume(result.id).output, coder.prompts) == ("Done.", ["Fix it"])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"exit": "out of memory"}, "exited before it answered session/prompt"),
        ({"result": {"stopReason": "refusal"}}, "refused the task"),
        ({"result": {"stopReason": "max_tokens"}}, "cut short"),
        ({"result": {"stopReason": 7}}, "does not keep to ACP"),
    ],
)
def test_half_an_answer_is_no_answer(step, message):
    coder = FakeAgent(["Half", step], ["Whole."])
    result = run_agent(coder)
    assert (result.status, message in result.error, coder.survivors) == ("failed", True, [])
    assert step.get("exit", "") in result.error
    assert resume(result.id).output == "Whole."


def test_silence_fails_the_step():
    result = load_flow(write_flow("[sleep, '60']", agent="max_silence: 0.1")).run()
    assert "(sleep) was silent for 0.1 s" in result.error


def test_nonsense_fails_the_step_and_a_stray_line_does_not(monkeypatch):
    assert run_agent(FakeAgent([{"write": "Loaded credentials."}, "Done."])).output == "Done."
    monkeypatch.setattr("flowdeck.engine.agents.outside.connection.NONSENSE_SECONDS", 0)
    result = load_flow(write_flow("[sh, -c, 'echo Welcome; sleep 60']")).run()
    assert "wrote something that is not ACP: 'Welcome'" in result.error


def test_a_timeout_ends_it():
    coder = FakeAgent([{"hang": True}])
    result = run_agent(coder, step="timeout: 1")
    assert (result.failure.code, coder.survivors) == ("timeout", [])


def test_a_rehearsal_starts_no_agent():
    coder = FakeAgent(["Done."])
    result = load_flow(write_flow(coder.command)).run(rehearse=True)
    assert (result.status, result.warnings, coder.logged("pid")) == ("completed", [], [])


def test_the_known_agents_on_the_path_are_listed(monkeypatch, tmp_path):
    (tmp_path / "codex-acp").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert outside_agents(tmp_path) == [{"name": "codex", "title": "Codex", "path": str(tmp_path / "codex-acp")}]
