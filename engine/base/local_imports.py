"""Finds the modules that a Python file imports from the folders beside it, without running anything."""

import ast
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from flowdeck.engine.base.file_states import NO_FILE, state_of

_IMPORTERS = ("import_module", "__import__")


def code_files(file: Path, *folders: Path) -> dict[Path, str]:
    """Gives a digest of the file, and of each module that it imports at any depth from its own folder or these."""
    roots = tuple(dict.fromkeys((file.parent, *folders)))
    found: dict[Path, str] = {}
    pending = [file]
    while pending:
        path = pending.pop()
        if path in found or (state := state_of(path)) == NO_FILE:
            continue
        found[path] = state.digest
        for level, name in _imports_in(path, state.digest):
            pending += _files_of(name, path.parents[level - 1 : level] if level else roots)
    return found


def _files_of(name: str, roots: Iterable[Path]) -> Iterator[Path]:
    """Yields where the module and the packages above it could be."""
    for place in roots:
        for part in filter(None, name.split(".")):
            yield place / f"{part}.py"
            place = place / part
            if not place.is_dir():
                break
            yield place / "__init__.py"


@lru_cache(maxsize=1024)
def _imports_in(path: Path, version: str) -> list[tuple[int, str]]:
    """Lists each import, those inside functions too, as its number of leading dots and its name."""
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return []
    imports = []
    for node in ast.walk(tree):
        match node:
            case ast.Import():
                imports += [(0, alias.name) for alias in node.names]
            case ast.ImportFrom():
                imports += [(node.level, f"{node.module or ''}.{alias.name}") for alias in node.names]
            case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called), args=[ast.Constant(str(name)), *_]):
                if called in _IMPORTERS:
                    imports.append((0, name))
    return imports
