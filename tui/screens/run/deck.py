"""`Deck`: the five panels, and which of them are on screen."""

from textual.containers import Grid

from flowdeck.tui.panels.branches import BranchesPanel
from flowdeck.tui.panels.delegation import DelegationPanel
from flowdeck.tui.panels.feed import Feed
from flowdeck.tui.panels.inspector import Inspector
from flowdeck.tui.panels.progress import FAN_OUTS
from flowdeck.tui.panels.steps import StepsPanel
from flowdeck.tui.panels.variables import VariablesPanel
from flowdeck.tui.screens.run.keys import PANELS
from flowdeck.tui.widgets.lines import Part, joined, rich_text
from flowdeck.tui.widgets.palette import palette_of

# In a terminal smaller than this, these three take turns in one place.
_ROOMY_WIDTH, _ROOMY_HEIGHT = 100, 30
_LOWER = ("delegation", "branches", "variables")


class Deck(Grid):
    def __init__(self, feed: Feed) -> None:
        self.steps, self.inspector, self.variables = StepsPanel(feed), Inspector(feed), VariablesPanel(feed)
        self.branches = BranchesPanel(feed, self.steps.unfolded)
        self._panels = (self.steps, self.inspector, DelegationPanel(feed), self.branches, self.variables)
        super().__init__(*self._panels)
        self.current = "steps"
        self.maximised = False
        kinds = {plan.kind for plan in feed.view.plans.values()}
        self.set_class(not kinds & {"team", "tasks"}, "teamless")
        self._lower = "branches" if kinds.intersection(FAN_OUTS) else "variables"
        if "team" in kinds:
            self._lower = "delegation"
        # The panel and the inspector's tab to go back to after a visit.
        self._origin: tuple[str, str] | None = None

    def draw(self) -> None:
        for panel in self._panels:
            panel.draw()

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
        self.set_class(compact and not self.maximised, "compact")
        self.set_class(self.maximised, "maximised")
        for panel in self._panels:
            name = str(panel.id)
            shares = compact and name in _LOWER and not self.maximised
            panel.display = name == self.current if self.maximised else not shares or name == self._lower
            if panel is not self.inspector:
                titles = (self._title(other, shown=other == name) for other in (_LOWER if shares else [name]))
                panel.border_title = rich_text(joined(titles, (" ─ ", "faint")), palette_of(self.app))
            panel.draw(afresh=True)

    def _title(self, name: str, *, shown: bool) -> list[Part]:
        action = f"show('{name}')"
        title = "Branches · timeline" if name == "branches" and self.branches.timeline else name.capitalize()
        return [(f"{PANELS[name]} ", "faint", action), (title, "strong" if shown else "faint", action)]
