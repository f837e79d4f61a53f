"""Writes a file for a run. Both contents are journaled first, so that any write can be settled, shown and undone.

Nothing here awaits, so no other part of the run can come between a look at a file and its write.
"""

import time
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from flowdeck.engine.base.data import digest
from flowdeck.engine.base.file_contents import replace_content
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.journal.events import FileWritten, WriteState
from flowdeck.engine.journal.file_records import ProposedChange
from flowdeck.engine.store.file_versions import real_content, save_version
from flowdeck.engine.store.written_files import draft_of, remove_leftovers, settled_state


def name_of(frame: Frame, path: Path) -> str:
    """Names a file from the run's folder, with links followed. One outside it keeps its whole path."""
    return str(path.resolve()).removeprefix(f"{frame.run.folder.resolve()}/")


def propose(frame: Frame, path: Path, before: bytes | None, after: bytes | None) -> ProposedChange:
    """Stores both contents. None stands for no file."""
    journal = frame.run.journal
    old, new = (save_version(journal.store, journal.view.id, each, journal.secrets) for each in (before, after))
    return ProposedChange(path=name_of(frame, path), before=old, after=new)


def write_file(
    frame: Frame, path: Path, before: bytes | None, after: bytes | None, *, by: str, fingerprint: str = ""
) -> FileWritten:
    """Raises FileChangedError if the file no longer holds `before`, and OSError if it cannot be written."""
    run, folder = frame.run, frame.run.folder.resolve()
    write = _describe(frame, path, before, after, by)
    write.fingerprint = fingerprint
    write.new_folders = [name_of(frame, each) for each in takewhile(lambda above: not above.exists(), path.parents)]
    run.emit(write)
    run.journal.commit(sync=True)
    try:
        if after != before:
            replace_content(folder / write.path, before, after, draft_of(write, folder))
    except (OSError, ValueError):
        _end(frame, write, "dropped")
        raise
    return _end(frame, write, "made")


def record_change(frame: Frame, path: Path, before: bytes | None, after: bytes | None, *, by: str) -> None:
    """Journals a change that someone else has made for the run, such as an outside agent."""
    _end(frame, _describe(frame, path, before, after, by), "made")


def settle_writes(frame: Frame, path: Path) -> None:
    """Decides what came of the writes to this file that a kill cut off, before anything else can change it."""
    name, folder = name_of(frame, path), frame.run.folder.resolve()
    for write in [each for each in frame.run.view.file_writes.values() if each.state == "started"]:
        if write.path == name:
            with suppress(OSError):
                draft_of(write, folder).unlink()
            _end(frame, write, settled_state(write, folder))


def take_over(frame: Frame, earlier: FileWritten) -> None:
    """Counts a write that a rerun reuses among its own changes, and keeps its content in case it is needed again."""
    run = frame.run
    if earlier.id not in run.view.file_writes:
        run.emit(replace(earlier, at=time.time(), address=frame.address))
    with suppress(ValueError):  # A key in it has been rotated. The rerun then warns if it needs the content.
        if (
            earlier.after
            and (content := real_content(run.journal.store, earlier.after, run.journal.secrets)) is not None
        ):
            run.files.contents[earlier.path, earlier.after.digest] = content


def _describe(frame: Frame, path: Path, before: bytes | None, after: bytes | None, by: str) -> FileWritten:
    settle_writes(frame, path)
    view, change = frame.run.view, propose(frame, path, before, after)
    return FileWritten(
        id=digest([view.id, frame.address, len(view.file_writes)])[:12],
        address=frame.address,
        by=by,
        path=change.path,
        before=change.before,
        after=change.after,
        written_at=time.time(),
        mode=path.stat().st_mode & 0o7777 if after is None and path.exists() else None,
    )


def _end(frame: Frame, write: FileWritten, state: WriteState) -> FileWritten:
    if state == "dropped":
        remove_leftovers([write], frame.run.folder.resolve())
    frame.run.emit(ended := replace(write, state=state, at=time.time()))
    frame.run.journal.commit()
    return ended
