"""The run screen: lays the panels out, follows the store, and hands each key to the part that it concerns."""

import time
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Input

from flowdeck.engine.api.history import Follower
from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.journal.events import FINAL_STATUSES
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.panels.addressees import Addressee, addressees
from flowdeck.tui.panels.feed import Feed
from flowdeck.tui.panels.inspector import TABS
from flowdeck.tui.panels.search import matches, needs_attention, next_node
from flowdeck.tui.panels.variables import FLASH_SECONDS
from flowdeck.tui.screens.run import keys
from flowdeck.tui.screens.run.bars import footer, hints_line, notice_line, status_line
from flowdeck.tui.screens.run.controls import DeckControls
from flowdeck.tui.screens.run.deck import Deck
from flowdeck.tui.shared.text import printable
from flowdeck.tui.widgets.document import value_block
from flowdeck.tui.widgets.lines import Bar, Line
from flowdeck.tui.widgets.outside import open_outside

if TYPE_CHECKING:
    from flowdeck.tui.app import FlowdeckApp
    from flowdeck.tui.panels.message_box import MessageBox

_TICK_SECONDS = 0.1
# While keys are coming in, a run with this many nodes in motion is drawn only once a second, so that no key waits.
_BUSY_NODES = 20
_TYPING_SECONDS = 0.3
_LONGEST_GAP_SECONDS = 1


class RunScreen(Screen[None]):
    AUTO_FOCUS = "#steps"
    KEY_GROUPS = keys.KEY_GROUPS
    BINDINGS = [
        *keys.BINDINGS,
        Binding("tab", "cycle(1)", priority=True),
        Binding("shift+tab", "cycle(-1)", priority=True),
    ]
    app: "FlowdeckApp"

    def __init__(self, follower: Follower) -> None:
        super().__init__()
        self.feed = Feed(follower, on_select=self.draw)
        self.feed.poll()
        self.deck = Deck(self.feed)
        self._status, self._notice, self._hints = Bar(id="status"), Bar(id="notice"), Bar(id="hints")
        self._search = Input(placeholder="Search the steps", compact=True, id="query")
        self._found = Bar(id="found")
        self._matches: list[Node] = []
        # Made when first opened, as a text area takes longer to import than the first frame may.
        self._box: MessageBox | None = None
        # What was selected when the box was opened. Following the run must not change whom a message goes to.
        self._aimed_at = self.feed.selected
        self._store_error = ""
        self._recently_active = True
        self._ticked_at = 0.0

    def compose(self) -> ComposeResult:
        yield from (self._status, self.deck, self._notice)
        yield Horizontal(self._search, self._found, id="search")
        yield self._hints

    def on_mount(self) -> None:
        self._controls = DeckControls(self.app, self.feed, self.deck.variables, self.action_show)
        self._timer = self.set_interval(_TICK_SECONDS, self._tick_between_keys)
        self.app.theme_changed_signal.subscribe(self, lambda _: self.deck.place_panels())

    def tick(self) -> None:
        """Takes in what is new. A run at rest costs one look at the store, and a finished one nothing."""
        feed, error, before = self.feed, "", self.feed.open_pauses
        try:
            news = feed.poll()
        except StoreError as problem:
            news, error = False, str(problem)
        if len(feed.open_pauses) != len(before):
            self.app.announce_reviews()
        was_active, self._recently_active = self._recently_active, time.time() - feed.view.last_event_at < FLASH_SECONDS
        changed, self._store_error = error != self._store_error, error
        if news or changed or was_active or feed.status == "running":
            self.draw()
        elif feed.status in FINAL_STATUSES:
            self._timer.stop()

    def draw(self) -> None:
        feed, deck, width = self.feed, self.deck, self.size.width - 2
        deck.draw()
        self._status.show(status_line(feed, width))
        self._notice.show(Line([(f"✗ {self._store_error}", "error")]) if self._store_error else notice_line(feed))
        if self._box and self._box.display:
            self._box.draw()
        if self._box and self.focused is self._box:
            self._hints.show(footer(self._box.hints(), [("esc", "Close"), ("f1", "Help")], width, keys.ACTIONS))
        elif self.has_class("searching"):
            self._hints.show(Line([("enter", "key"), (" Keep  ", ""), ("esc", "key"), (" Clear", "")]))
        else:
            place = {"maximised": deck.maximised, "searched": bool(self._matches)}
            self._hints.show(hints_line(feed, deck.current, width, over_chat=self.has_class("over-chat"), **place))

    def addressees(self) -> list[Addressee]:
        return addressees(self.feed, self._aimed_at)

    def views(self) -> list[RunView]:
        return [self.feed.view]

    def sent(self, run_id: str) -> None:
        if run_id == self.feed.view.id:
            self.tick()
            self.deck.inspector.action_jump(to_end=True)
        else:
            self.app.call_later(self.app.open_run, run_id)

    async def action_message(self) -> None:
        from flowdeck.tui.panels.message_box import MessageBox

        self.tick()
        if not (self._box and self._box.text):
            self._aimed_at = self.feed.selected
        if not self.addressees():
            self.notify("This run has no agent left to write to.", timeout=3)
            return
        if self._box is None:
            self._box = MessageBox(self)
            await self.mount(self._box, before=self._hints)
        self._box.aim()
        self._box.display = True
        self.set_focus(self._box)
        self.draw()

    def on_resize(self) -> None:
        self.deck.place_panels()
        self.draw()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if self.focused and self.focused.id in keys.PANELS:
            self.action_show(self.focused.id)

    async def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("action"):
            await self.run_action(action)

    def on_input_changed(self, event: Input.Changed) -> None:
        self._matches = matches(self.feed, event.value)
        if self._matches and self.feed.selected not in self._matches:
            self.action_next_match()
        count = len(self._matches)
        missed = "no match" if event.value.strip() else ""
        found = (f"{count:,} found", "muted") if count else (missed, "error")
        self._found.show(Line(right=[found]))

    def on_input_submitted(self) -> None:
        self.action_show("steps")

    def action_show(self, panel: str) -> None:
        self.remove_class("searching")
        self.deck.show(panel)
        if self._box:
            self._box.display = False
        self.draw()

    def action_cycle(self, by: int) -> None:
        panels = list(keys.PANELS)
        self.action_show(panels[(panels.index(self.deck.current) + by) % len(panels)])

    def action_maximise(self) -> None:
        self.deck.show(self.deck.current, maximised=not self.deck.maximised)
        self.draw()

    def action_back(self) -> None:
        if self._box and self._box.display:
            self.action_show(self.deck.current)
        elif self.has_class("searching") or self._matches:
            self._search.value, self._matches = "", []
            self.action_show("steps")
        elif self.deck.maximised:
            self.deck.restore()
            self.draw()
        else:
            self.app.clear_notifications()
            if self.has_class("over-chat"):
                self.dismiss()
            else:
                self.app.open_home()

    def action_follow(self) -> None:
        self.feed.follow()

    def action_search(self) -> None:
        self.action_show("steps")
        self._search.value = ""
        self.add_class("searching")
        self.set_focus(self._search)
        self.draw()

    def action_next_match(self, backwards: bool = False) -> None:
        self._go_to(next_node(self.feed, set(self._matches).__contains__, backwards=backwards), "Search first, with /.")

    def action_next_trouble(self) -> None:
        self._go_to(next_node(self.feed, needs_attention), "No step has failed, and none waits for you.")

    def action_tab(self, name: str) -> None:
        self.deck.inspector.tab = name
        if not self.deck.inspector.display:
            self.deck.show("inspector")
        self.draw()

    def action_turn_tab(self, by: int) -> None:
        names = list(TABS)
        self.action_tab(names[(names.index(self.deck.inspector.tab) + by) % len(names)])

    def action_show_exchange(self) -> None:
        self.deck.visit("inspector", tab="Prompt")
        self.draw()

    def action_timeline(self) -> None:
        if self.deck.branches.timeline:
            self.deck.restore()
        else:
            self.deck.visit("branches", timeline=True)
        self.draw()

    def action_copy(self) -> None:
        text = printable(self._text_in_view())
        self.app.copy_to_clipboard(text)
        self.notify(f"Copied {len(text):,} characters.", timeout=2)

    def action_page(self) -> None:
        with self.app.reporting_errors():
            open_outside(self.app, "PAGER", printable(self._text_in_view()))

    def action_control(self, name: str) -> None:
        # The store is read before and after, so that a key acts on the latest state and shows its effect at once.
        self.tick()
        self._controls.act(name)
        self.tick()

    def _tick_between_keys(self) -> None:
        now = time.monotonic()
        in_the_way = len(self.feed.touched) > _BUSY_NODES and now - self.app.last_key_at < _TYPING_SECONDS
        if not in_the_way or now - self._ticked_at > _LONGEST_GAP_SECONDS:
            self._ticked_at = now
            self.tick()

    def _go_to(self, node: Node | None, otherwise: str) -> None:
        if node:
            self.feed.select(node)
        else:
            self.notify(otherwise, timeout=3)

    def _text_in_view(self) -> str:
        variables = self.deck.variables
        if self.focused is variables and variables.current:
            return value_block(variables.value_of(variables.current)).text
        return self.deck.inspector.content
