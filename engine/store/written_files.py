"""Compares the journal's record of a write with what is on disk."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from flowdeck.engine.base.file_contents import content_of
from flowdeck.engine.journal.events import FileWritten, WriteState
from flowdeck.engine.journal.file_records import digest_of
from flowdeck.engine.store.file_versions import content_digest


def digest_on_disk(path: Path) -> str | None:
    """Gives an empty text for no file, and None where something else is in the file's place."""
    try:
        return content_digest(content_of(path)) if path == path.resolve() else None
    except (OSError, ValueError, RuntimeError):
        return None


def settled_state(write: FileWritten, folder: Path) -> WriteState:
    """Says what came of a write. For one that a kill cut off, the file tells."""
    if write.state != "started":
        return write.state
    now = digest_on_disk(folder / write.path)
    if now == digest_of(write.after):
        return "made"
    return "dropped" if now == digest_of(write.before) else "unknown"


def draft_of(write: FileWritten, folder: Path) -> Path:
    """Names the file that is renamed into place, so that one which a kill left behind can be found."""
    return (folder / write.path).with_name(f".flowdeck-{write.id}.tmp")


def remove_leftovers(writes: Iterable[FileWritten], folder: Path) -> None:
    """Removes these writes' drafts, and the folders that they made if those are empty."""
    made: set[str] = set()
    for write in writes:
        made.update(write.new_folders)
        with suppress(OSError):
            draft_of(write, folder).unlink()
    for name in sorted(made, key=len, reverse=True):
        with suppress(OSError):
            (folder / name).rmdir()
