"""Works out what to start for an `acp` agent, and says what is missing."""

import os
import shutil
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from flowdeck.engine.base.data import Data
from flowdeck.engine.flow.agents import Agent, McpServer
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.known_agents import KNOWN_AGENTS, KnownAgent, known_by_program
from flowdeck.engine.tools.base import ToolError
from flowdeck.engine.tools.launch_settings import command_words, filled, filled_map, server_command


class AgentError(Exception):
    """The outside agent cannot do its turn. The text follows its name, and ends with the remedy."""


@dataclass(frozen=True)
class Program:
    argv: list[str]
    env: dict[str, str]
    folder: Path
    # The flow's MCP servers that it names, as the protocol describes them.
    servers: list[dict[str, Data]]
    known: KnownAgent | None
    max_silence: float


def short_name(agent: Agent) -> str:
    """Gives the known name, or else the program's."""
    written = agent.acp or ""
    return Path(written.split()[0] if isinstance(written, str) else written[0]).name


def failure_text(agent: Agent, error: AgentError) -> str:
    name = f"`{agent.id}` ({short_name(agent)})" if agent.id else short_name(agent)
    return f"the outside agent {name} {error}"


def find_program(agent: Agent, flow: AgentFlow, folder: Path) -> Program:
    """Reads the run's environment, and starts nothing. `folder` is the run's."""
    if not find_spec("acp"):
        raise AgentError("needs the extra `acp`. Install it: pip install 'flowdeck[acp]'")
    named = KNOWN_AGENTS.get(agent.acp) if isinstance(agent.acp, str) else None
    beside = flow.folder or folder
    try:
        words = list(named.command) if named else command_words(agent.acp or [], beside)
        known = named or known_by_program(words[0])
        env = {**os.environ, **(known.env if known else {}), **filled_map(agent.env)}
        names = [use.name for use in agent.tools if use.name in flow.mcp_servers]
        servers = [_describe_server(name, flow.mcp_servers[name], beside) for name in names]
    except (ToolError, ValueError) as error:
        raise AgentError(f"cannot be started: {error}") from error
    path = shutil.which(beside / words[0] if "/" in words[0] else words[0], path=env.get("PATH"))
    if path is None:
        remedy = f"Install it, or give `acp` its path or one of {', '.join(KNOWN_AGENTS)}"
        if known:
            remedy = f"Install it: npm install -g {known.package}"
        where = "is no program that can be run" if "/" in words[0] else "is not on the PATH"
        raise AgentError(f"is missing: {words[0]} {where}. {remedy}")
    arguments = [_from_flow_folder(word, beside, folder) for word in words[1:]]
    return Program([str(Path(path).absolute()), *arguments], env, folder, servers, known, agent.max_silence)


def _from_flow_folder(word: str, beside: Path, folder: Path) -> str:
    """The agent works in the run's folder, but a script that its command names lies beside the flow."""
    return str(beside / word) if beside != folder and os.path.isfile(beside / word) else word  # noqa: PTH113


def _describe_server(name: str, settings: McpServer, folder: Path) -> dict[str, Data]:
    if settings.url:
        return {"type": "http", "name": name, "url": filled(settings.url), "headers": _pairs(settings.headers)}
    # The protocol has no field for a server's folder.
    arguments = ["-c", 'cd "$0" && exec "$@"', str(folder), *server_command(settings, folder)]
    return {"name": name, "command": "/bin/sh", "args": arguments, "env": _pairs(settings.env)}


def _pairs(written: dict[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in filled_map(written).items()]
