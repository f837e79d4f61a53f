"""A footer of the keys that work now, read from its screen's bindings."""

from textual import events
from textual.actions import parse
from textual.binding import Binding

from flowdeck.tui.widgets.lines import Bar, Line, Part, joined, width_of

_GAP = ("  ", "")
_ALWAYS = [Binding("q", "app.quit", "Quit"), Binding("?", "app.help", "Help")]


class KeyHints(Bar):
    def draw(self) -> None:
        """The last keys give way where there is no room."""
        shown = (key for key in self.screen.BINDINGS if isinstance(key, Binding) and key.show and key.description)
        hints = [_hint(key) for key in shown if self.screen.check_action(*parse(key.action)[1:])]
        always = joined(map(_hint, _ALWAYS), _GAP)
        while hints and width_of(joined(hints, _GAP)) + 2 + width_of(always) > self.size.width:
            hints.pop()
        self.show(Line(joined(hints, _GAP), always))

    def on_resize(self) -> None:
        self.draw()

    async def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("action"):
            await self.screen.run_action(action)


def _hint(key: Binding) -> list[Part]:
    return [(key.key_display or key.key, "key", key.action), (f" {key.description}", "", key.action)]
