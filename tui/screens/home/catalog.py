"""Finds the flows and team files of a folder. It reads text and never imports anything."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal, TypeAlias

from flowdeck.flows import DEMO, bundled_flows

Kind: TypeAlias = Literal["flow", "team", "python"]

DEEPEST = 3
MOST_LOOKED_AT = 5_000
_HEAD_BYTES = 65_536
_SKIPPED = frozenset(("node_modules", "site-packages", "__pycache__", "venv", "build", "dist", "target", "vendor"))
# At the margin, or quoted as in JSON.
_TOP_KEY = r"(?m)(^['\"]?|[{,]\s*\")(%s)['\"]?\s*:"
_HAS_STEPS = re.compile(_TOP_KEY % "steps|tasks|roles")
_HAS_AGENTS = re.compile(_TOP_KEY % "agents|teams")
# CI pipelines and task runners also have `steps` or `tasks`, but none of these keys below them.
_FLOW_WORDS = re.compile(
    r"[\s{,\"](agent|team|instructions|goal|backstory|leader|function|shell|set|include|route|parallel|loop|repeat"
    r"|action|ask|approve|review|stop)\"?\s*:"
)
_IMPORTS_FLOWDECK = re.compile(r"^(from|import) flowdeck\b", re.MULTILINE)
# Only a flow at the top level of its file can be run.
_BUILDS_A_FLOW = re.compile(r"^(flow\b.*=|(\w.*=\s*)?[\w.]*Agent(Flow|Team)\()", re.MULTILINE)


@dataclass(frozen=True)
class Entry:
    path: Path
    # Its path from the folder, or a bundled flow's name.
    name: str
    kind: Kind
    bundled: bool
    # Changes when the file does.
    stamp: tuple[int, int]


@dataclass(frozen=True)
class Catalog:
    entries: tuple[Entry, ...] = ()
    # The folder holds more than was looked at.
    cut_short: bool = False


def scan(folder: Path) -> Catalog:
    """The folder's own first, nearest first; then the bundled ones."""
    shipped = bundled_flows()[DEMO].parent
    bundled = sorted(_entries(shipped, list(_walk(shipped)), bundled=True), key=lambda entry: entry.name != DEMO)
    seen = list(islice(_walk(folder), MOST_LOOKED_AT + 1))
    own = (entry for entry in _entries(folder, seen, bundled=False) if not entry.path.is_relative_to(shipped))
    return Catalog((*own, *bundled), cut_short=len(seen) > MOST_LOOKED_AT)


def _walk(folder: Path) -> Iterator[os.DirEntry[str]]:
    pending = deque([(str(folder), 0)])
    while pending:
        path, depth = pending.popleft()
        with suppress(OSError), os.scandir(path) as found:
            for item in found:
                if not item.name.startswith(".") and item.name not in _SKIPPED:
                    yield item
                    if depth < DEEPEST and item.is_dir(follow_symlinks=False):
                        pending.append((item.path, depth + 1))


def _entries(folder: Path, items: list[os.DirEntry[str]], *, bundled: bool) -> list[Entry]:
    entries = []
    for item in filter(_may_be_a_flow, items):
        with suppress(OSError):
            status = item.stat()
            stamp = (status.st_mtime_ns, status.st_size)
            if item.is_file() and (kind := _kind_of(item.path, stamp)):
                relative = Path(item.path).relative_to(folder)
                name = relative.with_suffix("") if bundled else relative
                entries.append(Entry(Path(item.path).absolute(), str(name), kind, bundled, stamp))
    return sorted(entries, key=lambda entry: (entry.name.count(os.sep), entry.name.casefold()))


def _may_be_a_flow(item: os.DirEntry[str]) -> bool:
    if item.name.endswith(".py"):
        return not item.name.startswith(("test_", "conftest"))
    return item.name.endswith((".yaml", ".yml")) and not item.name.endswith((".test.yaml", ".test.yml"))


@lru_cache(maxsize=2 * MOST_LOOKED_AT)
def _kind_of(path: str, _stamp: tuple[int, int]) -> Kind | None:
    """By its look alone, so that a flow with a syntax error is still listed, with that error."""
    with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(_HEAD_BYTES)
    if path.endswith(".py"):
        return "python" if _IMPORTS_FLOWDECK.search(text) and _BUILDS_A_FLOW.search(text) else None
    if not _FLOW_WORDS.search(text):
        return None
    if _HAS_STEPS.search(text):
        return "flow"
    return "team" if _HAS_AGENTS.search(text) else None
