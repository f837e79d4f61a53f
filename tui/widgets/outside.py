"""Hands a file or a text to the user's own pager or editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Literal

from textual.app import App, SuspendNotSupported

from flowdeck.engine.base.errors import UsageError

Program = Literal["PAGER", "EDITOR"]


def command_in(variable: Program) -> str:
    """Gives the user's own pager or editor, or nothing if none is set."""
    preferred = os.environ.get("VISUAL", "").strip() if variable == "EDITOR" else ""
    return preferred or os.environ.get(variable, "").strip()


def run_outside(app: App[Any], variable: Program, path: Path) -> None:
    """Runs the program that the environment variable names on the file. Raises UsageError if that fails."""
    if not (command := command_in(variable)):
        example = "less" if variable == "PAGER" else "nano"
        raise UsageError(f"${variable} is not set. Set it before you start Flowdeck: export {variable}={example}")
    try:
        arguments = [*shlex.split(command), str(path)]
        with app.suspend():
            # Textual takes the terminal back only if nothing is raised here.
            problem = _run(arguments)
    except (ValueError, SuspendNotSupported) as error:
        problem = str(error)
    if problem:
        raise UsageError(f"${variable} ({command}) did not work: {problem}")


def open_outside(app: App[Any], variable: Program, text: str, suffix: str = ".md") -> str:
    """The text as the program left it."""
    try:
        with tempfile.TemporaryDirectory(prefix="flowdeck-") as folder:
            path = Path(folder, f"text{suffix}")
            path.write_text(text, encoding="utf-8")
            run_outside(app, variable, path)
            return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UsageError(f"The text could not be passed through ${variable}: {error}") from error


def _run(arguments: list[str]) -> str:
    try:
        code = subprocess.call(arguments)
    except (OSError, KeyboardInterrupt) as error:
        return str(error) or "it was interrupted"
    return f"it exited with {code}" if code else ""
