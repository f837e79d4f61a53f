"""One pause as the review dialog shows it: what is asked, and the controls that its kind needs."""

from dataclasses import dataclass, field

from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static, TextArea
from textual.widgets.text_area import Document as EditorText

from flowdeck.engine.base.data import Data
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.journal.events import PauseOpened, Plan
from flowdeck.tui.dialogs.base import MUTED
from flowdeck.tui.dialogs.controls import Choices, TextBox
from flowdeck.tui.dialogs.form import Form
from flowdeck.tui.shared import pause_wording as wording
from flowdeck.tui.shared.diff import diff_text, editable_text
from flowdeck.tui.shared.exact import exact
from flowdeck.tui.shared.text import printable
from flowdeck.tui.widgets.document import Block, Document, heading, value_block

# A longer question goes above the content, where it can be scrolled.
_LONGEST_HEADLINE = 140
_BRIEF_LINES = 6
# A longer text would take too long to parse, so it is taken to hide something.
_LONGEST_CHECKED = 200_000


@dataclass
class Draft:
    """A half-written answer."""

    edit: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    picked: list[int] = field(default_factory=list)
    note: str = ""


def content_block(pause: PauseOpened, *, raw: bool = False) -> Block:
    """Shows what is about to run, and an error, exactly as they are: Markdown would hide some of it."""
    if pause.content in (None, ""):
        return Block("(empty)", tone="muted")
    if pause.kind == "error" and isinstance(pause.content, str):
        return Block(pause.content, tone="error")
    if pause.diff:
        return Block(exact(pause.diff), "diff")
    block = value_block(pause.content)
    if raw or _is_about_to_run(pause):
        return Block(exact(block.text), "text" if isinstance(pause.content, str) else block.kind)
    return block


def _is_about_to_run(pause: PauseOpened) -> bool:
    return pause.kind == "in_flight" or pause.name in ("confirm", "midway")


def _hides_text(block: Block) -> bool:
    from flowdeck.tui.widgets.markdown import hides_text

    if len(block.text) > _LONGEST_CHECKED:
        return True
    text = block.text.replace("\r\n", "\n")
    return exact(text) != text or (block.kind == "markdown" and hides_text(text))


class ReviewPage(Vertical):
    def __init__(self, pause: PauseOpened, plan: Plan, draft: Draft) -> None:
        super().__init__(classes=pause.kind)
        self.pause, self._plan, self._draft = pause, plan, draft
        self.showing_diff = self._raw = False
        question = wording.question_of(pause)
        self._question = exact(question) if pause.kind == "confirm" else question
        self._fits_headline = len(self._question) <= _LONGEST_HEADLINE and "\n" not in self._question
        self._headline = printable(self._question if self._fits_headline else wording.words_for(pause).title)
        self._top = Static(self._headline, id="headline", markup=False)
        self._document = Document(*self._blocks(), id="content")
        # A tool's form holds all of its content.
        has_content = pause.content not in (None, "") and not (pause.fields and pause.kind == "confirm")
        self._has_reading = has_content or pause.kind == "review" or not self._fits_headline
        self._editor: TextArea | None = None
        self.form = Form(pause.fields, draft.fields, exactly=pause.kind == "confirm") if pause.fields else None
        hints = wording.choice_hints(pause, plan)
        self.choices = Choices(pause.choices, draft.picked, many=pause.many, hints=hints) if pause.choices else None
        self._note = TextBox(draft.note, "Say why, or what to change (optional)", id="note")

    def compose(self) -> ComposeResult:
        self.set_class(not self._has_reading, "form-only")
        yield self._top
        if self._has_reading:
            yield self._document
        if control := self.form or self.choices:
            yield VerticalScroll(control, id="controls", can_focus=False)
        yield self._note

    async def on_mount(self) -> None:
        self._note.display = False
        self._label_view()
        if self._draft.edit is not None:
            await self.edit(self._draft.edit)

    @property
    def editing(self) -> bool:
        return self._editor is not None

    @property
    def is_brief(self) -> bool:
        """Whether the dialog can shrink to fit it."""
        text = self._document.text if self._has_reading else ""
        if self.form and self.pause.kind == "confirm":
            text += "\n".join(row.text for row in self.form.rows if len(row.text) > 70 or "\n" in row.text)
        return not self.editing and not self.has_earlier and text.count("\n") + len(text) // 70 < _BRIEF_LINES

    @property
    def rejecting(self) -> bool:
        return self._note.display

    @property
    def has_earlier(self) -> bool:
        return self.pause.earlier_content is not None

    @property
    def has_diff(self) -> bool:
        return self.has_earlier and not self.editing

    @property
    def is_editable(self) -> bool:
        return self.pause.editable

    @property
    def is_typing(self) -> bool:
        """Whether a control of its own, other than a text area, takes letters now."""
        return False

    @property
    def suffix(self) -> str:
        """The ending of the file in which an outside editor gets the text."""
        return ".md" if isinstance(self.pause.content, str) else ".json"

    @property
    def edited_value(self) -> str | None:
        """The edit as the answer gives it."""
        return self.edited

    @property
    def original(self) -> str:
        """The text that an edit starts from. A failed step has no output yet."""
        return "" if self.pause.kind == "error" else printable(editable_text(self.pause.content))

    @property
    def edited(self) -> str | None:
        """None until the text differs from the original, as an editor holds that."""
        if self._editor is None or self._editor.text == EditorText(self.original).text:
            return None
        return self._editor.text

    def make_read_only(self) -> None:
        """Keeps the form and the choices from taking an answer that would be refused."""
        for control in filter(None, (self.form, self.choices)):
            control.disabled = True

    def name_item(self, item: str) -> None:
        self._top.update(Content.assemble(self._headline, "  ", (printable(item), f"not bold {MUTED}")))

    def draft(self) -> Draft:
        picked = self.choices.picked if self.choices else []
        return Draft(self.edited, self.form.typed if self.form else {}, picked, self._note.text)

    def focus_work(self) -> None:
        """Focuses the control in which the answer is given."""
        if self._editor:
            self.screen.set_focus(self._editor)
        elif self.form:
            self.form.focus_first()
        else:
            self.focus_reading()

    def focus_reading(self) -> None:
        """Focuses a widget that takes no key for text."""
        document = self._document if self._has_reading else None
        choices = self.choices if self.choices and not self.choices.disabled else None
        self.screen.set_focus(None if self._editor else choices or document)

    async def edit(self, text: str | None = None) -> None:
        if self._editor is None:
            self._editor = TextArea(highlight_cursor_line=False, placeholder="The step's output", id="editor")
            self._editor.cursor_blink = False
            text = self.original if text is None else text
            await self.mount(self._editor, before=self._note)
            self.add_class("editing")
        if text is not None:
            self._editor.load_text(printable(text))

    async def discard_edit(self) -> None:
        if editor := self._editor:
            self._editor = None
            self.remove_class("editing")
            await editor.remove()

    def scroll_reading(self, pages: int) -> None:
        """For when a control has the focus."""
        views = [*self.query("#content"), *self.query("#controls")]
        view = next((each for each in views if each.max_scroll_y), self)
        view.scroll_relative(y=pages * max(1, view.size.height - 1), animate=False, immediate=True)

    def toggle_diff(self) -> None:
        self.showing_diff = not self.showing_diff
        self._document.show(*self._blocks())
        self._label_view()

    @property
    def has_raw_view(self) -> bool:
        is_rendered = self.pause.content not in (None, "") and not _is_about_to_run(self.pause)
        return is_rendered and self.pause.kind != "error" and not self.showing_diff

    def toggle_raw(self) -> None:
        self._raw = not self._raw
        self._document.show(*self._blocks())
        self._label_view()

    def _label_view(self) -> None:
        if not self.has_raw_view:
            label = Content()
        elif self._raw:
            label = Content.styled("as written · v rendered", MUTED)
        elif _hides_text(content_block(self.pause)):
            label = Content.styled("Rendering hides some text · v shows it all", "bold $text-warning")
        else:
            label = Content.styled("v raw", MUTED)
        self._document.border_subtitle = label

    def ask_for_note(self, asking: bool) -> None:
        self._note.display = asking
        if asking:
            self.screen.set_focus(self._note)

    @property
    def note(self) -> str:
        return self._note.text.strip()

    def values(self) -> dict[str, Data] | None:
        """Reads the form or the choice. None if a field is wrong, which says so itself."""
        values: dict[str, Data] | None = self.form.read() if self.form else {}
        if self.choices and self.pause.choices:
            if self._editor:
                raise UsageError("Write the output first, or discard the edit.")
            if not self.choices.picked:
                raise UsageError("Nothing is picked yet. Pick with the arrows, space or a number.")
            values = {"choice": [self.pause.choices[index] for index in self.choices.picked]}
        return values

    def consequences(self) -> Content:
        words = wording.words_for(self.pause)
        rows = [(words.yes, "success", wording.after_yes(self.pause, self._plan))]
        rows.append((words.no, "error", wording.after_no(self.pause)))
        if self.pause.permission:
            rows.insert(1, ("Always", "success", f"also allows {self.pause.permission} for the rest of this run"))
        if self.pause.deadline is not None:
            rows.append(("Timeout", "warning", wording.after_timeout(self.pause)))
        if self.pause.approvers:
            rows.append(("Who", "warning", wording.who_may_answer(self.pause)))
        return Content("\n").join(
            Content.assemble((f"{name:<9}", f"$text-{tone}"), (printable(effect), MUTED)) for name, tone, effect in rows
        )

    def _blocks(self) -> list[Block]:
        blocks = [] if self._fits_headline else [Block(self._question, tone="strong")]
        if not self.showing_diff:
            return [*blocks, content_block(self.pause, raw=self._raw)]
        changes = diff_text(self.pause.earlier_content, self.pause.content)
        return [*blocks, heading("Changes since the previous attempt"), Block(changes or "Nothing changed.", "diff")]
