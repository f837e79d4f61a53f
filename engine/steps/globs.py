"""Lists the files that a loop's `from_glob` matches."""

import glob
import os
from pathlib import Path

# What Office, Windows and editors leave beside people's files. A glob passes over hidden files by itself.
_LITTER = ("~$*", "Thumbs.db", "desktop.ini", "*~")


def split_pattern(pattern: Path) -> tuple[Path, str]:
    """Gives the deepest folder that exists as written, and the rest. So brackets in its name are no pattern."""
    folder = next((each for each in (pattern, *pattern.parents) if os.path.isdir(each)), Path())  # noqa: PTH112
    return folder, "*" if folder == pattern else str(pattern.relative_to(folder))


def files_matching(pattern: Path) -> list[Path]:
    """Gives the files in order. A folder's name stands for the files in it, and `**` for any depth."""
    if os.path.isfile(pattern):  # noqa: PTH113 (this never raises)
        return [pattern]
    folder, rest = split_pattern(pattern)
    found = (folder / name for name in glob.glob(rest, root_dir=folder, recursive=True))  # noqa: PTH207
    return sorted((path for path in found if not path.is_dir() and not any(map(path.match, _LITTER))), key=str)
