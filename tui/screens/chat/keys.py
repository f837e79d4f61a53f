"""Every key of the chat screen, and the footer that shows those that matter now."""

from textual.binding import Binding

from flowdeck.tui.panels.feed import Feed
from flowdeck.tui.screens.run.keys import BOX_KEYS, key, of_panels

KEY_GROUPS = {
    "Write": [
        *BOX_KEYS,
        key("pageup", "page(-1)", "Page up", "Scroll the transcript up", "pgup"),
        key("pagedown", "page(1)", "Page down", "Scroll the transcript down", "pgdn"),
        key("ctrl+r", "control('review')", "Review", "Answer a review that waits", "ctrl+r"),
        key("ctrl+o", "steps", "Steps", "Open the latest exchange as a run", "ctrl+o"),
        key("escape", "back", "Back", "To the transcript, and then home", "esc"),
    ],
    "In the transcript": [
        of_panels("↑↓ jk", "Move among the rows, or scroll"),
        of_panels("enter", "Open or close a row"),
        key("m", "message", "Message", "Back to the message box"),
        key("r", "control('review')", "Review", "Answer a review that waits"),
        key("space", "control('pause')", "Pause", "Pause before the next call, or continue"),
        key("u", "control('resume')", "Resume", "Resume a failed, limited or dead exchange"),
        key("x", "control('cancel')", "Cancel", "Cancel this exchange; the chat goes on"),
        key("w", "control('warnings')", "Warnings", "List this exchange's warnings"),
        key("y", "copy", "Copy", "Copy the latest answer"),
        key("o", "pager", "Pager", "Open the transcript in $PAGER"),
        key("q", "app.quit", "Quit", "Leave the console; the chat is kept"),
    ],
}

BINDINGS: list[Binding] = [binding for group in KEY_GROUPS.values() for binding in group if binding.action]
ACTIONS = {binding.key_display or binding.key: binding.action for binding in BINDINGS}


def reading_hints(feed: Feed | None) -> list[tuple[str, str]]:
    hints = [("m", "Message"), ("enter", "Open")]
    if feed is None:
        return hints[:1]
    if feed.open_pauses:
        hints.append(("r", "Review"))
    if feed.status in ("failed", "limit", "interrupted"):
        hints += [("u", "Resume"), ("x", "Cancel")]
    elif feed.status in ("running", "waiting", "paused"):
        hints += [("space", "Continue" if feed.view.paused else "Pause"), ("x", "Cancel")]
    return [*hints, ("y", "Copy"), ("ctrl+o", "Steps")]
