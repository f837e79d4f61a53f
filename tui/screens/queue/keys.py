"""Every key of the queue. Help, the command palette and the footer are all made from this."""

from functools import partial

from textual.binding import Binding

# With priority, keys act in the order typed however fast they come.
_key = partial(Binding, priority=True)

KEY_GROUPS = {
    "Answer": [
        _key("space", "mark", "Mark", tooltip="Mark or unmark the row"),
        _key("asterisk,ctrl+a", "mark_all", "All", key_display="*", tooltip="Mark all that are shown, or none"),
        _key("v", "mark_range", "Range", show=False, tooltip="Mark from the last marked row to this one"),
        _key("a", "approve", "Approve", tooltip="Approve the marked rows, or this one"),
        _key("x,d", "drop", "Drop", key_display="x", tooltip="Leave their items out"),
        _key("r", "send_back", "Send back", tooltip="Reject them, with one note"),
        _key("e", "edit", "Edit", tooltip="Edit this output, then approve it"),
        Binding("enter", "", "Open this review", key_display="enter"),
    ],
    "Find": [
        _key("slash", "filter", "Filter", key_display="/", tooltip="word, column:part, column=value, != < >"),
        _key("s", "sort", "Sort", tooltip="Sort by the column: up, down, off"),
        _key("f", "same", "Same", tooltip="Show only rows with this cell's value"),
        _key("right,l", "column(1)", "Column", key_display="→", tooltip="Next column"),
        _key("left,h", "column(-1)", "Previous column", key_display="←", show=False, tooltip="Previous column"),
        _key("0", "scope", "All runs", tooltip="Show every run's reviews, or this run's"),
        _key("escape", "back", "Back", key_display="esc", tooltip="Clear the filter, then the marks, then go back"),
        _key("q", "app.quit", "Quit", show=False, tooltip="Leave the console; runs go on"),
    ],
}

BINDINGS = [
    _key("enter", "keep_filter", "Keep"),
    *(key for group in KEY_GROUPS.values() for key in group if key.action),
]
