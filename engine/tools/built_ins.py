"""The tools that every flow has."""

from dataclasses import replace
from functools import cache

from flowdeck.engine.flow.tool_names import BUILT_IN_NAMES
from flowdeck.engine.tools import files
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


_READERS = (files.read_file, files.list_files, files.search_files, fetch_url)
_FUNCTIONS = {function.__name__: function for function in (*_READERS, files.write_file, run_command)}


@cache
def built_in(name: str) -> Tool:
    """It keeps the name that the flow uses, since that flow's prompts may use it too."""
    function = _FUNCTIONS[BUILT_IN_NAMES[name]]
    only_reads = function in _READERS
    # With no `source`, so that a new version of Flowdeck does not make a rerun repeat a command.
    return replace(function_tool(name, function), read_only=only_reads, asks_first=not only_reads, source="")
