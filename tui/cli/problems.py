"""A file's problems, each as `file:line:column` with the line that it points at."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from unicodedata import east_asian_width

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.flow.problems import FlowError, Problem

_SHOWN_EITHER_SIDE = 60


def describe_refusal(error: UsageError) -> str:
    return describe_problems(error.problems) if isinstance(error, FlowError) else str(error)


def describe_problems(problems: Iterable[Problem]) -> str:
    return "\n".join(map(_describe, problems))


def short_path(path: Path | str) -> str:
    """As seen from the working folder, if it is inside that."""
    whole = Path(path).absolute()
    return str(whole.relative_to(Path.cwd()) if whole.is_relative_to(Path.cwd()) else whole)


def _describe(problem: Problem) -> str:
    heading = str(replace(problem, file=problem.file and short_path(problem.file)))
    if not problem.source_line.strip():
        return heading
    column = problem.column - 1
    start = max(column - _SHOWN_EITHER_SIDE, 0)
    line = problem.source_line.rstrip().replace("\t", " ")
    width = sum(2 if east_asian_width(character) in "WF" else 1 for character in line[start:column])
    return f"{heading}\n    {line[start : column + _SHOWN_EITHER_SIDE]}\n    {' ' * width}^"
