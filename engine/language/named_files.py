"""Finds the files that a command's arguments name."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from flowdeck.engine.base.file_states import FileUse, files_under
from flowdeck.engine.base.limits import MAX_NAMED_FILES
from flowdeck.engine.base.local_imports import code_files

_TOKEN = re.compile(r""">>|[;&|()<>`\n]|(?:[^\s;&|()<>`'"\\]+|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+""", re.DOTALL)
# The option after which a shell takes a command, as in `bash -lc`.
_SCRIPT_OPTION = re.compile(r"-[a-z]*c")
_LONGEST_PATH = 4096


def files_named_by(command: str, folder: Path) -> FileUse:
    """Reads a command as a shell would split it. A word may be a file, a folder, a pattern or `--option=FILE`."""
    names: dict[Path, None] = {}
    appends: dict[Path, None] = {}
    places, previous = [folder], ""
    for word in islice(_words(command), MAX_NAMED_FILES):
        paths = [_path(place, form) for place in places for form in _forms(word, previous)]
        if previous == "cd":
            places = [folder, *paths[-1:]]
        elif previous == ">>":
            appends.update(dict.fromkeys(paths))
        elif len(names) < MAX_NAMED_FILES:
            files = (file for path in paths for file in _files_at(path, folder))
            names.update(dict.fromkeys(islice(files, MAX_NAMED_FILES - len(names))))
        previous = word
    return FileUse(names=tuple(names), appends=tuple(appends))


def _words(command: str) -> Iterator[str]:
    previous = ""
    for match in _TOKEN.finditer(command):
        token = match[0]
        # Too long for a path, and slow to take apart.
        word = "" if len(token) > _LONGEST_PATH else "".join(shlex.split(token))
        if _SCRIPT_OPTION.fullmatch(previous) or "$(" in token:
            yield from _words(word) if word != token else [word]
        else:
            yield word
        previous = word


def _forms(word: str, previous: str) -> list[str]:
    """Lists the paths that a word could stand for."""
    if not word.strip(";&|()<>`") or "\0" in word:
        return []
    forms = [word, word.rpartition("=")[2].removeprefix("@"), word.partition("::")[0]]
    if previous == "-m":
        module = word.replace(".", "/")
        forms += [f"{module}.py", f"{module}/__main__.py"]
    return list(dict.fromkeys(filter(None, forms)))


def _path(place: Path, written: str) -> Path:
    return Path(os.path.normpath(place / os.path.expanduser(os.path.expandvars(written))))  # noqa: PTH111


def _files_at(path: Path, folder: Path) -> Iterator[Path]:
    # The functions of `os.path` take a name that is too long for no file, where those of Path raise.
    if os.path.isdir(path):  # noqa: PTH112
        # The whole working folder would include the flow itself, which is edited before most reruns.
        if folder in path.parents:
            yield from files_under(path)
        return
    yield path
    if not os.path.isfile(path):  # noqa: PTH113
        if folder in path.parents and glob.has_magic(pattern := str(path.relative_to(folder))):
            yield from (folder / name for name in sorted(glob.iglob(pattern, root_dir=folder)))  # noqa: PTH207
    elif path.suffix == ".py":
        yield from code_files(path, folder)
