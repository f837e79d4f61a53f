"""The review dialog's page for a change to a file: its diff, and an editor for the proposed result."""

import re
from functools import cached_property
from pathlib import PurePath

from textual.app import ComposeResult
from textual.widgets import TextArea

from flowdeck.engine.api.client import Client
from flowdeck.engine.base.diffs import unified_diff
from flowdeck.engine.journal.events import PauseOpened, Plan
from flowdeck.tui.dialogs.review_page import Draft, ReviewPage
from flowdeck.tui.shared.exact import as_meant, exact
from flowdeck.tui.widgets.diff import DiffView

_FIRST_HUNK = re.compile(r"^@@ -\S+ \+(\d+).*\n((?: .*\n)*)", re.MULTILINE)


class ChangePage(ReviewPage):
    def __init__(self, pause: PauseOpened, plan: Plan, draft: Draft, client: Client) -> None:
        super().__init__(pause, plan, draft)
        assert pause.file
        self._file, self._client = pause.file, client
        self._view = DiffView(id="changes")
        # The diff says all that the call's arguments do.
        self.form = None

    def compose(self) -> ComposeResult:
        yield self._top
        if not self._fits_headline:
            self._document.show(self._blocks()[0])
            yield self._document
        yield self._view
        yield self._note

    async def on_mount(self) -> None:
        self._show_diff()

    @cached_property
    def _texts(self) -> tuple[str | None, str | None]:
        return self._client.changes.texts(self._file)

    @property
    def is_brief(self) -> bool:
        return False

    @property
    def is_editable(self) -> bool:
        return self._file.after is not None

    @property
    def has_raw_view(self) -> bool:
        return False

    @property
    def has_diff(self) -> bool:
        return self.editing

    @property
    def is_typing(self) -> bool:
        return self._view.is_typing

    @property
    def suffix(self) -> str:
        return PurePath(self._file.path).suffix

    @property
    def original(self) -> str:
        """An editor would drop or change the characters that draw nothing, so it holds signs for them."""
        return exact(self._texts[1] or "")

    @property
    def edited_value(self) -> str | None:
        return None if self.edited is None else as_meant(self.edited, self._texts[1] or "")

    def focus_work(self) -> None:
        self.screen.set_focus(self._editor if self._editor and not self.showing_diff else self._view.lines)

    def focus_reading(self) -> None:
        self.screen.set_focus(None if self._editor and not self.showing_diff else self._view.lines)

    async def edit(self, text: str | None = None) -> None:
        is_new = self._editor is None
        await super().edit(None if text is None else exact(text))
        assert self._editor
        if is_new:
            self._editor.show_line_numbers = True
            self._editor.border_title = self._view.border_title
            self.call_after_refresh(self._go_to_first_change, self._editor)
        self.showing_diff = False
        self.remove_class("previewing")

    async def discard_edit(self) -> None:
        await super().discard_edit()
        self._show_diff()

    def toggle_diff(self) -> None:
        """Turns from the editor to the diff that the edit would make, or back."""
        self.showing_diff = not self.showing_diff
        self.set_class(self.showing_diff, "previewing")
        self._show_diff()
        self.focus_work()

    def scroll_reading(self, pages: int) -> None:
        self._view.action_scroll_by(0, pages)

    def _go_to_first_change(self, editor: TextArea) -> None:
        if hunk := _FIRST_HUNK.search(self.pause.diff or ""):
            editor.move_cursor((max(int(hunk[1]) - 1, 0) + hunk[2].count("\n"), 0), center=True)

    def _show_diff(self) -> None:
        path, edited = self._file.path, self.edited_value
        if edited is None:
            remark = "new file" if self._file.before is None else ""
            self._view.show(path, self.pause.diff or "", lambda: self._texts, remark)
        else:
            before = self._texts[0]
            diff = unified_diff(path, None if before is None else before.encode(), edited.encode())
            self._view.show(path, diff, lambda: (before, edited), "with your edit")
