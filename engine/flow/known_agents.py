"""The outside agents that `acp` knows by name, and how each is started so that it asks before it acts."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath


@dataclass(frozen=True)
class KnownAgent:
    title: str
    command: tuple[str, ...]
    # The npm package that provides the command.
    package: str
    sign_in: str
    env: Mapping[str, str] = field(default_factory=dict)
    # The session mode in which it asks.
    mode: str = ""

    def path(self, environment: Mapping[str, str]) -> str | None:
        return shutil.which(self.command[0], path=environment.get("PATH"))


KNOWN_AGENTS = {
    "claude": KnownAgent(
        "Claude Code",
        ("claude-agent-acp",),
        "@agentclientprotocol/claude-agent-acp",
        "run `claude` and type /login, or set ANTHROPIC_API_KEY",
        mode="default",
    ),
    "codex": KnownAgent(
        "Codex",
        ("codex-acp", "-c", 'approval_policy="untrusted"', "-c", 'sandbox_mode="workspace-write"'),
        "@zed-industries/codex-acp",
        "run `codex login`, or set OPENAI_API_KEY",
    ),
    "gemini": KnownAgent(
        "Gemini CLI",
        ("gemini", "--acp", "--approval-mode", "default"),
        "@google/gemini-cli",
        "run `gemini` and sign in, or set GEMINI_API_KEY",
    ),
    "qwen": KnownAgent(
        "Qwen Code",
        ("qwen", "--acp", "--approval-mode", "default"),
        "@qwen-code/qwen-code",
        "run `qwen` and type /auth",
    ),
    "opencode": KnownAgent(
        "OpenCode",
        ("opencode", "acp"),
        "opencode-ai",
        "run `opencode auth login`",
        env={"OPENCODE_PERMISSION": '{"edit": "ask", "bash": "ask", "webfetch": "ask"}'},
    ),
}


def known_by_program(program: str) -> KnownAgent | None:
    name = PurePath(program).name
    return next((known for known in KNOWN_AGENTS.values() if known.command[0] == name), None)
