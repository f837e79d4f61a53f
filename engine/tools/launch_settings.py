"""What starting an MCP server and starting an outside agent have in common."""

import os
import re
import shlex
from pathlib import Path

from flowdeck.engine.flow.agents import McpServer
from flowdeck.engine.tools.base import ToolError

_VARIABLE = re.compile(r"\$\{(\w+)(:-[^}]*)?\}")
# A program that exits leaves its children behind, and a stuck one stays if the runner is killed.
# This shell leads the program's process group, and ends all of it when either of the two has gone.
_KEEPER = """
(while kill -0 $PPID; do sleep 1; done; kill -s KILL -- -$$) </dev/null >/dev/null 2>&1 &
"$@" || echo "[it exited with $?]" >&2
kill -s KILL -- -$$
"""


def kept(argv: list[str]) -> list[str]:
    """Wraps a command in the keeper. It must be started in a session of its own."""
    return ["/bin/sh", "-c", _KEEPER, "sh", *argv]


def command_words(command: list[str] | str, folder: Path) -> list[str]:
    if isinstance(command, str):
        # A program's path may hold spaces.
        command = [command] if os.path.isfile(folder / command) else shlex.split(command)  # noqa: PTH113
    return list(map(filled, command))


def server_command(settings: McpServer, folder: Path) -> list[str]:
    return [*command_words(settings.command or [], folder), *map(filled, settings.args)]


def filled(text: str) -> str:
    """`${NAME}` or `${NAME:-default}` comes from the run's environment, so that a key is never written in a flow."""
    if unset := [name for name, default in _VARIABLE.findall(text) if name not in os.environ and not default]:
        raise ToolError(f"{unset[0]} is not set. Export it, or put it in .env")
    return _VARIABLE.sub(lambda match: os.environ.get(match[1]) or (match[2] or "").removeprefix(":-"), text)


def filled_map(written: dict[str, str]) -> dict[str, str]:
    return {name: filled(text) for name, text in written.items()}
