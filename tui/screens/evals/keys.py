"""Every key of an eval's screen. Help, the command palette and the footer are all made from this."""

from functools import partial

from textual.binding import Binding

# With priority, keys act in the order typed however fast they come.
_key = partial(Binding, priority=True)

KEY_GROUPS = {
    "Cells": [
        _key("enter", "open", "Open run", key_display="enter", tooltip="Open the cell's run"),
        _key("f", "filter('disagree')", "Disagree", tooltip="Only rows on which the combinations disagree, or all"),
        _key("F", "filter('missed')", "Missed", tooltip="Only rows that this column got wrong or failed on, or all"),
        _key("c", "compare", "Compare", tooltip="Compare the cell's run with one of its row that went otherwise"),
        _key("J", "open_judge", "Judge", tooltip="Open the run in which the judge scored it"),
        _key("right,l", "column(1)", "Column", key_display="→", show=False, tooltip="Next combination"),
        _key("left,h", "column(-1)", "Previous column", key_display="←", show=False, tooltip="Previous combination"),
    ],
    "The eval": [
        _key("i", "about", "About", tooltip="The conclusion, what was paid, and any warnings"),
        _key("u", "resume", "Resume", tooltip="Go on after a kill, a failure or a limit"),
        _key("R", "again", "Again", tooltip="Run it on the files as they are now, paying only for what changed"),
        _key("x", "cancel", "Cancel", tooltip="Cancel the eval"),
    ],
    "Move": [
        _key("z", "maximise", "Maximise", tooltip="Give the grid, or the cell's text, the whole screen"),
        _key("tab", "app.focus_next", "Next panel", show=False, tooltip="Go to the cell's text, or back"),
        _key("escape", "back", "Back", key_display="esc", tooltip="Clear the filter, then go home"),
        _key("q", "app.quit", "Quit", show=False, tooltip="Leave the console; the eval goes on"),
    ],
}

BINDINGS = [key for group in KEY_GROUPS.values() for key in group]
