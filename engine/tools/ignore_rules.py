"""Tells which files git ignores, from `.gitignore` files and `.git/info/exclude`. It does not need git."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pathspec import GitIgnoreSpec

from flowdeck.engine.base.file_contents import content_of


@dataclass(frozen=True)
class IgnoreRules:
    # Each file's rules with the folder that they start from, the innermost first.
    _files: tuple[tuple[Path, GitIgnoreSpec], ...] = ()

    @classmethod
    def above(cls, start: Path, root: Path) -> Self:
        """Gives the rules of the folders above `start`, up to its repository or else `root`.

        A folder that is itself ignored was asked for by name, so none of them apply to it.
        """
        top = next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), root)
        rules = cls()._with(top, top / ".git/info/exclude")
        way_down = [folder for folder in (*reversed(start.parents), start) if top in folder.parents]
        for folder in way_down:
            rules = rules.inside(folder.parent)
            if rules.ignores(folder, is_folder=True):
                rules = cls()
        return rules

    def inside(self, folder: Path) -> Self:
        return self._with(folder, folder / ".gitignore")

    def ignores(self, path: Path, *, is_folder: bool = False) -> bool:
        for folder, rules in self._files:
            name = str(path).removeprefix(f"{folder}/") + ("/" if is_folder else "")
            if (verdict := rules.check_file(name).include) is not None:
                return verdict
        return False

    def _with(self, folder: Path, file: Path) -> Self:
        try:
            lines = (content_of(file) or b"").decode("utf-8-sig", errors="replace").splitlines()
        except (OSError, ValueError):
            return self
        rules = GitIgnoreSpec.from_lines([])
        for line in lines:
            with suppress(ValueError):  # Git, too, passes over a line that makes no sense.
                rules += GitIgnoreSpec.from_lines([line])
        return type(self)(((folder, rules), *self._files)) if len(rules) else self
