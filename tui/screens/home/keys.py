"""Every key of the home screen. Help, the command palette and the footer are all made from this."""

from functools import partial

from textual.binding import Binding

# With priority, keys act in the order typed however fast they come.
_key = partial(Binding, priority=True)

KEY_GROUPS = {
    "Flows": [
        _key("enter", "launch(False)", "Run", key_display="enter", tooltip="Run the flow"),
        _key("t", "launch(True)", "Rehearse", tooltip="Rehearse it: scripted replies, and no model"),
        _key("e", "edit", "Edit", tooltip="Edit its file in $EDITOR, or else here"),
        _key("n", "new", "New", tooltip="Write a small flow and its test, to start from"),
        _key("c", "copy", "Copy", tooltip="Copy it into this folder, to change it"),
        _key("d", "describe", "Describe", tooltip="Have a model write a flow from your words"),
        _key("m", "models", "Models", tooltip="List and try the models here, or paste a key"),
    ],
    "Runs and reviews": [
        _key("enter", "open", "Open", key_display="enter", tooltip="Open the run, or answer the review"),
        _key("o", "open_its_run", "Its run", tooltip="Open the run that a review belongs to"),
        _key("r", "review", "Review", tooltip="Answer the reviews that wait"),
        _key("Q", "queue", "Queue", show=False, tooltip="Answer many reviews from one table"),
        _key("u", "resume", "Resume", tooltip="Resume a failed, limited or dead run"),
        _key("R", "rerun", "Rerun", tooltip="Rerun it, reusing all that is unchanged"),
        _key("c", "compare", "Compare", tooltip="Compare it with the marked run, or else the run before it"),
        _key("space", "mark", "Mark", tooltip="Mark a run, to compare it with any other"),
        _key("x", "cancel", "Cancel", tooltip="Cancel the run"),
    ],
    "Move": [
        _key("tab", "app.focus_next", "Next panel", tooltip="Go to the next panel"),
        _key("1", "show('flows')", "Flows", show=False, tooltip="Go to the flows"),
        _key("2", "show('reviews')", "Reviews", show=False, tooltip="Go to the reviews that wait"),
        _key("3", "show('runs')", "Runs", show=False, tooltip="Go to the runs"),
        _key("slash", "filter", "Filter", key_display="/", tooltip="Filter all three lists; esc clears it"),
        _key("q", "app.quit", "Quit", show=False, tooltip="Leave the console; runs go on"),
    ],
}

BINDINGS = [
    _key("enter", "keep_filter", "Keep"),
    _key("escape", "clear_filter", "Clear filter", key_display="esc"),
    *(key for group in KEY_GROUPS.values() for key in group),
]
