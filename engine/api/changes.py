"""`client.changes`: what a run's file tools changed, and taking it back."""

from typing import TYPE_CHECKING

from flowdeck.engine.journal.file_records import ProposedChange
from flowdeck.engine.journal.view import RunView

if TYPE_CHECKING:
    from flowdeck.engine.api.client import Client
    from flowdeck.engine.runner.changes import ChangedFile as ChangedFile, RunChanges

NOT_SEEN = "Only the file tools' changes are seen, not what commands, functions, MCP servers or `output_file` changed."


class Changes:
    """With `chain`, a follow-up counts together with the runs that it follows."""

    def __init__(self, client: "Client") -> None:
        self._client, self._store = client, client.store

    def of(self, view: RunView, *, chain: bool = False) -> "RunChanges":
        """Lists each changed file with its diff. It reads the stored contents and the files themselves."""
        from flowdeck.engine.runner.changes import changes_of

        return changes_of(self._store, self._views(view, chain))

    def texts(self, change: "ProposedChange | ChangedFile") -> tuple[str, str]:
        """Gives the text before and after, with plain line ends. No file, or a binary one, gives an empty text."""
        from flowdeck.engine.base.diffs import text_in
        from flowdeck.engine.base.line_ends import plain
        from flowdeck.engine.store.file_versions import stored_content

        before, after = (stored_content(self._store, version) or b"" for version in (change.before, change.after))
        return plain(text_in(before) or ""), plain(text_in(after) or "")

    def undo(self, run_id: str, *, chain: bool = False, force: bool = False) -> list[str]:
        """Puts the files back, and lists them. Raises UndoError, touching nothing, if one has changed since."""
        from flowdeck.engine.runner.undo import undo_changes

        return undo_changes(self._store, self._views(self._client.history.view(run_id), chain), force=force)

    def _views(self, view: RunView, chain: bool) -> list[RunView]:
        earlier = self._client.talk.chain(view.id)[:-1] if chain else []
        return [*map(self._client.history.view, earlier), view]
