"""Records the changes that an outside agent's calls made, so that `changes`, `undo` and a rerun see them."""

from pathlib import Path

import msgspec

from flowdeck.engine.agents.outside.edits import ReportedEdit, applied, content_of, is_yet_to_come, taken_back
from flowdeck.engine.agents.outside.reports import ReportedCall
from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.file_writes import name_of, propose, record_change
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.journal.file_records import ProposedChange
from flowdeck.engine.store.file_versions import real_content


class ChangeRecorder:
    def __init__(self, by: str) -> None:
        self._by = by
        # Edits made unasked, where the file had already gone on to the next one by the time that it was read.
        self._overtaken: dict[Path, list[ReportedEdit]] = {}

    def record(self, frame: Frame, call: ReportedCall, *, was_asked: bool) -> None:
        """An agent that asks waits for the answer, so only then is it certain that `before` was read in time."""
        for path in call.changed_paths:
            before, after = call.before[path], content_of(path)
            edits = [edit for edit in call.edits if edit.path == path]
            if not was_asked and edits and call.status == "completed":
                found = self._content_before(path, edits, before, after)
                if found is None:
                    self._overtaken.setdefault(path, []).extend(edits)
                    continue
                before = found[0]
            if before != after:
                record_change(frame, path, before, after, by=self._by)

    def warn_of_unrecorded(self, frame: Frame) -> None:
        for path in self._overtaken:
            frame.warn(
                f"the agent changed '{name_of(frame, path)}' without asking, and its report does not fit the file, so "
                "`changes` and `undo` leave that edit out. Start the agent in a mode in which it asks"
            )

    def _content_before(
        self, path: Path, edits: list[ReportedEdit], seen: bytes | None, after: bytes | None
    ) -> tuple[bytes | None] | None:
        if seen != after and applied(edits, seen) == after:
            return (seen,)
        if found := taken_back(self._overtaken.get(path, []) + edits, after):
            self._overtaken.pop(path, None)
            return found
        # The report may have come late, so `seen` may already hold this edit, or half of a later one.
        was_seen_in_time = seen != after and is_yet_to_come(edits[0], seen)
        return taken_back(edits, after) or ((seen,) if was_seen_in_time else None)


def store_files(frame: Frame, call: ReportedCall) -> list[Data]:
    """Stores what the files of a call hold before it acts, in case the runner does not see it end."""
    return [msgspec.to_builtins(propose(frame, path, call.before[path], None)) for path in call.changed_paths]


def record_from_stored(frame: Frame, stored: list[Data], by: str) -> None:
    """Records what came of a call that was allowed and then cut off."""
    journal = frame.run.journal
    recorded = {write.path for write in frame.run.view.file_writes.values() if write.address == frame.address}
    for change in msgspec.convert(stored, list[ProposedChange]):
        path = frame.run.folder / change.path
        before = real_content(journal.store, change.before, journal.secrets) if change.before else None
        if change.path not in recorded and before != (after := content_of(path)):
            record_change(frame, path, before, after, by=by)
