"""The tools that every flow has."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.file_states import FileUse
from flowdeck.engine.flow.tool_names import BUILT_IN_NAMES
from flowdeck.engine.language.named_files import files_named_by
from flowdeck.engine.tools import editing, files
from flowdeck.engine.tools.base import Tool, ToolContext, ToolError
from flowdeck.engine.tools.function_tools import function_tool


async def run_command(context: ToolContext, command: str) -> str:
    """Run a shell command in the working folder and return what it prints. It cannot be given input."""
    finished = await context.run_command(["sh", "-c", command])
    stderr = finished.stderr.strip() and f"[stderr]\n{finished.stderr.rstrip()}"
    said = "\n".join(filter(None, (finished.stdout.rstrip(), stderr)))
    if finished.failure:
        raise ToolError(f"{finished.failure}\n{said}".rstrip())
    return said


async def fetch_url(context: ToolContext, url: str) -> str:
    """Fetch an http or https address and return its text. A web page comes back as Markdown."""
    from flowdeck.engine.tools.fetch import fetch

    return await fetch(context, url)


def _written_file(arguments: dict[str, Data], folder: Path) -> FileUse:
    path = folder / os.path.expanduser(arguments["path"])  # noqa: PTH111 (Path's raises for a file named `~draft`)
    return FileUse(
        writes=path, content=arguments["content"].encode(errors="replace") if "content" in arguments else None
    )


def _command_files(arguments: dict[str, Data], folder: Path) -> FileUse:
    return files_named_by(arguments["command"], folder)


_FILES_OF = {"write_file": _written_file, "edit_file": _written_file, "run_command": _command_files}


async def ask_user(context: ToolContext, question: str, choices: list[str] | None = None) -> str:
    """Ask the user a question and wait for the answer. With choices, the answer is one of them."""
    assert context.ask
    if not question.strip():
        raise ToolError("the question is empty")
    return await context.ask(question, [choice for choice in choices or () if choice.strip()])


_READERS = (files.read_file, files.list_files, files.search_files, files.search_documents, fetch_url)
_WRITERS = (editing.write_file, editing.edit_file)
_FUNCTIONS = {function.__name__: function for function in (*_READERS, *_WRITERS, run_command)}


@cache
def built_in(name: str) -> Tool:
    """It keeps the name that the flow uses, since that flow's prompts may use it too."""
    if name == ask_user.__name__:
        return replace(function_tool(name, ask_user), read_only=True, only_asks=True, source="")
    function = _FUNCTIONS[BUILT_IN_NAMES[name]]
    only_reads = function in _READERS
    # With no `source`, so that a new version of Flowdeck does not make a rerun repeat a command.
    return replace(
        function_tool(name, function),
        read_only=only_reads,
        asks_first=not only_reads,
        source="",
        files=_FILES_OF.get(function.__name__),
        runs_commands=function is run_command,
        rewrites_file=function in _WRITERS,
    )
