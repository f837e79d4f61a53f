"""Where the texts of a flow come from: the disk, or the copies that a run carries."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_FLOW_FILE_BYTES
from flowdeck.engine.base.text_files import read_text
from flowdeck.engine.language.placeholders import PLACEHOLDER

_RECIPE_FILES = ("agents.yaml", "workflow.yaml", "TEMPLATE.yaml")
# Where a CrewAI project keeps its agents.
_CREW_FILES = ("agents.yml", "config/agents.yaml", "src/*/config/agents.yaml")


@dataclass(frozen=True)
class File:
    # Absolute, and empty for text that has no file.
    path: str
    # As the person who named it would write it.
    shown: str

    @classmethod
    def named(cls, path: str | os.PathLike[str]) -> "File":
        return cls(os.path.abspath(path), os.fspath(path))  # noqa: PTH100 (`resolve` would read the disk)

    def sibling(self, written: str) -> "File":
        path, shown = (os.path.normpath(Path(known).parent / written) for known in (self.path, self.shown))
        return File(File.named(path).path, shown)


class Sources:
    def __init__(self, saved: Mapping[str, str] | None = None) -> None:
        self._saved = saved
        self.texts: dict[str, str] = {}

    @property
    def are_saved(self) -> bool:
        return self._saved is not None

    def exists(self, file: File) -> bool:
        return os.path.isfile(file.path) if self._saved is None else file.path in self._saved  # noqa: PTH113 (never raises)

    def read(self, file: File) -> str:
        """Raises UsageError."""
        if self._saved is None and os.path.isdir(file.path):  # noqa: PTH112 (never raises)
            raise UsageError(
                f"{file.shown!r} is a folder with no agents.yaml or workflow.yaml. Name a flow file in it."
            )
        if not self.exists(file):
            raise UsageError(f"There is no file {file.shown}.")
        text = self.texts[file.path] = self._read(file)
        return text

    def _read(self, file: File) -> str:
        if self._saved is not None:
            return self._saved[file.path]
        return read_text(Path(file.path), shown=file.shown, most_bytes=MAX_FLOW_FILE_BYTES)

    def glance(self, file: File) -> str:
        """The text of a file that is no part of the flow, for a warning. Empty if it cannot be read."""
        try:
            return self._read(file) if self.exists(file) else ""
        except UsageError:
            return ""

    def find(self, written: str, beside: File) -> File | None:
        """A flow file, or the flow of a recipe folder that lies beside the file or beside its folder."""
        return next((file for name in _candidates(written) if self.exists(file := beside.sibling(name))), None)

    def neighbours(self, file: File) -> list[str]:
        """The names in its folder, for suggesting one."""
        try:
            return sorted(path.name for path in Path(file.path).parent.iterdir()) if self._saved is None else []
        except (OSError, ValueError):
            return []

    def flow_in(self, path: File) -> File:
        """The flow of a recipe folder or of a CrewAI project; any other path as it is."""
        folder = Path(path.shown)
        inside = (File.named(folder / name) for name in _RECIPE_FILES)
        if recipe := next(filter(self.exists, inside), None):
            return recipe
        if self._saved is None and os.path.isdir(path.path):  # noqa: PTH112 (never raises)
            crews = [file for pattern in _CREW_FILES for file in folder.glob(pattern)]
            if len(crews) == 1:
                return File.named(crews[0])
        return path


def path_fault(written: str) -> str | None:
    """Why a path that was typed as on Windows cannot mean what its author meant."""
    plain = PLACEHOLDER.sub("", written)
    if "\\" in plain:
        return "A backslash does not separate folders here. Write / in its place."
    if any(character < " " for character in plain):
        return "This path holds a line break, a tab or the like, as \\n or \\t is in double quotes. Write / for \\."
    return None


def _candidates(written: str) -> Iterator[str]:
    yield from (written, f"{written}.yaml", f"{written}.yml")
    for folder in (written, f"../{written}"):
        yield from (f"{folder}/{name}" for name in _RECIPE_FILES)
