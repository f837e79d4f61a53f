"""Edits a structured output as a form, and approves it."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widget import Widget

from flowdeck.engine.api.reviews import PendingReview
from flowdeck.engine.base.errors import FlowdeckError
from flowdeck.tui.dialogs.base import Dialog, KeyButton, Notice
from flowdeck.tui.dialogs.form import Form
from flowdeck.tui.shared.output_fields import fields_of
from flowdeck.tui.shared.pause_wording import place_of
from flowdeck.tui.shared.text import printable


class OutputForm(Dialog[bool]):
    """Gives True once the review is answered. What was typed is kept if it is closed before."""

    DEFAULT_CSS = "OutputForm #fields { height: auto; max-height: 70vh; }"
    BINDINGS = [
        Binding("ctrl+s", "approve", "Approve", tooltip="Approve, with these values"),
        Binding("escape", "back", "Back", tooltip="Decide later; what you wrote is kept"),
    ]

    def __init__(self, review: PendingReview) -> None:
        super().__init__()
        self._review, self._draft_key = review, f"{review.pause.id} form"
        fields = fields_of(review.pause.content, review.pause.schema or {})
        self._form, self._notice = Form(fields, self.app.review_drafts.get(self._draft_key), exactly=True), Notice()

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as frame:
            frame.border_title = Content(printable(f"Edit · {place_of(self._review.pause)}"))
            yield VerticalScroll(self._form, id="fields", can_focus=False)
            with Vertical(classes="foot"):
                yield self._notice
                with Horizontal(classes="buttons"):
                    yield KeyButton("approve", ("^s", "Approve"), "success")
                    yield KeyButton("back", ("esc", "Back"))

    def on_mount(self) -> None:
        self._form.focus_first()

    async def entered(self, control: Widget) -> None:
        if control is self._form.rows[-1].control:
            self.action_approve()
        else:
            self.focus_next()

    def action_approve(self) -> None:
        if (changed := self._form.read()) is None:
            return
        try:
            if changed:
                self.app.client.reviews.approve(self._review, edit=self._review.pause.content | changed)
            else:
                self.app.client.reviews.approve(self._review)
        except FlowdeckError as error:
            self._notice.say(str(error))
            return
        self.app.review_drafts.pop(self._draft_key, None)
        self.dismiss(True)

    def action_back(self) -> None:
        self.app.review_drafts[self._draft_key] = self._form.typed
        self.dismiss(False)
