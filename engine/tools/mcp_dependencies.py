"""What a rerun compares for a call of an MCP server's tool."""

import os
from pathlib import Path

from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.base.file_states import FileUse
from flowdeck.engine.base.local_imports import code_files
from flowdeck.engine.flow.agents import McpServer

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh")
_LONGEST_PATH = 1024


def server_dependencies(settings: McpServer, folder: Path) -> dict[str, str]:
    """Gives digests of how the server is reached, and of its scripts. Headers and variables may hold keys."""
    command = settings.command.split() if isinstance(settings.command, str) else settings.command or []
    depends = {"server": digest([command, settings.args, settings.url])}
    for word in (*command, *settings.args):
        if word.endswith(_SCRIPTS):
            versions = code_files(folder / word).items()
            depends |= {f"code:{os.path.relpath(path, folder)}": version for path, version in versions}
    return depends


def files_in_arguments(server_folder: Path, arguments: dict[str, Data], run_folder: Path) -> FileUse:
    """Takes each short text as a path that the tool may use. Most name no file, and then do not count."""
    texts = (value for value in arguments.values() if isinstance(value, str) and len(value) < _LONGEST_PATH)
    return FileUse(names=tuple(server_folder / text for text in texts))
