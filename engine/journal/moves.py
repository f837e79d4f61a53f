"""A run's first event, as it reads once the run's folder has moved."""

import os
from pathlib import Path

from msgspec.structs import replace

from flowdeck.engine.journal.events import Move, RunCreated


def moved(created: RunCreated, move: Move) -> RunCreated:
    """The flow's other files keep their places around it."""
    definition = created.definition
    if move.flow != definition.path:
        before, now = Path(definition.path).parent, Path(move.flow).parent
        files = {rebased(path, before, now): text for path, text in definition.files.items()}
        # The old names stay for files that the flow names by an absolute path.
        definition = replace(definition, path=move.flow, files=definition.files | files)
    return replace(created, folder=move.folder, definition=definition)


def rebased(path: str, before: Path | str, now: Path) -> str:
    """Gives the path that is to `now` what this one was to `before`."""
    return os.path.normpath(now / os.path.relpath(path, before))
