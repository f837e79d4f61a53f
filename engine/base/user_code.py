"""Imports a user's Python files."""

import importlib
import importlib.util
import inspect
import os
import pkgutil
import sys
import threading
import types
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from flowdeck.engine.base.ambient import current_variables
from flowdeck.engine.base.data import digest
from flowdeck.engine.base.environment import Environment
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.local_imports import code_files

_importing = threading.RLock()
# The users' folders that have been put at the end of the import path.
_folders: set[Path] = set()
# For each folder: the environment that its modules were last imported under, and the modules that were there before.
_imported_under: dict[Path, tuple[str, frozenset[str]]] = {}
# The digest that each helper module's file had when a user's file last imported it.
_helper_versions: dict[Path, str] = {}


def import_file(path: Path) -> types.ModuleType:
    """Runs the file once for each version of it, its helpers and `.env`. Its folder goes on the import path."""
    try:
        path.stat()
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from error
    variables = current_variables()
    identity = variables.identity if isinstance(variables, Environment) else ""
    versions = code_files(path.resolve())
    with _importing:
        _forget_edited_helpers({file: version for file, version in versions.items() if file != path.resolve()})
        _forget_other_environment(path.resolve().parent, identity)
        module, assigned = _import(path.resolve(), tuple(versions.values()), identity)
    if variables is not None:
        # What the file set as it was imported for an earlier run, it sets for this one too.
        os.environ.update(assigned)
    return module


def load_function(reference: str, folder: Path) -> Callable[..., Any]:
    """The function that `file.py:name` names."""
    file, _, name = reference.rpartition(":")
    function: Callable[..., Any] | None = getattr(import_file(folder / file), name, None)
    if not callable(function):
        raise UsageError(f"{folder / file} has no function {name!r}")
    return function


def source_digest(function: Callable[..., Any]) -> str:
    """Changes when the function's file does. One with no file goes by its own compiled code."""
    plain = inspect.unwrap(getattr(function, "func", function))
    code = getattr(plain, "__code__", None) or getattr(type(plain).__call__, "__code__", None)
    if code is None:
        return ""
    try:
        return digest(Path(code.co_filename).read_bytes())
    except OSError:
        return digest([code.co_code, repr(code.co_consts), code.co_names])


def describe_error(error: BaseException) -> str:
    """The exception and the line that raised it, in place of a traceback."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    where = f" ({Path(trace.tb_frame.f_code.co_filename).name}, line {trace.tb_lineno})" if trace else ""
    text = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return text if isinstance(error, SyntaxError) else text + where


def _import_from(folder: Path) -> None:
    """Two flows may each have a `helpers.py`, so this folder's modules take the place of another flow's."""
    if str(folder) in sys.path and folder not in _folders:
        return
    own = {found.name for found in pkgutil.iter_modules([str(folder)])}
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if top in own and any(
            str(getattr(module, "__file__", "")).startswith(str(other / top)) for other in _folders - {folder}
        ):
            del sys.modules[name]
    _folders.add(folder)
    others = [entry for entry in sys.path if Path(entry) in _folders - {folder}]
    sys.path[:] = [*(entry for entry in sys.path if Path(entry) not in _folders), str(folder), *others]


def _forget_edited_helpers(versions: dict[Path, str]) -> None:
    """Has all of a file's helpers imported anew if one was edited, since the others may hold names from it."""
    for file in versions:
        # A .pyc goes by whole seconds, and so misses an edit within the same one.
        with suppress(OSError):
            compiled = Path(importlib.util.cache_from_source(str(file)))
            if compiled.stat().st_mtime_ns <= file.stat().st_mtime_ns:
                compiled.unlink()
    if any(_helper_versions.get(file, version) != version for file, version in versions.items()):
        files = set(map(str, versions))
        for name, module in list(sys.modules.items()):
            if getattr(module, "__dict__", {}).get("__file__") in files and name != "__main__":
                del sys.modules[name]
        importlib.invalidate_caches()
    _helper_versions.update(versions)


def _forget_other_environment(folder: Path, identity: str) -> None:
    """A module beside the file, such as `config.py`, may have read another run's `.env` as it was imported."""
    last, callers_own = _imported_under.get(folder) or (identity, frozenset(sys.modules))
    _imported_under[folder] = identity, callers_own
    if last == identity:
        return
    for name in sys.modules.keys() - callers_own:
        file = str(getattr(sys.modules[name], "__file__", ""))
        top = name.partition(".")[0]
        if top != "flowdeck" and file.startswith(str(folder / top)):
            del sys.modules[name]


@lru_cache(maxsize=256)
def _import(path: Path, versions: tuple[str, ...], identity: str) -> tuple[types.ModuleType, dict[str, str]]:
    """Gives the module and the variables that it set. The cache tells imports apart by the other arguments."""
    before = dict(os.environ)
    module = types.ModuleType(f"flowdeck_user_{digest(str(path))[:8]}_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    _import_from(path.parent)
    try:
        # Compiled here, as a cached .pyc misses an edit that is made within the same second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), module.__dict__)
    except (Exception, SystemExit) as error:
        raise UsageError(f"{path} cannot be imported: {describe_error(error)}") from error
    return module, dict(os.environ.items() - before.items())
