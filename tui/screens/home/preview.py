"""The panel that describes whatever the cursor is on."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.console import Group
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from flowdeck.engine.base.data import Data
from flowdeck.engine.journal.events import PauseOpened, Usage
from flowdeck.engine.journal.summary import RunSummary
from flowdeck.tui.dialogs.review_page import content_block
from flowdeck.tui.screens.home.recent import Waiting
from flowdeck.tui.shared import pause_wording as wording
from flowdeck.tui.shared.failures import failure_text
from flowdeck.tui.shared.setups import MODEL, setup_of
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_usage, printable
from flowdeck.tui.widgets.document import Block, Document, heading, value_block
from flowdeck.tui.widgets.lines import Part
from flowdeck.tui.widgets.palette import palette_of

_ADVICE = {
    "waiting": "It waits for you: press r.",
    "paused": "It is paused. Open it to go on.",
    "interrupted": "Its runner has gone. Press u to resume; nothing finished is paid for again.",
    "failed": "Press u to retry from the failure, or R to rerun the file as it is now.",
    "limit": "Finished work is kept. Press u to go on.",
}


class Paragraph(NamedTuple):
    parts: Sequence[Part]
    wraps: bool = False


class Preview(Vertical):
    """Shows either lines in several tones, for a flow, or the blocks of a document."""

    def __init__(self) -> None:
        super().__init__(id="preview", classes="panel")
        self._text, self._document = Static(), Document()
        self._scroll = VerticalScroll(self._text)
        self._lines: Sequence[Paragraph] = ()
        self._subject = ""

    def compose(self) -> ComposeResult:
        yield self._scroll
        yield self._document

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._draw_lines())

    def show_lines(self, subject: str, title: str, lines: Sequence[Paragraph], footnote: str = "") -> None:
        if self._turn_to(subject, title, footnote, self._scroll):
            self._scroll.scroll_home(animate=False)
        if lines != self._lines:
            self._lines = lines
            self._draw_lines()

    def show_run(self, run: RunSummary, output: Data) -> None:
        total = run.usage
        usage = Usage(
            calls=total.calls,
            input_tokens=total.input_tokens or 0,
            output_tokens=total.output_tokens or 0,
            uncounted_calls=total.uncounted_calls,
            priced_cost=total.cost or 0,
            unpriced_calls=total.cost is None,
            cached_tokens=total.cached_tokens,
            cache_savings=total.cache_savings,
        )
        spent = "rehearsal" if run.rehearsal else format_usage(usage)
        blocks = [heading(f"{GLYPHS[run.status]} {run.status} · {spent}", run.status)]
        if run.rerun_of:
            saved = f", which saved {format_cost(run.saved.cost)}" if run.saved.cost else ""
            blocks.append(heading(f"↺ rerun of {run.rerun_of}: {run.saved.calls} reused{saved}", "secondary"))
        blocks.append(Block(_ADVICE.get(run.status, ""), tone="muted", tight=run.status not in _ADVICE))
        blocks += [Block(failure_text(run.failure), tone="error")] if run.failure else []
        blocks += [Block(f"▲ {warning}", tone="warning") for warning in run.warnings]
        blocks += [heading("Data" if run.is_eval else "Input"), Block(run.input)] if run.input else []
        blocks += [] if output is None else [heading("Output"), value_block(output)]
        blocks += [heading("Model"), Block(models)] if (models := setup_of(run).get(MODEL)) else []
        given = "\n".join(f"{name}: {value}" for name, value in run.given_variables.items())
        blocks += [heading("Variables"), Block(given)] if given else []
        self._show_blocks(run.id, run.name, blocks, f"{'eval' if run.is_eval else 'run'} {run.id}")

    def show_review(self, waiting: Waiting, pause: PauseOpened) -> None:
        blocks = [Block(wording.question_of(pause), tone="strong")]
        blocks += [] if pause.content is None else [content_block(pause)]
        self._show_blocks(pause.id, f"{waiting.run.name} › {wording.place_of(pause)}", blocks, f"review {pause.id}")

    def _show_blocks(self, subject: str, title: str, blocks: list[Block], footnote: str) -> None:
        is_new = self._turn_to(subject, title, footnote, self._document)
        (self._document.show if is_new else self._document.update)(*blocks)

    def _turn_to(self, subject: str, title: str, footnote: str, shown: VerticalScroll | Document) -> bool:
        """Whether the subject is a new one."""
        self._scroll.display, self._document.display = shown is self._scroll, shown is self._document
        self.border_title, self.border_subtitle = Content(printable(title)), Content(printable(footnote))
        is_new, self._subject = subject != self._subject, subject
        return is_new

    def _draw_lines(self) -> None:
        palette = palette_of(self.app)
        lines = [
            Text.assemble(
                *((printable(part[0]), palette[part[1]]) for part in line.parts),
                no_wrap=not line.wraps,
                overflow="fold" if line.wraps else "ellipsis",
            )
            for line in self._lines
        ]
        self._text.update(Group(*lines))
