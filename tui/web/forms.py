"""The controls of a review's form, and the answer that a filled-in one stands for."""

from dataclasses import dataclass

from multidict import MultiDict

from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.fields import FormField, read_value
from flowdeck.engine.base.limits import MAX_PAGE_EDIT_CHARS
from flowdeck.engine.base.line_ends import plain, saved_like
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.tui.shared.diff import editable_text
from flowdeck.tui.shared.exact import as_meant, readable
from flowdeck.tui.shared.output_fields import fields_of, has_form
from flowdeck.tui.web.refusals import not_allowed
from flowdeck.tui.web.site import Approval, Rejection

# The choice, beside a failed step's own, to supply its output.
OWN_OUTPUT = "own"
_LINE_LENGTH = 40
_MOST_ROWS = 20


@dataclass(frozen=True)
class Control:
    """One value to fill in. Choices go by their place, so no browser can alter one on its way back."""

    key: str
    label: str
    field: FormField
    # What the person has sent, or None for a new form.
    sent: str | None

    @property
    def choices(self) -> list[str]:
        is_switch = self.field.type == "boolean" and self.field.choices is None
        return [as_text(choice) for choice in ([True, False] if is_switch else self.field.choices or ())]

    @property
    def is_number(self) -> bool:
        return self.field.type in ("integer", "number")

    @property
    def text(self) -> str:
        """What the control holds."""
        return self.first_text if self.sent is None else plain(self.sent)

    @property
    def rows(self) -> int:
        return min(_MOST_ROWS, sum(len(line) // _LINE_LENGTH + 1 for line in self.text.split("\n")))

    @property
    def is_changed(self) -> bool:
        """A browser sends each line end as CRLF, which is no change."""
        return self.text != self.first_text

    def read(self) -> Data:
        """Returns the value, or raises UsageError. What was not touched stays exactly as it was."""
        if self.field.required and not self.text.strip():
            raise UsageError(f"{self.label} needs a value.")
        if not self.is_changed:
            return self.field.default
        if self.choices:
            return read_value(self.label, self.field, _picked(self.choices, [self.text])[0])
        original = editable_text(self.field.default)
        return read_value(self.label, self.field, saved_like(original, as_meant(self.text, plain(original))))

    @property
    def first_text(self) -> str:
        start = editable_text(self.field.default)
        if self.choices:
            return str(self.choices.index(start)) if start in self.choices else ""
        return readable(plain(start))


def controls_of(pause: PauseOpened, form: MultiDict[str]) -> list[Control]:
    """Lists a question's fields, or what edits an output. A confirmation has none."""
    if pause.kind == "ask":
        return _for_fields(pause.fields or {}, form)
    start = "" if pause.kind == "error" else editable_text(pause.content)
    if not pause.editable or len(start) > MAX_PAGE_EDIT_CHARS:
        return []
    if has_form(pause):
        return _for_fields(fields_of(pause.content, pause.schema or {}), form)
    return [Control("edit", "Output", FormField(default=start), form.get("edit"))]


def answer_in(form: MultiDict[str], pause: PauseOpened) -> Approval | Rejection:
    """Raises UsageError if the form is not filled in well."""
    action = form.get("action")
    if action in ("reject", "drop"):
        return Rejection(plain(form.get("note", "")).strip(), drop=action == "drop")
    if action != "approve":
        raise UsageError("The form says neither yes nor no.")
    controls, picked = controls_of(pause, form), form.getall("choice", [])
    if unknown := set(form) - {"action", "csrf", "choice", *(control.key for control in controls)}:
        raise not_allowed(f"This review has no {min(unknown)!r} that a token could give.")
    if pause.choices is not None and not (picked == [OWN_OUTPUT] and controls):
        return Approval(values={"choice": _picked(pause.choices, picked)})
    changed = {control.label: control.read() for control in controls if control.is_changed or control.field.required}
    if pause.kind == "ask":
        return Approval(values=changed)
    if not changed and pause.kind == "error":
        raise UsageError("Write the output, or pick something else.")
    if not changed:
        return Approval()
    return Approval(pause.content | changed if has_form(pause) else changed["Output"])


def _for_fields(fields: dict[str, FormField], form: MultiDict[str]) -> list[Control]:
    keys = (f"field-{place}" for place in range(len(fields)))
    return [Control(key, name, fields[name], form.get(key)) for key, name in zip(keys, fields, strict=True)]


def _picked(choices: list[str], places: list[str]) -> list[str]:
    by_place = {str(place): choice for place, choice in enumerate(choices)}
    if not places or not by_place.keys() >= set(places):
        raise UsageError("Pick from the choices first.")
    return [by_place[place] for place in places]
