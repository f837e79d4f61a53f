"""An MCP server on the official SDK. Run as a script it speaks stdio; the tests also serve it over HTTP."""

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("sums", instructions="Add {{whole}} numbers only.", log_level="CRITICAL")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    if a < 0:
        raise ToolError("no debts")
    return a + b


@server.tool()
def whoami(context: Context) -> str:
    return context.request_context.request.headers["authorization"]


if __name__ == "__main__":
    server.run()
