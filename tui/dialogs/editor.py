"""A plain editor for a flow's file, which lists its problems as you type."""

import asyncio
import codecs
import re
from pathlib import Path

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static, TextArea

from flowdeck.engine.api import flows
from flowdeck.engine.base.atomic_files import write_atomically
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.limits import MAX_FLOW_FILE_BYTES
from flowdeck.engine.base.text_files import read_text
from flowdeck.engine.base.user_code import describe_error
from flowdeck.engine.flow.problems import Problem
from flowdeck.tui.dialogs.base import MUTED, Dialog, KeyButton, Notice
from flowdeck.tui.dialogs.confirm import ConfirmDialog
from flowdeck.tui.shared.text import printable

_PAUSE_SECONDS = 0.2
# A TextArea would break the line at these, and save a plain line break in their place.
_ODD_BREAKS = re.compile("[\u2028\u2029]")
_INDENT = re.compile(r" *(- +)?")


class _Text(TextArea):
    BINDINGS = [Binding("enter", "new_line", show=False, priority=True)]

    def action_new_line(self) -> None:
        # Behind the keys typed before it, which may still be in the queue.
        self.call_later(self._break_line)

    def _break_line(self) -> None:
        """Starts the next line under the text of this one."""
        row, column = min(self.selection)
        indent = _INDENT.match(self.document[row][:column])
        assert indent
        self.replace("\n" + " " * indent.end(), *self.selection, maintain_selection_offset=False)

    def on_paste(self, event: events.Paste) -> None:
        event.text = printable(event.text.replace("\r\n", "\n").replace("\r", "\n"))


class EditorDialog(Dialog[bool]):
    """Dismisses with whether it saved. Raises UsageError, before it is shown, for a file that it cannot edit."""

    CSS_PATH = ["base.tcss", "editor.tcss"]
    BINDINGS = [
        Binding("ctrl+s", "save", "Save", tooltip="Save the file and close"),
        Binding("ctrl+g", "next_problem", "Next problem", tooltip="Go to the next problem"),
        Binding("escape", "close", "Close", tooltip="Close; it asks before it drops a change"),
        Binding("ctrl+q", "close", show=False, priority=True),
        Binding("tab", "indent", show=False, priority=True),
    ]

    def __init__(self, path: Path, *, draft: str | None = None) -> None:
        """A `draft` is the text of a file that is not there yet."""
        super().__init__()
        self._path = path
        self._saved_text = "" if draft is not None else _editable_text(path)
        self._on_disk = None if draft is not None else _bytes_of(path)
        text = self._saved_text if draft is None else printable(draft)
        self._text = _Text(text, show_line_numbers=True, compact=True, id="text")
        self._text.cursor_blink = False
        self._problems: list[Problem] = []
        self._listed, self._notice = Static(Content.styled("Checking…", MUTED)), Notice()

    def compose(self) -> ComposeResult:
        with Vertical(id="sheet", classes="dialog") as frame:
            unsaved = " · not saved yet" if self._on_disk is None else ""
            frame.border_title = Content(printable(self._path.name + unsaved))
            yield self._text
            yield VerticalScroll(self._listed, id="problems", can_focus=False)
            yield self._notice
            with Horizontal(classes="buttons"):
                yield KeyButton("save", ("^s", "Save"), "success")
                yield KeyButton("next_problem", ("^g", "Next problem"))
                yield Static(Content.styled(" ^z undo", MUTED), classes="spacer")
                yield KeyButton("close", ("esc", "Close"))

    def on_mount(self) -> None:
        self.set_focus(self._text)
        self._check()

    def action_indent(self) -> None:
        self._text.call_later(self._text.insert, "  ")

    def action_next_problem(self) -> None:
        places = sorted((problem.line - 1, problem.column - 1) for problem in self._problems if self._is_here(problem))
        places = [self._text.clamp_visitable(place) for place in places]
        if places:
            later = (place for place in places if place > self._text.cursor_location)
            self._text.move_cursor(next(later, places[0]), center=True)

    @work(group="closing")
    async def action_save(self) -> None:
        if self._text.text == self._saved_text and self._on_disk is not None:
            self.dismiss(False)
            return
        if _bytes_of(self._path) != self._on_disk:
            question = f"{self._path.name} has changed on disk since you opened it. Save over that?"
            if not await self.app.push_screen_wait(ConfirmDialog(question, "Save over it")):
                return
        try:
            write_atomically(self._path, _written_like(self._on_disk or b"", self._text.text))
        except OSError as error:
            self._notice.say(f"{self._path.name} cannot be saved: {error.strerror}.")
        else:
            self.dismiss(True)

    @work(group="closing")
    async def action_close(self) -> None:
        question = ConfirmDialog(f"Close {self._path.name} without saving it?", "Drop the changes")
        if self._text.text == self._saved_text or await self.app.push_screen_wait(question):
            self.dismiss(False)

    @on(TextArea.Changed)
    def _follow_typing(self) -> None:
        self._notice.clear()
        self._check(_PAUSE_SECONDS)

    @work(group="checking", exclusive=True)
    async def _check(self, delay: float = 0) -> None:
        await asyncio.sleep(delay)
        self._problems = await asyncio.to_thread(_problems_in, self._text.text, self._path)
        lines = [self._line_for(problem) for problem in sorted(self._problems, key=lambda problem: problem.severity)]
        verdict = "✓ The syntax is sound" if self._path.suffix == ".py" else "✓ No problems"
        self._listed.update(Content("\n").join(lines) if lines else Content.styled(verdict, "$text-success"))

    def _line_for(self, problem: Problem) -> Content:
        place = "line " if self._is_here(problem) else f"{Path(problem.file).name}:"
        mark = printable(f"{'✗' if problem.severity == 'error' else '▲'} {place}{problem.line}  ")
        return Content.assemble((mark, f"$text-{problem.severity}"), printable(problem.message))

    def _is_here(self, problem: Problem) -> bool:
        return problem.file in ("", str(self._path))


def _editable_text(path: Path) -> str:
    text = read_text(path, most_bytes=MAX_FLOW_FILE_BYTES, shown=path.name)
    for number, line in enumerate(text.split("\n"), 1):
        if printable(line) != line or _ODD_BREAKS.search(line):
            raise UsageError(f"Line {number} of {path.name} holds a control character. Set $EDITOR to edit it.")
    return text


def _bytes_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def _written_like(original: bytes, text: str) -> bytes:
    """Keeps the file's byte-order mark and line ends."""
    mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
    return mark + text.replace("\n", "\r\n" if b"\r\n" in original else "\n").encode()


def _problems_in(text: str, path: Path) -> list[Problem]:
    try:
        return flows.check_text(text, path).problems
    except Exception as error:
        # Half-typed text must never close the console, and lose the rest.
        return [Problem("error", f"A fault in Flowdeck itself: {describe_error(error)}")]
