"""The inspector: everything about the selected node, in four tabs."""

from itertools import takewhile

from msgspec import UNSET
from textual.binding import Binding
from textual.geometry import Region
from textual.strip import Strip

from flowdeck.engine.journal.nodes import Node
from flowdeck.tui.panels.exchanges import call_blocks, prompt_blocks
from flowdeck.tui.panels.feed import Feed, busiest_under
from flowdeck.tui.panels.labels import REUSED, activity_of, is_reused, path_of, wait_of, window_of
from flowdeck.tui.panels.outputs import AnswerHints, Output, output_of
from flowdeck.tui.panels.reasons import why_blocks
from flowdeck.tui.shared.text import GLYPHS, format_cost, format_usage
from flowdeck.tui.widgets.document import Block, value_block
from flowdeck.tui.widgets.folding import FoldingDocument
from flowdeck.tui.widgets.lines import Part, joined, rich_text, width_of
from flowdeck.tui.widgets.palette import palette_of

_RECORDS = {"Prompt": prompt_blocks, "Calls": call_blocks, "Why": why_blocks}
TABS = ("Output", *_RECORDS)
# How many rows of an agent's work stay in sight above a long answer.
_LEAD_ROWS = 4
# The corners of the border, and the gaps beside its label.
_BORDER_CELLS = 6


class Inspector(FoldingDocument):
    BINDINGS = [
        Binding("left,h", "screen.turn_tab(-1)", priority=True),
        Binding("right,l", "screen.turn_tab(1)", priority=True),
    ]

    def __init__(self, feed: Feed) -> None:
        super().__init__(id="inspector", classes="panel")
        self.feed = feed
        self.tab = "Output"
        self._output = Output(feed, AnswerHints())
        self._showing: tuple[Node, str] | None = None
        self._state = self._wait = ""
        self._ready = False
        self._labels: tuple[list[Part], list[Part]] = ([], [])

    @property
    def content(self) -> str:
        """For the clipboard and the pager: the bare output, or else all that the tab shows."""
        output = output_of(self.feed, self.feed.selected) if self.tab == "Output" else UNSET
        return self.text if output is UNSET else value_block(output).text

    def draw(self, *, afresh: bool = False) -> None:
        feed, node = self.feed, self.feed.selected
        state = feed.view.state_of(node)
        if not self._ready:
            return
        wait = ""
        if state == "running":
            busiest = busiest_under(node)
            wait = wait_of(busiest, feed.now) or activity_of(busiest, feed.now)
        has_news = any(address.startswith(node.address) or not address for address in feed.touched)
        # What was followed as it streamed is read from its top once it waits for a review.
        if self._showing != (node, self.tab) or state == "waiting" != self._state:
            blocks, start = self._blocks(node)
            if state == "running" and self.tab == "Output":
                self.show(*blocks, at_end=True)
            else:
                self.show_from(start, *blocks)
        elif has_news or afresh or (state, wait) != (self._state, self._wait):
            if self._state == "waiting" != state and self.tab == "Output":
                self._at_end = True
            self.update(*self._blocks(node)[0])
        self._showing, self._state, self._wait = (node, self.tab), state, wait
        if (labels := self._border_labels(node, state)) != self._labels or afresh:
            self._labels = labels
            self.border_title, self.border_subtitle = (rich_text(parts, palette_of(self.app)) for parts in labels)

    def render_lines(self, crop: Region) -> list[Strip]:
        if not self._ready:
            # The first frame does not wait for the Markdown parser to load.
            self.call_after_refresh(self._begin)
        return super().render_lines(crop)

    def on_resize(self) -> None:
        self.draw()

    def _blocks(self, node: Node) -> tuple[list[Block], int]:
        """Gives the tab's blocks, and the index of the one to start reading at."""
        if self.tab in _RECORDS:
            return list(_RECORDS[self.tab](self.feed, node)), 0
        blocks, start = self._output.blocks(node, self.opened)
        lead = takewhile(lambda block: block.line, reversed(blocks[max(0, start - _LEAD_ROWS) : start]))
        return blocks, start - len(list(lead))

    def _begin(self) -> None:
        self._ready = True
        self.draw()

    def _border_labels(self, node: Node, state: str) -> tuple[list[Part], list[Part]]:
        room = self.outer_size.width - _BORDER_CELLS
        tabs = ([(name, "tab" if name == self.tab else "muted", f"tab('{name}')")] for name in TABS)
        title: list[Part] = [("2 ", "faint"), *joined(tabs, ("  ", ""))]
        name: list[Part] = [(f"{GLYPHS[state]} ", state), (path_of(node), "strong")]
        facts: list[list[Part]] = [[(state, state)]]
        if window := window_of(self.feed.view, node):
            facts.append(window)
        if node.usage.tokens:
            facts.append([(format_usage(node.usage), "muted")])
        if is_reused(node):
            saved = f", saved {format_cost(node.saved.cost)}" if node.saved.cost else ""
            facts.append([(f"{REUSED} reused{saved}", "secondary")])
        request = node.attempts[-1].model_request if node.attempts else None
        if request and not self.feed.view.rehearsal:
            facts.append([(request["model"], "muted")])
        if width_of(title) + width_of(name) + 3 <= room:
            title += [(" ─ ", "faint"), *name]
        else:
            facts[0] = name
        while len(facts) > 1 and width_of(joined(facts)) > room:
            facts.pop()
        return title, joined(facts)
