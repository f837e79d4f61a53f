"""Real outside agents from npm, on the mock model. `make test-agents` installs them, and leaves only loopback."""

import json
import os
import shutil
from pathlib import Path

import psutil
import pytest

from flowdeck.engine import approve, reject, resume, say
from flowdeck.engine.api.client import Client
from flowdeck.engine.base.children import MARK
from flowdeck.engine.testing.running import run_test_file
from tests.support.model_server import Answer, call
from tests.support.outside import changes_of, next_review, staying_runner, undo, wait_until, write_flow

pytestmark = [pytest.mark.agents, pytest.mark.timeout(600)]

QUIET = {
    "general": {"enableAutoUpdate": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
}


def put(path, text):
    path = Path.home() / path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class Claude:
    def __init__(self, url):
        os.environ.update(
            ANTHROPIC_BASE_URL=url.removesuffix("/v1"),
            ANTHROPIC_API_KEY="x",
            ANTHROPIC_MODEL="claude-sonnet-4-5",
            DISABLE_AUTOUPDATER="1",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        )
        # With this set, the adapter enables a mode that asks nothing, which Claude Code refuses under root.
        os.environ.pop("IS_SANDBOX", None)
        # Flowdeck has to overrule this.
        put(".claude/settings.json", json.dumps({"permissions": {"defaultMode": "acceptEdits"}}))

    def write(self, path, text):
        return call("Write", file_path=str(path), content=text)

    def run(self, command):
        return call("Bash", command=command, description="Runs it")


class Codex:
    def __init__(self, url):
        assert shutil.which("bwrap"), "Codex runs no command without bwrap. Install Debian's bubblewrap."
        provider = f'{{name="m",base_url="{url}",env_key="OPENAI_API_KEY",wire_api="responses"}}'
        settings = ['model="gpt-5.4"', 'model_provider="m"', f"model_providers.m={provider}"]
        put(
            ".codex/config.toml", "\n".join([*settings, "analytics.enabled=false", "check_for_update_on_startup=false"])
        )

    def write(self, path, text):
        return self.run(f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n+{text}*** End Patch\nEND")

    def run(self, command):
        return call("exec_command", cmd=command)


class Qwen:
    def __init__(self, url):
        os.environ["OPENAI_MODEL"] = "mock"
        put(".qwen/settings.json", json.dumps(QUIET | {"security": {"auth": {"selectedType": "openai"}}}))

    def write(self, path, text):
        return call("write_file", file_path=str(path), content=text)

    def run(self, command):
        return call("run_shell_command", command=command, is_background=False)


class OpenCode:
    def __init__(self, url):
        for name in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"):
            os.environ[f"OPENCODE_DISABLE_{name}"] = "1"
        os.environ["npm_config_offline"] = "true"  # noqa: SIM112
        model = {"cost": {"input": 3, "output": 15}, "limit": {"context": 200_000, "output": 8_000}}
        options = {"baseURL": url, "apiKey": "x"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock": model}}
        put(".config/opencode/opencode.json", json.dumps({"model": "m/mock", "provider": {"m": provider}}))

    def write(self, path, text):
        return call("write", filePath=str(path), content=text)

    def run(self, command):
        return call("bash", command=command, description="Runs it")


AGENTS = {"claude": Claude, "codex": Codex, "qwen": Qwen, "opencode": OpenCode}


@pytest.fixture(autouse=True)
def scratch_home(isolated, tmp_path_factory, monkeypatch):
    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    assert up == {"lo"}, "run these with `make test-agents`, which leaves only loopback"
    for name in [
        name for name in os.environ if name.startswith(("XDG_", "CLAUDE", "CODEX")) or "proxy" in name.lower()
    ]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("agent-home")))
    monkeypatch.setenv("PATH", f"{os.environ['ACP_AGENTS']}/node_modules/.bin:{os.environ['PATH']}")


def survivors(run_id):
    processes = psutil.process_iter(["environ"])
    return [each for each in processes if (each.info["environ"] or {}).get(MARK, "").startswith(run_id)]


@pytest.mark.parametrize("name", AGENTS)
def test_an_edit_approved_a_command_refused_and_an_approval_after_a_kill(name, model_server):
    agent, note = AGENTS[name](model_server.url), Path("note.txt").absolute()
    count = agent.run("echo ran >> log.txt")
    replies = [agent.write(note, "hello\n"), agent.run("rm note.txt"), count, count, Answer("All done.")]
    seen = []

    def reply(request):
        # Agents also ask for titles and summaries, with no tools or with few.
        wanted = count.calls[0][0]
        if wanted not in request.tools or not replies:
            return "A note."
        seen.append(json.dumps(request.body))
        return replies.pop(0)

    model_server.script(reply)
    with staying_runner(write_flow(name)) as (run_id, runner):
        edit = next_review(run_id)
        assert "+hello" in edit.diff
        assert not note.exists()
        approve(edit.id)
        removal = next_review(run_id)
        assert removal.content == {"command": "rm note.txt"}
        reject(removal.id)
        command = next_review(run_id)
        assert command.content == {"command": "echo ran >> log.txt"}
        runner.kill()
    wait_until(lambda: not survivors(run_id))
    assert not Path("log.txt").exists()

    result = resume(approve(command.id))
    assert (result.status, result.output, result.warnings) == ("completed", "All done.", []), result.error
    assert (note.read_text(), Path("log.txt").read_text()) == ("hello\n", "ran\n")
    assert "rm note.txt" in seen[-1], "its conversation was not loaded"
    assert not survivors(run_id)
    with Client() as client:
        Path("flow.test.yaml").write_text(client.history.export_test(run_id))
    assert [outcome.misses for outcome in run_test_file(Path("flow.test.yaml"))] == [[]]
    assert changes_of(run_id).diff == edit.diff
    assert (undo(run_id), note.exists()) == (["note.txt"], False)

    # A follow-up whose runner leaves at the request, as a headless one does.
    replies += [count, count, Answer("Again.")]
    waiting = say(run_id, "Once more")
    result = resume(approve(waiting.reviews[0].id))
    assert (result.output, Path("log.txt").read_text()) == ("Again.", "ran\nran\n"), result.error
