"""`MessageBox`: where a person writes to an agent, answers its question, or follows up on a finished run."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from textual import events
from textual.content import Content
from textual.widgets import TextArea

from flowdeck.engine.base.data import shorten
from flowdeck.engine.journal.events import PauseOpened
from flowdeck.engine.journal.mailbox import Letter, is_typed
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.panels.addressees import Addressee, numbered, read_answer
from flowdeck.tui.panels.transcript_rows import choices_of
from flowdeck.tui.shared.text import printable
from flowdeck.tui.widgets.lines import Part, rich_text
from flowdeck.tui.widgets.palette import palette_of

if TYPE_CHECKING:
    from flowdeck.tui.app import FlowdeckApp

_TITLES = {"start": "To", "message": "To", "answer": "Answer", "follow-up": "Follow up with"}
_PLACEHOLDERS = {
    "start": "Write a message",
    "message": "It reads this before its next model call",
    "follow-up": "It goes on from its conversation",
}
_STOPPED = ("failed", "limit", "interrupted")
_RECEIPTS = {
    "queued": ("queued for", "warning"),
    "delivered": ("✓ delivered to", "success"),
    "undelivered": ("✗ not delivered to", "error"),
}


class Host(Protocol):
    """The screen that a box is on."""

    def addressees(self) -> list[Addressee]: ...

    def views(self) -> list[RunView]:
        """Lists the runs on screen, oldest first."""

    def sent(self, run_id: str) -> None:
        """Is told where a message went, which for a follow-up is a new run."""

    def draw(self) -> None: ...


class MessageBox(TextArea):
    DEFAULT_CSS = "MessageBox { height: auto; max-height: 10; padding: 0 1; }"
    app: "FlowdeckApp"

    def __init__(self, host: Host, start: Callable[[str], str] | None = None) -> None:
        """`start` takes the first message of a chat, and gives its run's id."""
        super().__init__(highlight_cursor_line=False, id="message", classes="panel")
        self.cursor_blink = False
        self._host, self._start = host, start
        self.addressee: Addressee | None = None
        self._options: list[Addressee] = []
        # The person has picked the addressee, who then stays even while the box is empty, until a question comes.
        self._is_picked = False
        # How far back in the history the text is from, and what was being written before.
        self._back, self._draft = 0, ""
        self._typed: list[str] = []
        self._labels: object = None

    def aim(self) -> None:
        """Forgets whom it was addressed to, unless a message to them is half written."""
        if not self.text:
            self._is_picked = False

    def draw(self, *, afresh: bool = False) -> None:
        before, self._options = self._options, self._host.addressees()
        if any(each.mode == "answer" and each not in before for each in self._options):
            self._is_picked = False
        # A question that comes up must not take a half-written message for its answer.
        if self.addressee not in self._options or not (self.text or self._is_picked):
            fitting = [each for each in self._options if not self.text or each.mode != "answer"]
            self.addressee, self._is_picked = next(iter(fitting), None), False
        labels = (self._title(), self._receipt(), self._placeholder())
        if labels != self._labels or afresh:
            self._labels = labels
            self.border_title, self.border_subtitle = (rich_text(parts, palette_of(self.app)) for parts in labels[:2])
            self.placeholder = Content(printable(labels[2]))

    def hints(self) -> list[tuple[str, str]]:
        hints = [("enter", "Send")]
        if self.addressee and self.addressee.mode == "message":
            hints.append(("ctrl+n", "Send now"))
        if len(self._options) > 1:
            hints.append(("ctrl+t", "To whom"))
        return [*hints, ("ctrl+j", "New line"), ("↑", "History")]

    async def on_key(self, event: events.Key) -> None:
        """These are no bindings, which would act out of turn with the characters typed around them."""
        match event.key:
            case "enter" | "ctrl+n":
                await self._send(now=event.key == "ctrl+n")
            case "ctrl+j" | "shift+enter":
                self.insert("\n")
            case "ctrl+t":
                self._pick_next()
            case "up" if self.navigator.is_first_wrapped_line(self.cursor_location):
                self._recall(1)
            case "down" if self.navigator.is_last_wrapped_line(self.cursor_location):
                self._recall(-1)
            case _:
                return
        event.stop()
        event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        # Terminals paste line breaks as carriage returns.
        event.text = printable("\n".join(event.text.replace("\r\n", "\n").split("\r")))
        event.stop()

    async def _send(self, *, now: bool) -> None:
        text, addressee = self.text.strip("\n"), self.addressee
        if not text.strip():
            return
        if addressee is None:
            self.notify("Nobody is left in this run to read it.", timeout=3)
            return
        with self.app.reporting_errors():
            # Keys that are typed meanwhile wait in this widget's queue.
            run_id = await asyncio.to_thread(self._deliver, addressee, text, now)
            self._typed.append(text)
            self._back = 0
            self.clear()
            self._host.sent(run_id)

    def _deliver(self, addressee: Addressee, text: str, now: bool) -> str:
        client = self.app.client
        if addressee.mode == "start":
            assert self._start
            return self._start(text)
        if addressee.mode == "answer":
            review = client.reviews.find(addressee.to)
            client.reviews.approve(review, values={"answer": read_answer(review.pause, text)})
            return review.run_id
        return client.talk.say(addressee.run_id, text, to=addressee.to, now=now).run_id

    def _pick_next(self) -> None:
        if self._options:
            place = self._options.index(self.addressee) + 1 if self.addressee in self._options else 0
            self.addressee, self._is_picked = self._options[place % len(self._options)], True
            self._host.draw()

    def _recall(self, by: int) -> None:
        said = [letter.sent.text for view in self._host.views() for letter in view.mailbox]
        history = list(dict.fromkeys(reversed([*said, *self._typed])))
        if not 0 <= self._back + by <= len(history):
            return
        if not self._back:
            self._draft = self.text
        self._back += by
        self.load_text(printable(history[self._back - 1]) if self._back else self._draft)
        self.move_cursor(self.document.end)

    def _question(self) -> PauseOpened | None:
        if self.addressee and self.addressee.mode == "answer":
            return self._host.views()[-1].pauses[self.addressee.to].opened
        return None

    def _title(self) -> list[Part]:
        if self.addressee is None:
            return [("Nobody is left to write to", "muted")]
        title: list[Part] = [(f"{_TITLES[self.addressee.mode]} ", ""), (self.addressee.name, "accent")]
        question = self._question()
        return [*title, (f": {shorten(question.message, 200)}", "warning")] if question else title

    def _placeholder(self) -> str:
        if question := self._question():
            return numbered(choices_of(question)) or "Your answer"
        if self.addressee and self.addressee.mode == "message" and self._host.views()[-1].status in _STOPPED:
            return "It reads this once the run goes on: press esc, then u, to resume"
        return _PLACEHOLDERS[self.addressee.mode] if self.addressee else ""

    def _receipt(self) -> list[Part]:
        """Says what became of the latest message."""
        letters: list[Letter] = [letter for view in self._host.views()[-1:] for letter in view.mailbox]
        if not letters or not is_typed(letters[-1].sent.id):
            return []
        words, tone = _RECEIPTS[letters[-1].status]
        return [(f"{words} {letters[-1].recipient.rpartition('/')[2]}", tone)]
