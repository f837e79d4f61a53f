"""What the agent loop needs of a tool, wherever it comes from."""

import os
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType

from flowdeck.engine.base.ambient import current_variables
from flowdeck.engine.base.command_result import CommandResult
from flowdeck.engine.base.data import Data
from flowdeck.engine.base.environment import Environment
from flowdeck.engine.base.file_states import FileUse
from flowdeck.engine.base.keys import Secrets

MAX_NAME_CHARS = 64


class ToolError(Exception):
    """The call failed. The model is told this message, and may try something else."""


@dataclass(frozen=True)
class ToolContext:
    # The folder that the run was started in.
    folder: Path
    # Asks a person in the middle of a call, with a message and what it is about. Returns only if they allow it.
    confirm: Callable[[str, Data], Awaitable[None]]
    # Runs a command in a process group that the run keeps track of.
    run_command: Callable[[list[str]], Awaitable[CommandResult]]
    # Shows text in the console as it comes.
    stream: Callable[[str], None]
    # Starts the call's timeout afresh, for a tool that is known to be getting on.
    extend_timeout: Callable[[], None] = lambda: None
    # Puts a question to a person, with the choices if there are any, and gives their answer.
    ask: Callable[[str, list[str]], Awaitable[str]] | None = None
    # Tells the run what a file held when the model read it. None stands for no file.
    saw_file: Callable[[Path, bytes | None], None] = lambda _path, _content: None

    @property
    def env(self) -> Mapping[str, str]:
        """The run's environment variables, those of its `.env` included."""
        return MappingProxyType(current_variables() or os.environ)

    @property
    def keys(self) -> Secrets:
        """Hides the run's keys. A result is masked anyway, so this is for a tool that first cuts its text short."""
        variables = current_variables()
        return variables.secrets() if isinstance(variables, Environment) else Secrets((), os.environ)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    # A JSON Schema. Arguments have been checked against it before `run` sees them.
    parameters: dict[str, Data]
    run: Callable[[dict[str, Data], ToolContext], Awaitable[Data]]
    # It changes nothing, so it runs again after a crash and afresh in a rerun.
    read_only: bool = False
    # A person confirms each call, unless the tool's entry says `confirm: false`.
    asks_first: bool = False
    # All that it does is to ask a person, which it also does in a rehearsal.
    only_asks: bool = False
    # A digest of its code, so that a rerun notices an edit.
    source: str = ""
    # The MCP server that offers it.
    server: str = ""
    # What its server or file calls it, which `name` may have had to change.
    own_name: str = ""
    # It may run at the same time as its neighbours in a turn.
    concurrent: bool = False
    # Digests of what else a rerun compares, such as the modules that its file imports.
    depends: Mapping[str, str] = field(default_factory=dict)
    # Tells from a call's arguments and the run's folder which files it uses.
    files: Callable[[dict[str, Data], Path], FileUse] | None = None
    # It runs commands, which see every value in `.env`.
    runs_commands: bool = False
    # `run` gives a `Rewrite`, which the run shows as a diff and carries out.
    rewrites_file: bool = False
    # What its MCP server says about the use of its tools.
    server_instructions: str = ""

    @property
    def label(self) -> str:
        """How messages name it."""
        return f"{self.name} of the MCP server {self.server!r}" if self.server else self.name


def offered_name(name: str) -> str:
    """The name as providers accept it. They refuse a whole request for one dot."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:MAX_NAME_CHARS]
