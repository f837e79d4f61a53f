"""The dialog in which a person answers a pause, and pages through the others that wait."""

import asyncio
import time
from contextlib import suppress

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.events import DescendantBlur, DescendantFocus
from textual.widget import Widget
from textual.widgets import Static, TextArea

from flowdeck.engine.api.reviews import PendingReview
from flowdeck.engine.base.data import shorten
from flowdeck.engine.base.errors import FlowdeckError, UsageError
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.tui.dialogs.base import Dialog, KeyButton, Notice
from flowdeck.tui.dialogs.items import Items
from flowdeck.tui.dialogs.output_form import OutputForm
from flowdeck.tui.dialogs.review_change import ChangePage
from flowdeck.tui.dialogs.review_page import Draft, ReviewPage
from flowdeck.tui.shared import pause_wording as wording
from flowdeck.tui.shared.output_fields import has_form
from flowdeck.tui.shared.rehearsals import NOTE_IGNORED
from flowdeck.tui.shared.text import printable
from flowdeck.tui.widgets.diff import DiffView
from flowdeck.tui.widgets.outside import open_outside

_POLL_SECONDS = 0.5
# A key that is pressed twice, or held, must not answer a review that it has only just brought up.
SETTLE_SECONDS = 0.7
_KEY_REPEAT_SECONDS = 0.15


class ReviewDialog(Dialog[None]):
    """Records the answer and wakes the runner. It pages through the run's open pauses, or those of `every_run`."""

    CSS_PATH = ["base.tcss", "review.tcss"]
    BINDINGS = [
        Binding("a,ctrl+s", "approve", "Approve", tooltip="Approve, with any edit, values or choice"),
        Binding("A", "always", "Always", tooltip="Allow, and ask no more about this command or tool in this run"),
        Binding("r", "reject", "Reject", priority=True, tooltip="Reject, with a note"),
        Binding("x", "drop", "Drop", tooltip="Leave this item out, and let the run go on"),
        Binding("ctrl+d", "drop", priority=True),
        Binding("Q", "queue", "Queue", tooltip="Show all that wait in one table"),
        Binding("e", "edit", "Edit", priority=True, tooltip="Edit the output or the fields here"),
        Binding("o,ctrl+o", "outside", "Editor", tooltip="Edit the output in $EDITOR"),
        Binding("ctrl+g", "discard", "Discard", tooltip="Discard the edit"),
        Binding("d,ctrl+t", "diff", "Diff", tooltip="Show what changed since the last attempt, or with your edit"),
        Binding("v", "raw", "Raw", tooltip="Show the text as written, or rendered"),
        Binding("n,ctrl+n", "next", "Next", tooltip="Next review that waits"),
        Binding("p,ctrl+b", "previous", "Previous", tooltip="Previous review that waits"),
        Binding("ctrl+r", "reject"),
        Binding("pagedown", "scroll(1)"),
        Binding("pageup", "scroll(-1)"),
        Binding("escape", "later", "Later", tooltip="Decide later; what you wrote is kept"),
    ]
    KEY_GROUPS = {
        "Keys": [binding for binding in BINDINGS if isinstance(binding, Binding) and binding.description],
        "In a diff": DiffView.KEYS,
    }

    def __init__(
        self, run_id: str, pause_id: str, *, every_run: bool = False, alone: bool = False, editing: bool = False
    ) -> None:
        """With `alone` it shows no other pause, and with `editing` it starts in the editor."""
        super().__init__()
        self._alone, self._starts_editing = alone, editing
        self._run_id, self._pause_id, self._every_run = run_id, pause_id, every_run
        self._waiting: list[PendingReview] = []
        self._page: ReviewPage | None = None
        self._answerable = True
        # Why this person may read the pause and not answer it.
        self._refusal = ""
        self._opened_at = time.monotonic()
        self._settled_at = 0.0
        self._frame, self._notice = Vertical(classes="dialog"), Notice(id="problem")

    def compose(self) -> ComposeResult:
        with self._frame, Vertical(classes="foot"):
            yield self._notice
            yield Static(id="consequences")
            with Horizontal(classes="buttons"):
                yield KeyButton("approve", tone="success")
                yield KeyButton("always", tone="success")
                yield KeyButton("reject", tone="error")
                yield from map(KeyButton, ("drop", "edit", "outside", "discard", "diff"))
                yield Static(classes="spacer")
                yield from map(KeyButton, ("queue", "next", "later"))

    async def on_mount(self) -> None:
        # They would cover what each answer does.
        self.app.clear_notifications()
        self._items = Items(self.app.client.history)
        with self.app.reporting_errors():
            self._read_waiting()
            await self._show(*self.app.client.reviews.find(self._pause_id), to_work=True)
        if self._page is None:
            self.dismiss()
            return
        if self._starts_editing:
            await self.run_action("edit")
        self.set_interval(_POLL_SECONDS, self._poll)

    def on_screen_suspend(self) -> None:
        self._keep_draft()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if (page := self._page) is None:
            return action == "later"
        may_answer = self._answerable and not self._refusal
        deciding = may_answer and not page.rejecting
        return {
            "approve": deciding,
            "always": deciding and page.pause.permission is not None and not page.editing,
            "reject": may_answer,
            "drop": may_answer and wording.offers_drop(page.pause) and (page.rejecting or not page.editing),
            "queue": self._answerable
            and not page.rejecting
            and len(self._waiting) >= wording.MANY_REVIEWS
            and not page.editing,
            "edit": deciding and (page.is_editable or page.form is not None),
            "outside": deciding and page.is_editable,
            "discard": deciding and page.editing,
            "diff": page.has_diff,
            "raw": page.has_raw_view and not page.editing,
            "next": bool(self._others()),
            "previous": bool(self._others()),
        }.get(action, True)

    async def entered(self, control: Widget) -> None:
        if self._page and self._page.form and control in [row.control for row in self._page.form.rows[:-1]]:
            self.focus_next()
        elif control.id == "note":
            await self.run_action("reject")
        elif time.monotonic() - self._opened_at >= SETTLE_SECONDS or self._is_touched():
            await self.run_action("approve")

    async def action_always(self) -> None:
        await self.action_approve(always=True)

    async def action_approve(self, *, always: bool = False) -> None:
        assert self._page
        if not self._is_settled():
            return
        page, reviews = self._page, self.app.client.reviews
        review = PendingReview(self._run_id, page.pause)
        try:
            if page.edited is not None:
                reviews.approve(review, edit=page.edited_value)
            elif (values := page.values()) is not None:
                reviews.approve(review, values=values, always=always)
            else:
                return
            await self._after_answer()
        except FlowdeckError as error:
            self._notice.say(str(error))

    async def action_reject(self) -> None:
        assert self._page
        if not self._page.rejecting:
            self._page.ask_for_note(True)
            self._notice.clear()
            self._draw()
            return
        try:
            self.app.client.reviews.reject(PendingReview(self._run_id, self._page.pause), note=self._page.note)
            if self._page.note.strip() and self.app.client.history.created(self._run_id).options.script is not None:
                self.notify(NOTE_IGNORED, severity="warning")
            await self._after_answer()
        except FlowdeckError as error:
            self._notice.say(str(error))

    async def action_drop(self) -> None:
        assert self._page
        if not self._is_settled():
            return
        review = PendingReview(self._run_id, self._page.pause)
        try:
            self.app.client.reviews.reject(review, note=self._page.note, drop=True)
            await self._after_answer()
        except FlowdeckError as error:
            self._notice.say(str(error))

    def action_queue(self) -> None:
        self.dismiss()
        self.app.action_queue()

    async def _after_form(self, is_answered: bool | None) -> None:
        if is_answered:
            await self._after_answer()

    async def action_edit(self) -> None:
        assert self._page
        if has_form(self._page.pause) and not self._page.editing:
            self.app.push_screen(OutputForm(PendingReview(self._run_id, self._page.pause)), self._after_form)
            return
        if self._page.is_editable:
            with self.app.reporting_errors():
                await self._page.edit()
        self._page.focus_work()
        self._draw()

    async def action_outside(self) -> None:
        assert self._page
        page = self._page
        try:
            text = page.original if page.edited is None else page.edited
            saved = open_outside(self.app, "EDITOR", text, page.suffix)
        except FlowdeckError as error:
            self._notice.say(str(error))
            return
        # Most editors end the last line, which is no edit of the person's.
        await page.edit(saved if text.endswith("\n") else saved.removesuffix("\n"))
        page.focus_work()

    async def action_discard(self) -> None:
        assert self._page
        await self._page.discard_edit()
        self._notice.clear()
        self._page.focus_reading()
        self._draw()

    def action_diff(self) -> None:
        assert self._page
        self._page.toggle_diff()
        self._draw()

    def action_raw(self) -> None:
        assert self._page
        self._page.toggle_raw()

    def action_scroll(self, pages: int) -> None:
        assert self._page
        self._page.scroll_reading(pages)

    async def action_next(self) -> None:
        await self._turn_to(self._others()[0])

    async def action_previous(self) -> None:
        await self._turn_to(self._others()[-1])

    def action_later(self) -> None:
        if self._page and self._page.rejecting:
            self._page.ask_for_note(False)
            self._page.focus_reading()
            self._draw()
        else:
            self._keep_draft()
            self.dismiss()

    def _others(self) -> list[PendingReview]:
        """The other open pauses, starting with the one after this."""
        place = self._place()
        return self._waiting if place is None else self._waiting[place + 1 :] + self._waiting[:place]

    def _place(self) -> int | None:
        return next((place for place, (_, pause) in enumerate(self._waiting) if pause.id == self._pause_id), None)

    def _read_waiting(self) -> None:
        # Twice a second, so without the large values, such as a long diff.
        found = self.app.client.reviews.pending(brief=True)
        if self._alone:
            found = [review for review in found if review.pause.id == self._pause_id]
        self._waiting = [review for review in found if self._every_run or review.run_id == self._run_id]

    def _is_touched(self) -> bool:
        return self._page is not None and self._page.draft() != self.app.review_drafts.get(self._pause_id, Draft())

    def _is_settled(self) -> bool:
        if (now := time.monotonic()) >= self._settled_at:
            return True
        self._settled_at = max(self._settled_at, now + _KEY_REPEAT_SECONDS)
        self._notice.say("This is the next review. Press again once you have read it.", "warning")
        return False

    def _poll(self) -> None:
        """What was answered elsewhere stays on screen, so that the next key does not land on something else."""
        # The screen behind says if the store cannot be read.
        with suppress(FlowdeckError):
            self._read_waiting()
            if self._answerable and self._place() is None:
                try:
                    self.app.client.reviews.find(self._pause_id)
                except UsageError as closed:
                    self._answerable = False
                    self._notice.say(str(closed), "warning")
        self._draw()

    async def _after_answer(self) -> None:
        assert self._page
        pause, others = self._page.pause, self._others()
        self._answerable = False
        self.app.review_drafts.pop(pause.id, None)
        self.app.announce_reviews()
        self._read_waiting()
        still_open = {waiting.id for _, waiting in self._waiting}
        if following := next((other for other in others if other.pause.id in still_open), None):
            await self._turn_to(following)
            self._settled_at = time.monotonic() + SETTLE_SECONDS
            recorded = f"Your answer to {wording.place_of(pause)} is recorded. {self._refusal}".strip()
            self._notice.say(recorded, "warning" if self._refusal else "success")
        else:
            self.dismiss()

    async def _turn_to(self, waiting: PendingReview) -> None:
        self._keep_draft()
        with self.app.reporting_errors():
            await self._show(*self.app.client.reviews.find(waiting.pause.id))

    async def _show(self, run_id: str, pause: PauseOpened, *, to_work: bool = False) -> None:
        created = self.app.client.history.created(run_id)
        draft = self.app.review_drafts.get(pause.id, Draft())
        if pause.file:
            page: ReviewPage = ChangePage(pause, created.plan, draft, self.app.client)
        else:
            page = ReviewPage(pause, created.plan, draft)
        async with self._frame.batch():
            await self._frame.remove_children(ReviewPage)
            await self._frame.mount(page, before=0)
            self._page, self._run_id, self._pause_id, self._answerable = page, run_id, pause.id, True
            self._refusal = self.app.client.reviews.refusal(pause)
            self._notice.clear()
            if self._refusal:
                self._notice.say(self._refusal, "warning")
                page.make_read_only()
            rehearsal = " · rehearsal" if created.options.script is not None else ""
            title = f"{wording.words_for(pause).title} · {shorten(created.name, 30)}{rehearsal}"
            self._frame.border_title = Content(printable(f"{title} · {wording.place_of(pause)}"))
            self._name_item(run_id, page)
            consequences = self.query_one("#consequences", Static)
            consequences.update(page.consequences())
            consequences.display = not self._refusal
            # A tool's arguments are mostly read and allowed, not typed.
            (page.focus_work if to_work and pause.kind != "confirm" and not self._refusal else page.focus_reading)()
            self._draw()

    @work(group="item")
    async def _name_item(self, run_id: str, page: ReviewPage) -> None:
        """A loop's reviews all ask the same, so each says which item it is about."""
        with suppress(FlowdeckError):
            if item := await asyncio.to_thread(self._items.around, run_id, page.pause.address):
                page.name_item(item)

    def _keep_draft(self) -> None:
        if self._page and self._answerable:
            self.app.review_drafts[self._pause_id] = self._page.draft()

    @on(DescendantFocus)
    @on(DescendantBlur)
    def _draw(self) -> None:
        if (page := self._page) is None:
            return
        self._frame.set_class(page.is_brief, "brief")
        self.set_class(isinstance(page, ChangePage), "change")
        place = self._place()
        position = f"{place + 1} of {len(self._waiting)}" if place is not None and self._others() else ""
        left = wording.time_left(page.pause, time.time()) if self._answerable else ""
        facts = [(left, "bold $text-warning"), (position, ""), (f"run {self._run_id}", "")]
        self._frame.border_subtitle = Content(" · ").join(Content.styled(*fact) for fact in facts if fact[0])
        typing = isinstance(self.focused, TextArea) or page.is_typing
        labels = _labels(page, typing=typing, answerable=self._answerable)
        for button in self.query(KeyButton):
            button.show(labels.get(button.action) if self.check_action(button.action, ()) else None)


def _labels(page: ReviewPage, *, typing: bool, answerable: bool) -> dict[str, tuple[str, str]]:
    """The key and the word on each button. While a letter would be typed, the key is a control key."""
    words, kind = wording.words_for(page.pause), page.pause.kind
    control = "^" if typing else ""
    if page.rejecting:
        return {"reject": ("enter", words.no), "drop": ("^d", "Drop"), "later": ("esc", "Back")}
    approve = "enter" if page.choices and page.choices.has_focus else "a"
    if typing:
        approve = "^s"
    labels = {
        "approve": (approve, "Use this" if page.editing and kind == "error" else words.yes),
        "reject": (f"{control}r", words.no),
        "diff": ("^t" if typing else "d", "Text" if page.showing_diff else "Diff"),
        "drop": ("x", "Drop"),
        "queue": ("Q", "Queue"),
        "discard": ("^g", "Discard"),
        "next": (f"{control}n", "Next"),
        "later": ("esc", "Later" if answerable else "Close"),
    }
    if not typing:
        labels["always"] = ("A", "Always")
        labels["edit"] = ("e", {"error": "Write output", "ask": "Fill in"}.get(kind, "Edit"))
    if typing or not (page.editing or kind == "error"):
        labels["outside"] = (f"{control}o", "Editor")
    return labels
