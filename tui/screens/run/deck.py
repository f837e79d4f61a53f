"""`Deck`: the five panels, and which of them are on screen."""

from typing import Any

from textual.layout import Layout
from textual.widget import Widget

from flowdeck.tui.panels.branches import BranchesPanel
from flowdeck.tui.panels.delegation import DelegationPanel
from flowdeck.tui.panels.feed import Feed
from flowdeck.tui.panels.inspector import Inspector
from flowdeck.tui.panels.panel import Panel
from flowdeck.tui.panels.progress import FAN_OUTS
from flowdeck.tui.panels.steps import StepsPanel
from flowdeck.tui.panels.variables import VariablesPanel
from flowdeck.tui.screens.run.keys import PANELS
from flowdeck.tui.screens.run.layout import DeckLayout
from flowdeck.tui.widgets.lines import Part, joined, rich_text
from flowdeck.tui.widgets.palette import palette_of

# In a terminal smaller than this, these three take turns in one place.
_ROOMY_WIDTH, _ROOMY_HEIGHT = 100, 30
_LOWER = ("delegation", "branches", "variables")


class Deck(Widget):
    def __init__(self, feed: Feed) -> None:
        self.steps, self.inspector, self.variables = StepsPanel(feed), Inspector(feed), VariablesPanel(feed)
        self.branches = BranchesPanel(feed, self.steps.unfolded)
        delegation = DelegationPanel(feed)
        self._panels = (self.steps, self.inspector, delegation, self.branches, self.variables)
        self._lower_panels: dict[str, Panel[Any]] = dict(
            zip(_LOWER, (delegation, self.branches, self.variables), strict=True)
        )
        self._arrangement = DeckLayout()
        self._filled: list[str] = []
        super().__init__(*self._panels)
        self.current = "steps"
        self.maximised = False
        kinds = {plan.kind for plan in feed.view.plans.values()}
        self._lower = "branches" if kinds.intersection(FAN_OUTS) else "variables"
        if "team" in kinds:
            self._lower = "delegation"
        # The panel and the inspector's tab to go back to after a visit.
        self._origin: tuple[str, str] | None = None

    @property
    def layout(self) -> Layout:
        return self._arrangement

    def draw(self) -> None:
        if self._with_content() != self._filled:
            self.place_panels()
        for panel in self._panels:
            panel.draw()
        self._make_room()

    def show(self, name: str, *, maximised: bool | None = None) -> None:
        state = (name, self.maximised if maximised is None else maximised)
        if state != (self.current, self.maximised):
            self.current, self.maximised = state
            self._origin = None
            self.place_panels()
        self.screen.set_focus(self.get_child_by_id(name), scroll_visible=False)

    def visit(self, name: str, *, tab: str = "", timeline: bool = False) -> None:
        """Maximises a panel until `restore` goes back to where the user was."""
        origin = (self.current, self.inspector.tab)
        self.inspector.tab, self.branches.timeline = tab or self.inspector.tab, timeline
        self.show(name, maximised=True)
        self._origin = origin
        self.place_panels()

    def restore(self) -> None:
        name, self.inspector.tab = self._origin or (self.current, self.inspector.tab)
        self.branches.timeline = False
        self.show(name, maximised=False)
        self.place_panels()

    def place_panels(self) -> None:
        size = self.app.size
        compact = size.width < _ROOMY_WIDTH or size.height < _ROOMY_HEIGHT
        if self.current in _LOWER:
            self._lower = self.current
        self._filled = self._with_content()
        lower = [name for name in _LOWER if name in self._filled or name == self.current]
        if compact:
            lower = [self._lower] if self._lower in lower else lower[:1]
        shown = [self.current] if self.maximised else ["steps", "inspector", *lower]
        # The last panel's title names those that are out of sight, and the key of each.
        hidden = [] if self.maximised else [name for name in _LOWER if name not in shown]
        signpost = lower[-1] if lower else ""
        for panel in self._panels:
            name = str(panel.id)
            panel.display = name in shown
            if panel is not self.inspector:
                names = [other for other in PANELS if other == name or (name == signpost and other in hidden)]
                titles = [self._title(other, shown=other == name) for other in names]
                if hidden and not lower and panel is self.steps:
                    titles.append([("3-5 more", "faint", "show('variables')")])
                panel.border_title = rich_text(joined(titles, (" ─ ", "faint")), palette_of(self.app))
            panel.draw(afresh=True)
        if compact != self._arrangement.compact:
            self._arrangement.compact = compact
            self.refresh(layout=True)
        self._make_room()

    def _with_content(self) -> list[str]:
        return [name for name, panel in self._lower_panels.items() if panel.has_content()]

    def _make_room(self) -> None:
        """A panel grows with its rows and never shrinks, so that nothing jumps as the selection moves."""
        lines = self._arrangement.lines
        for name, panel in self._lower_panels.items():
            needed = min(len(panel.rows), self.app.size.height // 2)
            if needed > lines[name] and not self.branches.timeline:
                lines[name] = needed
                self.refresh(layout=True)

    def _title(self, name: str, *, shown: bool) -> list[Part]:
        action = f"show('{name}')"
        title = "Branches · timeline" if name == "branches" and self.branches.timeline else name.capitalize()
        return [(f"{PANELS[name]} ", "faint", action), (title, "strong" if shown else "faint", action)]
