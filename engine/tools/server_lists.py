"""What an MCP server offers, as a run records it. A plan takes that in place of starting the server."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.flow.agents import McpServer
from flowdeck.engine.journal.notes import ListedTool
from flowdeck.engine.tools.base import Tool, ToolContext, ToolError, offered_name
from flowdeck.engine.tools.mcp_dependencies import files_in_arguments, server_dependencies

# Calls a server's tool by its own name.
ServerCall = Callable[[str, dict[str, Data], ToolContext], Awaitable[Data]]
# Finds a server's recorded tools by the server's name and its `list_key`. It raises ToolError if there are none.
FindList = Callable[[str, str], list[ListedTool]]


def list_key(name: str, settings: McpServer, folder: Path) -> str:
    """Changes with the server's command and scripts, after which it may offer other tools."""
    return digest([name, server_dependencies(settings, folder)])


def served_tools(
    listed: list[ListedTool], server: str, settings: McpServer, folder: Path, call: ServerCall
) -> dict[str, Tool]:
    """Gives the tools by the server's own names."""
    depends = server_dependencies(settings, folder)
    return {
        tool["name"]: Tool(
            offered_name(tool["name"]),
            tool["description"],
            tool["parameters"],
            partial(call, tool["name"]),
            server=server,
            server_instructions=listed[0].get("instructions", ""),
            own_name=tool["name"],
            depends=depends,
            files=partial(files_in_arguments, folder),
            concurrent=tool["read_only"],
        )
        for tool in listed
    }


@dataclass(frozen=True)
class UnstartedServer:
    name: str
    settings: McpServer
    folder: Path
    find_list: FindList

    async def tools(self) -> dict[str, Tool]:
        listed = self.find_list(self.name, list_key(self.name, self.settings, self.folder))
        return served_tools(listed, self.name, self.settings, self.folder, self._refuse)

    async def _refuse(self, name: str, arguments: dict[str, Data], context: ToolContext) -> Data:
        raise ToolError(f"{name} does not run in a plan")
