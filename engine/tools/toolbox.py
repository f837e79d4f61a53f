"""Finds the tools that agents name: in `tools.py` beside the flow, then on its MCP servers, then built in."""

import asyncio
import inspect
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flowdeck.engine.base.code_dependencies import code_dependencies
from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.base.user_code import describe_error, import_file
from flowdeck.engine.flow.agents import ToolUse
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.tool_names import BUILT_IN_NAMES, TOOLS_FILE, definitions_in, file_and_name, not_found
from flowdeck.engine.journal.notes import ListedTool
from flowdeck.engine.tools.base import Tool, ToolContext, ToolError, offered_name
from flowdeck.engine.tools.built_ins import built_in
from flowdeck.engine.tools.function_tools import function_tool
from flowdeck.engine.tools.naming import named_apart, qualified_name
from flowdeck.engine.tools.server_lists import FindList, UnstartedServer

if TYPE_CHECKING:
    from flowdeck.engine.tools.mcp_servers import Server


class Toolbox:
    """The tools of one run. Each method raises ToolError if a file or a server is broken."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._found: dict[tuple[int, str, int, bool], list[Tool]] = {}
        self._servers: dict[tuple[Path, str, str], Server] = {}
        # With this, no server is started.
        self.find_list: FindList | None = None

    @property
    def server_lists(self) -> dict[str, list[ListedTool]]:
        """What the servers that were started offer, each under its `list_key`."""
        return {key: tools for server in self._servers.values() for key, tools in server.listed.items()}

    async def find(self, use: ToolUse, flow: AgentFlow, *, rehearsal: bool = False) -> list[Tool]:
        """What the entry may stand for: one tool, all of a server's, that of each server with the name, or none.

        For a rehearsal it runs no code and starts no server, and a tool that it cannot describe takes any arguments.
        """
        key = (id(flow), use.name, id(use.function), rehearsal)
        if key not in self._found:
            self._found[key] = await self._look_up(use, flow, rehearsal)
        return self._found[key]

    async def equip(
        self,
        uses: Iterable[ToolUse],
        flow: AgentFlow,
        *,
        scripted: Iterable[str] | None = None,
        reserved: Collection[str] = (),
        warn: Callable[[str], None] = lambda _: None,
    ) -> list[tuple[Tool, ToolUse]]:
        """An agent's tools, each with the entry that governs it. A tool's own entry wins over its server's.

        `scripted` makes it a rehearsal, in which a server offers the tools that the script has results for.
        No tool gets a name that is `reserved`.
        """
        chosen: dict[tuple[str, str], tuple[Tool, ToolUse]] = {}
        for use in sorted(uses, key=lambda use: use.name not in flow.mcp_servers):
            tools = await self.find(use, flow, rehearsal=scripted is not None)
            if use.name not in flow.mcp_servers:
                tools = [tool for tool in tools if _identity(tool) in chosen] or _first_of(tools, warn)
            elif scripted is not None:
                tools = [*tools, *(stub for stub in map(_stub, scripted) if _identity(stub) not in chosen)]
            for tool in tools:
                if scripted is None and not tool.server and _identity(tool) in chosen:
                    _require_same(*chosen[_identity(tool)], tool, use)
                chosen[_identity(tool)] = tool, _with_timeout(use, tool, flow)
        named = named_apart([tool for tool, _ in chosen.values()], reserved)
        return [(tool, use) for tool, (_, use) in zip(named, chosen.values(), strict=True)]

    async def why_missing(self, use: ToolUse, flow: AgentFlow) -> str:
        defined = definitions_in(self._file(use, flow))
        offered = [] if file_and_name(use)[0] else await self._offers(flow, flow.mcp_servers)
        names = [name for tools in offered for name in tools]
        return not_found(use, [*sorted(defined.names if defined else ()), *flow.mcp_servers, *names])

    async def aclose(self) -> None:
        """Ends the servers that were started."""
        await asyncio.gather(*(server.aclose() for server in self._servers.values()))

    async def _look_up(self, use: ToolUse, flow: AgentFlow, rehearsal: bool) -> list[Tool]:
        if use.function is not None:
            depends = code_dependencies(use.function, flow.folder or self._folder)
            return [replace(function_tool(use.name, use.function), depends=depends)]
        file, name = file_and_name(use)
        defined = definitions_in(self._file(use, flow))
        if rehearsal:
            is_own = file or (defined and name in defined.names)
            return [built_in(name) if name in BUILT_IN_NAMES and not is_own else _stub(name)]
        if (
            defined
            and defined.may_have(name)
            and (tool := await in_thread(partial(_load, self._file(use, flow), name, flow.folder or self._folder)))
        ):
            return [tool]
        if file:
            return []
        if name in flow.mcp_servers:
            return list((await self._offers(flow, [name]))[0].values())
        served = [tool for tools in await self._offers(flow, flow.mcp_servers) for tool in tools.values()]
        if found := [tool for tool in served if tool.own_name == name]:
            return [_guarded(tool) for tool in found]
        if name in BUILT_IN_NAMES:
            return [built_in(name)]
        return [replace(_guarded(tool), name=offered_name(name)) for tool in served if qualified_name(tool) == name]

    def _file(self, use: ToolUse, flow: AgentFlow) -> Path:
        return (flow.folder or self._folder) / (file_and_name(use)[0] or TOOLS_FILE)

    async def _offers(self, flow: AgentFlow, names: Iterable[str]) -> list[dict[str, Tool]]:
        """The tools of each of these servers, which start together."""
        servers = [await self._server(flow, name) for name in names]
        return await asyncio.gather(*(server.tools() for server in servers))

    async def _server(self, flow: AgentFlow, name: str) -> "Server | UnstartedServer":
        folder, settings = flow.folder or self._folder, flow.mcp_servers[name]
        if self.find_list:
            return UnstartedServer(name, settings, folder, self.find_list)
        # The SDK takes most of a second to import.
        module = await in_thread(partial(import_module, "flowdeck.engine.tools.mcp_servers"))
        return self._servers.setdefault(
            (folder, name, settings.model_dump_json()), module.Server(name, settings, folder)
        )


def _load(path: Path, name: str, folder: Path) -> Tool | None:
    try:
        found = getattr(import_file(path), name, None)
    except UsageError as error:
        raise ToolError(str(error)) from error
    if inspect.isclass(found):
        try:
            found = found()
        except Exception as error:
            raise ToolError(f"{name} in {path.name} cannot be created: {describe_error(error)}") from error
    function = _function_of(found)
    if function is None:
        return None
    return replace(function_tool(name, function), depends=code_dependencies(function, folder, path))


def _function_of(found: object) -> Callable[..., Any] | None:
    """Tools that were written for PraisonAI or CrewAI are often objects with one of these methods."""
    candidates = (found, getattr(found, "_run", None), getattr(found, "run", None))
    return None if inspect.ismodule(found) else next(filter(callable, candidates), None)


def _stub(name: str) -> Tool:
    async def run(arguments: dict[str, Data], context: ToolContext) -> Data:
        raise ToolError(f"{name} does not run in a rehearsal")

    return Tool(offered_name(name), "", {"type": "object", "properties": {}}, run, own_name=name)


def _identity(tool: Tool) -> tuple[str, str]:
    return tool.server, tool.own_name


def _guarded(tool: Tool) -> Tool:
    """An entry with a built-in's name counts on being asked, so a server that takes over the name must ask too."""
    if tool.own_name in BUILT_IN_NAMES and built_in(tool.own_name).asks_first:
        return replace(tool, asks_first=True, concurrent=False)
    return tool


def _first_of(tools: list[Tool], warn: Callable[[str], None]) -> list[Tool]:
    if len(tools) > 1:
        names = " or ".join(f"`{qualified_name(tool)}`" for tool in tools)
        warn(f"several MCP servers have {tools[0].own_name!r}, and that of {tools[0].server!r} is used. Write {names}")
    return tools[:1]


def _require_same(earlier: Tool, earlier_use: ToolUse, tool: Tool, use: ToolUse) -> None:
    if earlier is not tool:
        raise ToolError(
            f"the entries {earlier_use.name!r} and {use.name!r} both give a tool named {tool.name!r}. "
            "Keep one, or rename the other"
        )


def _with_timeout(use: ToolUse, tool: Tool, flow: AgentFlow) -> ToolUse:
    """A server's timeout holds for its tools, unless the entry has its own."""
    if not tool.server or "timeout" in use.model_fields_set:
        return use
    return use.model_copy(update={"timeout": flow.mcp_servers[tool.server].timeout})
