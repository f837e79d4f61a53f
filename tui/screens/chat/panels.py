"""The chat screen's two panels: the transcript of the whole chain, and the team's work beside it."""

from collections.abc import Callable
from typing import NamedTuple

from flowdeck.engine.journal.events import PauseOpened
from flowdeck.engine.journal.nodes import Node
from flowdeck.tui.panels.labels import about_of, glyph, window_of
from flowdeck.tui.panels.transcript_rows import message_blocks
from flowdeck.tui.screens.chat.chain import Chain, Exchange
from flowdeck.tui.shared.text import GLYPHS, glimpse
from flowdeck.tui.widgets.blocks import Block
from flowdeck.tui.widgets.folding import FoldingDocument
from flowdeck.tui.widgets.lines import Line, Part, rich_text
from flowdeck.tui.widgets.palette import palette_of
from flowdeck.tui.widgets.rows import RowList


class ChatTranscript(FoldingDocument):
    def __init__(self, chain: Chain, greeting: str) -> None:
        super().__init__(id="transcript", classes="panel")
        self._chain, self._greeting = chain, greeting
        self.border_title = "Transcript"
        self._at_end = True
        self._built_for: object = None
        self._earlier: list[Block] = []
        self._window: list[Part] = []

    def draw(self, *, afresh: bool = False) -> None:
        exchanges = self._chain.exchanges
        if not exchanges:
            self.update(Block(self._greeting, tone="muted"))
            return
        if (state := (len(exchanges), self.opened)) != self._built_for:
            self._built_for = state
            self._earlier = [block for exchange in exchanges[:-1] for block in self._blocks_of(exchange)]
        self.update(*self._earlier, *self._blocks_of(exchanges[-1]))
        windows = (window_of(exchange.feed.view, exchange.node) for exchange in reversed(exchanges[-2:]))
        if (window := next(filter(None, windows), [])) != self._window or afresh:
            self._window = window
            self.border_subtitle = rich_text(window, palette_of(self.app))

    def reveal(self, keys: list[str]) -> None:
        """Opens these rows, each inside the one before, and goes to the last."""
        self.opened, self.cursor = self.opened.union(keys), keys[-1]
        self.draw()
        self.go_to(next((index for index, block in enumerate(self.blocks) if block.key == self.cursor), 0))

    def _blocks_of(self, exchange: Exchange) -> list[Block]:
        view = exchange.feed.view
        talk = view.created.options.talk
        if talk and not view.mailbox.delivered_at(exchange.node.address):
            # The message shows at once, before a runner has taken it in.
            sent = message_blocks(talk.by, talk.text, to=exchange.node.name)
            return [*sent, *exchange.output.transcript.waiting_messages(exchange.node)]
        blocks, _ = exchange.output.blocks(exchange.node, self.opened)
        return [*blocks[:-1], *(block._replace(tight=False) for block in blocks[-1:])]


class Call(NamedTuple):
    exchange: Exchange
    node: Node


class Waiting(NamedTuple):
    pause_id: str
    message: str


class TeamPanel(RowList[Call | Waiting | str]):
    """Lists every delegation of the chain, and then the open reviews. A row of text is a heading."""

    def __init__(self, chain: Chain, on_open: Callable[[Call | Waiting], None]) -> None:
        super().__init__(id="team", classes="panel")
        self._chain, self._on_open = chain, on_open
        self.border_title = "Team"
        self._calls: dict[Exchange, list[Call]] = {}
        self._built_for: object = None

    def draw(self) -> None:
        latest = self._chain.latest
        if latest and (state := (latest, latest.feed.version)) != self._built_for:
            self._built_for = state
            self._build(latest, latest.feed.open_pauses)
        self.display = bool(self.rows)
        self.repaint()

    def selectable(self, row: Call | Waiting | str) -> bool:
        return not isinstance(row, str)

    def line_of(self, row: Call | Waiting | str, width: int) -> Line:
        if isinstance(row, str):
            return Line([(f" {row}", "secondary")])
        if isinstance(row, Waiting):
            return Line([(f" {GLYPHS['waiting']} {glimpse(row.message)}", "warning")])
        node = row.node
        assert node.delegation
        depth = sum(above.kind == "delegation" for above in node.lineage()) - 1
        mark = glyph(row.exchange.feed.view.state_of(node))
        member: Part = (f" {node.delegation['member']}", "accent")
        return Line([(" " + "│ " * depth, "faint"), mark, member, (f"  {about_of(node)}", "muted")])

    def action_open(self) -> None:
        if self.current and not isinstance(self.current, str):
            self._on_open(self.current)

    def _build(self, latest: Exchange, pauses: list[PauseOpened]) -> None:
        for exchange in self._chain.exchanges:
            if exchange is latest or exchange not in self._calls:
                below = (node for node in exchange.node.walk() if node is not exchange.node)
                self._calls[exchange] = [Call(exchange, node) for node in below if node.delegation]
        calls = [call for exchange in self._chain.exchanges for call in self._calls[exchange]]
        waiting = [Waiting(pause.id, pause.message or pause.step) for pause in pauses]
        sections = (("Delegations", calls), ("Waiting for you", waiting))
        self.set_rows([row for title, rows in sections if rows for row in (title, *rows)])
        if not self.has_focus:
            self.put_cursor(len(self.rows))
