"""Sees what an effect does to files, and readies them for it where a rerun has skipped a write."""

import os
import time
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Literal

from flowdeck.engine.base.atomic_files import write_atomically
from flowdeck.engine.base.file_states import (
    DEPENDENCY_FOLDERS,
    NO_FILE,
    FileState,
    FileUse,
    files_under,
    has_only_grown,
    state_of,
)
from flowdeck.engine.base.limits import MAX_NAMED_FILES, MAX_WATCHED_FILES
from flowdeck.engine.base.wording import reason_of
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.run_files import RunFiles
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import FileChange
from flowdeck.engine.store.base import home

# A command may change a file without naming it, as a formatter does. This many of the run's own are looked at.
_RECENT_FILES = 64
_NO_USE = FileUse()


class FileWatch:
    __slots__ = ("_before", "_files", "_scanned", "_use", "_used")

    def __init__(self, files: RunFiles, use: FileUse | None) -> None:
        self._files, self._use = files, use or _NO_USE
        self._before: dict[Path, FileState] = {}
        # Those that the effect named or opened, and so depends on.
        self._used = set(self._use.names)
        self._scanned = False
        if self._use.writes:
            self._look_at([self._use.writes])
        elif use or files.latest:
            recent = (files.folder / name for name in islice(reversed(files.latest), _RECENT_FILES))
            self._look_at([*self._use.names, *self._use.appends, *recent])

    def scan_folder(self) -> None:
        """Watches the whole folder, to learn whether a rerun changes any file."""
        if self._use.writes:
            return
        found = self._folder_files()
        self._look_at(found)
        # In a larger folder, a file that comes into the first so many need not be new.
        self._scanned = len(found) < MAX_WATCHED_FILES

    def opened(self, written: str) -> None:
        path = Path(os.path.abspath(written))  # noqa: PTH100 (it also takes out `..`)
        if len(self._used) < MAX_NAMED_FILES and path not in self._used and _is_data(path, self._files.folder):
            self._used.add(path)
            self._look_at([path])

    def finish(self) -> tuple[dict[str, str], dict[str, FileChange]]:
        """Gives the files that the effect used and left as they were, and those that it changed."""
        depends: dict[str, str] = {}
        changes: dict[str, FileChange] = {}
        if self._scanned:
            self._before = dict.fromkeys(self._folder_files(), NO_FILE) | self._before
        if not self._before:
            return depends, changes
        for path, before in list(self._before.items()):
            name, after = self._files.name_of(path), state_of(path)
            if after != before or path == self._use.writes:
                how = self._how(path, before, after)
                changes[name] = FileChange(before=before.digest, after=after.digest, at=time.time(), how=how)
            elif path in self._used and before != NO_FILE:
                depends[f"file:{name}"] = before.digest
                if self._files.was_made_unseen(name):
                    depends[f"made:{name}"] = ""
        return depends, changes

    def _how(self, path: Path, before: FileState, after: FileState) -> Literal["write", "append", "other"]:
        if path == self._use.writes:
            return "write"
        return "append" if path in self._use.appends or has_only_grown(path, before, after) else "other"

    def _look_at(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if path not in self._before:
                self._before[path] = state_of(path)

    def _folder_files(self) -> list[Path]:
        store = f"{home()}/"
        found = (path for path in files_under(self._files.folder) if not str(path).startswith(store))
        return list(islice(found, MAX_WATCHED_FILES))


def _is_data(path: Path, folder: Path) -> bool:
    """Code is compared by its imports, and a library's own files are not the flow's."""
    if folder not in path.parents or path.suffix in (".py", ".pyc") or home() in path.parents:
        return False
    folders = path.relative_to(folder).parts[:-1]
    return not any(name.startswith(".") or name in DEPENDENCY_FOLDERS or name == "site-packages" for name in folders)


def ready_files(frame: Frame, use: FileUse | None) -> None:
    """Gives an effect that is about to run the files as they were at this point of the earlier run."""
    files, use = frame.run.files, use or _NO_USE
    named = {files.name_of(path) for path in use.names}
    if use.writes is None:
        wanted = named.union(name for name in files.reused if files.latest[name].how == "write")
    else:
        wanted = {files.name_of(use.writes)} if use.content is None else set()
    _put_back(frame, wanted)


def settle_files(frame: Frame) -> None:
    """At a rerun's end, undoes the earlier run's writes that this one turned out not to make."""
    files = frame.run.files
    written = {name for name in files.reused if files.latest[name].how == "write"}
    for name in _put_back(frame, written):
        if frame.run.view.reused_actions():
            frame.run.warn(
                f"The earlier run went on to change '{name}' and this one does not, so a reused command or tool may "
                "have seen other content. Rerun with `--from` that step."
            )


def _put_back(frame: Frame, names: set[str]) -> list[str]:
    files, done = frame.run.files, []
    for name in filter(files.is_ahead, sorted(names)):
        content = files.contents.get((name, files.latest[name].after))
        if content is None:
            frame.warn(
                f"'{name}' holds what a later step of the earlier run left in it. "
                "Rerun with `--from` the first step that writes it"
            )
            continue
        done.append(name)
        if frame.run.planner:
            frame.run.planner.put_back(frame, name)
            continue
        known = frame.node.note(notes.PUT_BACK)
        frame.record(notes.PUT_BACK, notes.PutBack(files=sorted({name, *(known.values["files"] if known else ())})))
        frame.run.journal.commit()
        files.put_back.add(name)
        try:
            write_atomically(files.folder / name, content)
        except OSError as error:
            raise frame.fail(f"{name} cannot be written: {reason_of(error)}") from error
    return done
