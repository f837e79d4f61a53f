import subprocess
import sys
from pathlib import Path

import pytest

from flowdeck.engine import Agent, AgentFlow, McpServer, ToolUse
from flowdeck.engine.flow.tool_names import missing_tool

TOOLS = """
open("ran", "w")
from statistics import mean as average
try:
    async def get_weather(city): ...
except ImportError:
    pass
def outer():
    def inner(): ...
shout = str.upper
"""


def missing(entry, **flow):
    return missing_tool(ToolUse.model_validate(entry), AgentFlow(steps=[Agent()], **flow))


@pytest.mark.parametrize(
    "entry", ["get_weather", "average", "shout", "tools.py:outer", "read_file", "shell_tool", "file_read_tool", len]
)
def test_a_tool_is_found_without_running_its_file(entry):
    Path("tools.py").write_text(TOOLS, encoding="utf-8-sig", newline="\r\n")
    assert missing(entry) is None
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("get_wether", "Did you mean 'get_weather'?"),
        ("readfile", "Did you mean 'read_file'?"),
        ("inner", "Define it in tools.py beside the flow, or use a built-in: read_file, write_file"),
        ("search_web", '"Web search" in docs/tools.md'),
        ("InternetSearchTool", '"Web search" in docs/tools.md'),
        ("tools.py:read_file", "no tool 'read_file' in tools.py"),
        ("other.py:shout", "the file other.py is not there"),
    ],
)
def test_a_missing_tool_comes_with_advice(entry, advice):
    Path("tools.py").write_text(TOOLS)
    assert advice in missing(entry)


def test_a_file_that_is_not_python_is_named_with_its_line():
    Path("tools.py").write_text("\ndef broken(:\n")
    assert "tools.py, line 2" in missing("broken")


def test_what_only_running_can_tell_is_not_reported():
    servers = {"web": McpServer(command=["touch", "ran"])}
    assert missing("anything", mcp_servers=servers) is None
    assert missing("other.py:anything", mcp_servers=servers) is not None
    Path("tools.py").write_text("from elsewhere import *")
    assert missing("anything") is None
    assert not Path("ran").exists()


def test_finding_tools_imports_nothing_heavy():
    code = "import sys, flowdeck.engine.tools.toolbox; print({'mcp', 'aiohttp', 'bs4', 'jinja2'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
