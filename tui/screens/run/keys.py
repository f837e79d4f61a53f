"""Every key of the run screen. Help, the command palette and the footer are all made from this."""

from textual.binding import Binding


def key(keys: str, action: str, label: str, about: str, shown_as: str | None = None) -> Binding:
    # With priority, keys act in the order typed however fast they come.
    return Binding(keys, action, label, tooltip=about, key_display=shown_as, priority=True)


def of_panels(shown_as: str, about: str) -> Binding:
    """Only for the help: each panel binds these itself."""
    return Binding(shown_as, "", about, key_display=shown_as)


PANELS = {"steps": "1", "inspector": "2", "delegation": "3", "branches": "4", "variables": "5"}

BOX_KEYS = [
    of_panels("enter", "Send; it is read before the next model call"),
    of_panels("ctrl+n", "Send now: drop the reply under way"),
    of_panels("ctrl+t", "Write to someone else"),
    of_panels("ctrl+j", "A new line. A paste keeps its lines"),
    of_panels("↑↓", "Earlier messages"),
]

KEY_GROUPS = {
    "Control": [
        key("m", "message", "Message", "Write to the agent, answer it, or follow up"),
        key("r", "control('review')", "Review", "Answer a review that waits"),
        key("Q", "app.queue", "Queue", "All its reviews in one table"),
        key("space", "control('pause')", "Pause", "Pause before the next call, or continue"),
        key("s", "control('step')", "Step", "Advance by one step or call"),
        key("b", "control('breakpoint')", "Breakpoint", "Set or clear a breakpoint on the step"),
        key("e", "control('edit')", "Edit variable", "Edit a variable while paused"),
        key("u", "control('resume')", "Resume", "Resume a failed, limited or dead run"),
        key("R", "control('rerun')", "Rerun", "Rerun from the selected step"),
        key("c", "control('compare')", "Compare", "Compare a rerun with the earlier run"),
        key("x", "control('cancel')", "Cancel", "Cancel the run"),
    ],
    "Find": [
        key("f", "follow", "Follow", "Follow the active step again"),
        key("slash", "search", "Search", "Search names, then outputs", "/"),
        key("n", "next_match", "Next match", "Next match"),
        key("N", "next_match(True)", "Previous match", "Previous match"),
        key("exclamation_mark", "next_trouble", "Next problem", "Next failure or review", "!"),
        of_panels("F", "In Steps: only what waits, or has failed"),
        key("w", "control('warnings')", "Warnings", "List the run's warnings"),
    ],
    "Move": [
        of_panels("↑↓ jk", "Move, or scroll"),
        of_panels("←→ hl", "Fold or unfold"),
        of_panels("enter", "Open: a row, a value, an exchange"),
        *(
            key(number, f"show('{name}')", name.capitalize(), f"Go to {name.capitalize()}")
            for name, number in PANELS.items()
        ),
        key("z", "maximise", "Maximise", "Maximise the panel, or restore it"),
        key("escape", "back", "Home", "Back, and then to the home screen", "esc"),
        key("q", "app.quit", "Quit", "Leave the console; the run goes on"),
    ],
    "Inspect": [
        key("right_square_bracket", "turn_tab(1)", "Next tab", "Next tab: Output, Prompt, Calls, Why", "]"),
        key("left_square_bracket", "turn_tab(-1)", "Previous tab", "Previous tab", "["),
        key("d", "control('changes')", "Changes", "The files that the run has changed, and undo"),
        key("t", "timeline", "Timeline", "Timeline of the run, on or off"),
        key("y", "copy", "Copy", "Copy the tab, or the variable"),
        key("o", "page", "Pager", "Open the tab or the variable in $PAGER"),
    ],
    "In the message box": BOX_KEYS,
}

BINDINGS = [binding for group in KEY_GROUPS.values() for binding in group if binding.action]
ACTIONS = {binding.key_display or binding.key: binding.action for binding in BINDINGS}
