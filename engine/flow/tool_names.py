"""What can be known about a tool's name without running code or starting a server."""

import ast
import re
import symtable
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import decode_source
from pathlib import Path

from flowdeck.engine.base.wording import nearest
from flowdeck.engine.flow.agents import ToolUse
from flowdeck.engine.flow.base import CODE_REFERENCE
from flowdeck.engine.flow.flow import AgentFlow

TOOLS_FILE = "tools.py"

# Each built-in, with the names that files written for PraisonAI know it by.
_BUILT_INS = {
    "read_file": ("file_read_tool", "FileReadTool", "read_text_file"),
    "write_file": ("file_write_tool", "file_writer_tool", "FileWriterTool"),
    "edit_file": (),
    "list_files": ("directory_read_tool", "DirectoryReadTool", "list_directory"),
    "search_files": (),
    "search_documents": (),
    "ask_user": (),
    "run_command": ("shell_tool", "execute_command"),
    "fetch_url": ("scrape_page", "scrape_website_tool", "ScrapeWebsiteTool", "web_fetch"),
}
BUILT_IN_NAMES = {alias: name for name, aliases in _BUILT_INS.items() for alias in (name, *aliases)}
_WEB_SEARCH = 'Web search comes from an MCP server: see "Web search" in docs/tools.md.'
# What to use in place of another tool's, by the words in its name. The first that fits counts.
_STAND_INS = {
    "website|scrape|scraper|scraping|crawl|crawler|url": "To read a web page, use the built-in fetch_url.",
    "web|internet|online|tavily|duckduckgo|serper|searx(ng)?|google|brave|bing|exa": _WEB_SEARCH,
    "pdfs?|docx?|docs|documents?|txt|mdx|markdown|csv|json|xml|xlsx|excel|rag|knowledge|directory|folder|files?": (
        "For the documents in the folder, use the built-ins search_documents and read_file."
    ),
    "pg|postgres(ql)?|my ?sql|sql|sqlite|database|github|youtube": "Declare an MCP server for it under `mcp_servers`.",
    r"\w*search\w*": _WEB_SEARCH,
}
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


@dataclass(frozen=True)
class Definitions:
    """The global names of a Python file."""

    names: frozenset[str] = frozenset()
    # `import *` brings names that only running the file can tell.
    open_ended: bool = False
    problem: str | None = None

    def may_have(self, name: str) -> bool:
        return name in self.names or self.open_ended or self.problem is not None


def definitions_in(path: Path) -> Definitions | None:
    """None if there is no such file."""
    try:
        return _definitions(path.read_bytes(), path.name) if path.is_file() else None
    except OSError as error:
        return Definitions(problem=f"{path.name} cannot be read: {error.strerror}")


def file_and_name(use: ToolUse) -> tuple[str | None, str]:
    """The file is None unless the entry is written as `file.py:name`."""
    reference = CODE_REFERENCE.fullmatch(use.name)
    return (reference["file"], reference["name"]) if reference else (None, use.name)


def missing_tool(use: ToolUse, flow: AgentFlow) -> str | None:
    """Why the tool will not be found. None if it will be, or if only a running MCP server can tell."""
    if use.function is not None:
        return None
    file, name = file_and_name(use)
    defined = definitions_in((flow.folder or Path.cwd()) / (file or TOOLS_FILE))
    if defined and defined.may_have(name):
        return defined.problem and f"the tool {name!r} cannot be looked up: {defined.problem}"
    if file and not defined:
        return f"there is no tool {name!r}: the file {file} is not there (it is looked for beside the flow)"
    if not file and (flow.mcp_servers or name in BUILT_IN_NAMES):
        return None
    return not_found(use, sorted(defined.names) if defined else [])


def not_found(use: ToolUse, known: list[str]) -> str:
    """The message for a name that is nowhere. `known` holds the names that its file and the servers do have."""
    file, name = file_and_name(use)
    near = nearest(name, known if file else [*known, *_BUILT_INS], cutoff=0.75)
    if near:
        advice = f"Did you mean {near!r}?"
    elif file:
        advice = "Define a function of that name there."
    elif stand_in := _stand_in_for(name):
        advice = f"{stand_in} Or define it in {TOOLS_FILE} beside the flow."
    else:
        advice = f"Define it in {TOOLS_FILE} beside the flow, or use a built-in: {', '.join(_BUILT_INS)}."
    return f"there is no tool {name!r}{f' in {file}' if file else ''}. {advice}"


def _stand_in_for(name: str) -> str | None:
    words = _BETWEEN_WORDS.sub(" ", name).lower()
    return next((advice for kind, advice in _STAND_INS.items() if re.search(rf"\b({kind})\b", words)), None)


@lru_cache(maxsize=64)
def _definitions(source: bytes, file: str) -> Definitions:
    try:
        tree = ast.parse(source, file)
        symbols = symtable.symtable(decode_source(source), file, "exec").get_symbols()
    except SyntaxError as error:
        return Definitions(problem=f"{file}, line {error.lineno or 1}: {error.msg}")
    except (ValueError, RecursionError, MemoryError):
        return Definitions(problem=f"{file} cannot be read as Python")
    names = frozenset(symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported())
    return Definitions(names, any(isinstance(node, ast.alias) and node.name == "*" for node in ast.walk(tree)))
