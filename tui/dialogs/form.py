"""A form of typed fields: a flow's inputs, an `ask` step, or the arguments of a tool."""

from collections.abc import Mapping

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static, TextArea

from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.fields import FormField, read_value
from flowdeck.tui.dialogs.base import MUTED, Notice
from flowdeck.tui.dialogs.controls import Choices, TextBox
from flowdeck.tui.shared.exact import as_meant, exact
from flowdeck.tui.shared.text import printable

_EXAMPLES = {"integer": "a whole number", "number": "a number", "list": '["a", "b"]', "object": '{"a": 1}'}


class FieldRow(Vertical):
    """A field's name, its control, and what is wrong with its value."""

    def __init__(self, name: str, field: FormField, typed: str | None = None, *, exactly: bool = False) -> None:
        """`exactly` shows the characters that draw nothing, too."""
        super().__init__()
        self._exactly = exactly
        self.field_name, self.field = name, field
        choices = [True, False] if field.type == "boolean" and field.choices is None else field.choices
        self._choices = [as_text(choice) for choice in choices or ()]
        self._notice = Notice()
        self._start = start = as_text(field.default) if typed is None else typed
        self.control: Choices | TextBox
        if self._choices:
            self.control = Choices(self._choices, [self._choices.index(start)] if start in self._choices else [])
        else:
            shown = exact(start) if exactly else start
            self.control = TextBox(shown, _EXAMPLES.get(field.type, ""), default=as_text(field.default))
        self._shown_at_first = self._shown()

    def compose(self) -> ComposeResult:
        needed = "required" if self.field.required else ""
        about = " · ".join(filter(None, (shorten(self.field.description, 200), needed)))
        label = Content.assemble((printable(self.field_name), "bold"), "  ", (printable(about), MUTED))
        yield Static(label, classes="label")
        yield self.control
        yield self._notice

    @property
    def text(self) -> str:
        """A value that nobody touched is kept exactly, even one that a control cannot show as it is."""
        return self._start if self._shown() == self._shown_at_first else self._shown()

    @property
    def changed(self) -> bool:
        return self.text != as_text(self.field.default)

    def read(self) -> Data:
        """Raises UsageError, and shows it in place, if the value does not fit."""
        try:
            if self.field.required and not self.text.strip():
                raise UsageError(f"{self.field_name} needs a value.")
            if not self.changed:
                return self.field.default
            return read_value(self.field_name, self.field, self.text)
        except UsageError as error:
            self._notice.say(str(error))
            raise

    def _shown(self) -> str:
        if isinstance(self.control, TextBox):
            return as_meant(self.control.text, self._start) if self._exactly else self.control.text
        return "".join(self._choices[index] for index in self.control.picked)

    @on(TextArea.Changed)
    @on(Choices.Changed)
    def _forget_error(self) -> None:
        self._notice.clear()


class Form(Vertical):
    BINDINGS = [
        Binding("up", "app.focus_previous", "Previous field", show=False),
        Binding("down", "app.focus_next", "Next field", show=False),
    ]

    def __init__(
        self, fields: Mapping[str, FormField], typed: Mapping[str, str] | None = None, *, exactly: bool = False
    ) -> None:
        self.rows = [FieldRow(name, field, (typed or {}).get(name), exactly=exactly) for name, field in fields.items()]
        super().__init__(*self.rows)

    @property
    def typed(self) -> dict[str, str]:
        """The text of each field that differs from its default, valid or not."""
        return {row.field_name: row.text for row in self.rows if row.changed}

    def read(self) -> dict[str, Data] | None:
        """The values that differ from their defaults. None if any is wrong: each says why, the first has the focus."""
        values, wrong = {}, []
        for row in self.rows:
            try:
                values[row.field_name] = row.read()
            except UsageError:
                wrong.append(row)
        if wrong:
            self.screen.set_focus(wrong[0].control)
            self.call_after_refresh(wrong[0].scroll_visible, animate=False)
            return None
        return {name: values[name] for name in self.typed}

    @property
    def unfilled(self) -> list[FieldRow]:
        return [row for row in self.rows if row.field.required and not row.text.strip()]

    def focus_first(self) -> None:
        """The first field that still needs a value, else the first of all."""
        if rows := self.unfilled or self.rows:
            self.screen.set_focus(rows[0].control)
