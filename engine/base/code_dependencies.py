"""What a user's function depends on besides its own file: modules, captured values and `.env` values."""

import dis
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from flowdeck.engine.base.ambient import current_variables
from flowdeck.engine.base.data import digest
from flowdeck.engine.base.environment import Environment
from flowdeck.engine.base.local_imports import code_files

_CONSTANTS = (str, bytes, int, float, type(None), Path)


def code_dependencies(function: Callable[..., Any], folder: Path, named: Path | None = None) -> dict[str, str]:
    """Gives digests for a rerun to compare. `named` is the file that the flow names, and `folder` is the flow's."""
    folder = folder.resolve()
    own = _file_of(function)
    files: dict[Path, str] = {}
    if named:
        files |= code_files(named.resolve(), folder)
    if own and own.is_relative_to(folder) and "site-packages" not in own.parts:
        files |= code_files(own, folder)
    # The function's own file is its `source`.
    depends = {f"code:{_shown(path, folder)}": version for path, version in sorted(files.items()) if path != own}
    if captured := list(_captured(function, set())):
        depends["captured"] = digest(ascii(captured))
    if values := _dotenv_values_named_in(list(files) or list(filter(None, [own]))):
        depends["env"] = digest(values)
    return depends


def _shown(path: Path, folder: Path) -> Path:
    return path.relative_to(folder) if path.is_relative_to(folder) else path


def _file_of(function: Callable[..., Any]) -> Path | None:
    plain = inspect.unwrap(getattr(function, "func", function))
    code = getattr(plain, "__code__", None) or getattr(type(plain).__call__, "__code__", None)
    return Path(code.co_filename).resolve() if code else None


def _captured(value: Any, seen: set[int]) -> Iterator[Any]:
    """Yields the constants that a closure or a partial holds. What can change as the flow runs is left out."""
    if isinstance(value, _CONSTANTS):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _captured(item, seen)
    elif isinstance(value, partial):
        yield from _captured((value.func, value.args, tuple(sorted(value.keywords.items()))), seen)
    elif inspect.isfunction(value) and value.__closure__ and id(value) not in seen:
        seen.add(id(value))
        assigned = {step.argval for step in dis.get_instructions(value) if step.opname == "STORE_DEREF"}
        for name, cell in zip(value.__code__.co_freevars, value.__closure__, strict=True):
            if name not in assigned:
                with suppress(ValueError):  # The cell is still empty.
                    yield from _captured(cell.cell_contents, seen)


def _dotenv_values_named_in(files: list[Path]) -> dict[str, str]:
    variables = current_variables()
    if not isinstance(variables, Environment) or not (values := variables.dotenv_digests()):
        return {}
    words: set[str] = set()
    for file in files:
        with suppress(OSError):
            # In any case, since settings classes read `STAGE` into a field called `stage`.
            words.update(re.findall(r"\w+", file.read_text(errors="replace").upper()))
    return {name: value for name, value in values.items() if name.upper() in words}
