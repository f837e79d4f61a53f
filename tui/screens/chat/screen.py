"""The chat screen: lays out the transcript, the team's work and the message box, and follows the latest run."""

from typing import TYPE_CHECKING

from msgspec import UNSET
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen

from flowdeck.engine.base.errors import StoreError
from flowdeck.engine.base.wording import count
from flowdeck.engine.journal.events import FINAL_STATUSES
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.panels.addressees import Addressee
from flowdeck.tui.panels.message_box import MessageBox
from flowdeck.tui.panels.outputs import output_of
from flowdeck.tui.screens.chat import keys
from flowdeck.tui.screens.chat.chain import Chain, NewChat
from flowdeck.tui.screens.chat.panels import Call, ChatTranscript, TeamPanel, Waiting
from flowdeck.tui.screens.run.bars import footer, notice_line, status_chips
from flowdeck.tui.screens.run.controls import Controls
from flowdeck.tui.shared.text import format_cost, format_tokens, printable
from flowdeck.tui.widgets.document import value_block
from flowdeck.tui.widgets.lines import Bar, Line, Part, fit, joined, width_of
from flowdeck.tui.widgets.outside import open_outside

if TYPE_CHECKING:
    from flowdeck.tui.app import FlowdeckApp

_TICK_SECONDS = 0.1


class ChatScreen(Screen[None]):
    DEFAULT_CSS = """
    ChatScreen {
        overflow: hidden;
        #status { background: $surface; }
        #panels { height: 1fr; }
        #transcript { width: 1fr; height: 1fr; padding-left: 1; }
        #team { width: 30%; max-width: 56; height: 1fr; }
    }
    """
    AUTO_FOCUS = "#message"
    KEY_GROUPS = keys.KEY_GROUPS
    BINDINGS = [*keys.BINDINGS]
    app: "FlowdeckApp"

    def __init__(self, chain: Chain, new: NewChat | None = None) -> None:
        """Give `new` with an empty chain."""
        super().__init__()
        self.chain, self._new = chain, new
        greeting = (
            f"Write to {new.partner} below. The chat is kept: it opens again from the home screen." if new else ""
        )
        self.transcript = ChatTranscript(chain, greeting)
        self._team = TeamPanel(chain, self._open)
        self._team.display = False
        self.box = MessageBox(self, self._start)
        self._status, self._notice, self._hints = Bar(id="status"), Bar(id="notice"), Bar(id="hints")
        self._store_error = ""

    def compose(self) -> ComposeResult:
        yield from (self._status, Horizontal(self.transcript, self._team, id="panels"))
        yield from (self._notice, self.box, self._hints)

    def on_mount(self) -> None:
        self.set_interval(_TICK_SECONDS, self.tick)
        self.app.theme_changed_signal.subscribe(self, lambda _: self.draw(afresh=True))

    def addressees(self) -> list[Addressee]:
        found = self.chain.addressees()
        has_begun = any(exchange.feed.status != "cancelled" for exchange in self.chain.exchanges)
        return [Addressee("start", self._new.partner)] if self._new and not has_begun else found

    def views(self) -> list[RunView]:
        return [exchange.feed.view for exchange in self.chain.exchanges]

    def sent(self, run_id: str) -> None:
        if run_id not in (view.id for view in self.views()):
            self.chain.add(run_id)
            self.app.last_run_id = run_id
        self.tick()
        self.draw()
        self.transcript.action_jump(to_end=True)

    def tick(self) -> None:
        latest, error = self.chain.latest, ""
        if latest is None or latest.feed.status in FINAL_STATUSES:
            return
        try:
            news = latest.feed.poll()
        except StoreError as problem:
            news, error = False, str(problem)
        changed, self._store_error = error != self._store_error, error
        if news or changed or latest.feed.status == "running":
            self.draw()

    def draw(self, *, afresh: bool = False) -> None:
        self.transcript.draw(afresh=afresh)
        self._team.draw()
        self.box.draw(afresh=afresh)
        self._draw_bars()

    def on_resize(self) -> None:
        self.draw()

    def on_descendant_focus(self) -> None:
        self._draw_bars()

    async def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("action"):
            await self.run_action(action)

    def action_message(self) -> None:
        self.set_focus(self.box)

    def action_back(self) -> None:
        if self.focused is self.box:
            self.set_focus(self.transcript)
        else:
            self.app.clear_notifications()
            self.app.open_home()

    def action_page(self, pages: int) -> None:
        self.transcript.action_scroll_by(0, pages)

    def action_steps(self) -> None:
        if latest := self.chain.latest:
            self.app.open_steps(latest.feed.view.id)

    def action_control(self, name: str) -> None:
        if latest := self.chain.latest:
            self.tick()
            Controls(self.app, latest.feed).act(name)
            self.tick()

    def action_copy(self) -> None:
        outputs = (output_of(exchange.feed, exchange.node) for exchange in reversed(self.chain.exchanges))
        if (answer := next((output for output in outputs if output is not UNSET), UNSET)) is not UNSET:
            text = printable(value_block(answer).text)
            self.app.copy_to_clipboard(text)
            self.notify(f"Copied {len(text):,} characters.", timeout=2)

    def action_pager(self) -> None:
        with self.app.reporting_errors():
            open_outside(self.app, "PAGER", printable(self.transcript.text))

    def _start(self, text: str) -> str:
        assert self._new
        return self.app.client.talk.start_chat(self._new.flow, text, self._new.launch, member=self._new.member).run_id

    def _open(self, row: Call | Waiting) -> None:
        from flowdeck.tui.dialogs.review import ReviewDialog

        if isinstance(row, Waiting):
            self.app.push_screen(ReviewDialog(self.views()[-1].id, row.pause_id))
            return
        calls = [node for node in row.node.lineage() if node.delegation]
        self.transcript.reveal([row.exchange.output.transcript.key(node) for node in reversed(calls)])
        self.set_focus(self.transcript)

    def _draw_bars(self) -> None:
        latest, width = self.chain.latest, self.size.width - 2
        feed = latest.feed if latest else None
        self._status.show(self._status_line(width))
        if self._store_error:
            self._notice.show(Line([(f"✗ {self._store_error}", "error")]))
        elif feed:
            line = notice_line(feed)
            self._notice.show(line._replace(left=[]) if feed.status == "completed" else line)
        if self.focused is not self.box:
            ways_out = [("esc", "Home"), ("q", "Quit"), ("?", "Help")]
            self._hints.show(footer(keys.reading_hints(feed), ways_out, width, keys.ACTIONS))
            return
        review = [("ctrl+r", "Review")] if feed and feed.open_pauses else []
        ways_out = [("esc", "Transcript"), ("f1", "Help")]
        self._hints.show(footer([*review, *self.box.hints()], ways_out, width, keys.ACTIONS))

    def _status_line(self, width: int) -> Line:
        latest = self.chain.latest
        if latest is None:
            assert self._new
            return Line([(self._new.flow.title, "strong"), ("  new chat", "muted")])
        view, usage = latest.feed.view, self.chain.usage
        left: list[Part] = [(fit(view.created.name, max(12, width // 3)).rstrip(), "strong"), ("  ", "")]
        left += status_chips(latest.feed)
        facts = [f"run {view.id}", count(len(self.chain.exchanges), "exchange")]
        if usage.calls and not view.rehearsal:
            facts += [f"{format_tokens(usage.tokens)} tokens", format_cost(usage.cost)]
        while len(facts) > 1 and width_of(left) + len(" · ".join(facts)) + 2 > width:
            del facts[0]
        return Line(left, joined([(fact, "muted")] for fact in facts))
