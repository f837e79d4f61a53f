"""What loading and checking find wrong with a flow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.wording import nearest

Severity = Literal["error", "warning"]

_MOST_PROBLEMS = 200
_MOST_SEARCHES = 100
_MOST_CANDIDATES = 500
_MOST_LISTED = 12
_LINES_SEARCHED = 200
_LONGEST_SOURCE_LINE = 500


@dataclass(frozen=True)
class Problem:
    severity: Severity
    message: str
    file: str = ""
    line: int = 1
    column: int = 1
    source_line: str = ""

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: " if self.file else ""

    def __str__(self) -> str:
        return f"{self.location}{self.severity}: {self.message}"


class FlowError(UsageError):
    """A flow cannot run. `problems` holds everything that was found, warnings too."""

    code = "invalid_flow"

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(str(problem) for problem in self.problems if problem.severity == "error"))


@dataclass(frozen=True, slots=True)
class Position:
    """A spot in a file, counted from 1. What was built in Python has none."""

    file: str = ""
    line: int = 1
    column: int = 1
    lines: Sequence[str] = field(default=(), compare=False, repr=False)

    @property
    def source_line(self) -> str:
        return self.lines[self.line - 1] if self.line <= len(self.lines) else ""

    def onto(self, text: str) -> "Position":
        """Where `text` next appears, for pointing into a long value; this spot if it is not near."""
        start = self.column - 1
        for number, line in enumerate(self.lines[self.line - 1 : self.line + _LINES_SEARCHED], self.line):
            if (found := line.find(text, start)) >= 0:
                return replace(self, line=number, column=found + 1)
            start = 0
        return self


class Findings:
    """Collects problems, each once. Past a few hundred of a severity, more would not be read."""

    def __init__(self, *, started: bool = False) -> None:
        # Whether this is the flow of a run that has begun.
        self.started = started
        self._found: dict[Severity, dict[Problem, None]] = {"error": {}, "warning": {}}
        self._searches = 0

    def add(self, problem: Problem) -> Problem:
        if len(found := self._found[problem.severity]) < _MOST_PROBLEMS:
            found[problem] = None
        return problem

    def error(self, at: Position, message: str) -> Problem:
        return self.add(problem_at(at, message))

    def warn(self, at: Position, message: str) -> Problem:
        return self.add(problem_at(at, message, "warning"))

    def stop_new_runs(self, at: Position, message: str) -> Problem:
        """Reports an error that an earlier release let pass, so that a run which it began can still go on."""
        return self.warn(at, message) if self.started else self.error(at, message)

    @property
    def failed(self) -> bool:
        return bool(self._found["error"])

    def in_order(self) -> list[Problem]:
        problems = [problem for found in self._found.values() for problem in found]
        return sorted(problems, key=lambda problem: (problem.file, problem.line, problem.column))

    def closest(self, written: str, known: Iterable[str], cutoff: float = 0.65) -> str | None:
        self._searches += 1
        if len(written) > 100 or self._searches > _MOST_SEARCHES:
            return None
        folded = {name.casefold(): name for name in islice(known, _MOST_CANDIDATES) if name != written}
        return folded[found] if (found := nearest(written.casefold(), folded, cutoff)) else None

    def suggest(self, written: str, known: Iterable[str], plural: str) -> str:
        """A sentence to end a message with: the nearest name, else all of them."""
        names = list(islice(known, _MOST_CANDIDATES))
        if near := self.closest(written, names):
            return f"Did you mean `{near}`?"
        return self.listing(names, plural)

    @staticmethod
    def listing(known: Iterable[str], plural: str) -> str:
        names = list(islice(known, _MOST_LISTED + 1))
        listed = ", ".join(names[:_MOST_LISTED]) + (", …" if len(names) > _MOST_LISTED else "")
        return f"The {plural} are: {listed}." if names else f"There are no {plural}."


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")


def problem_at(at: Position, message: str, severity: Severity = "error") -> Problem:
    return Problem(severity, message, at.file, at.line, at.column, at.source_line[:_LONGEST_SOURCE_LINE])
