"""A file's diff, with syntax colours, line numbers and changed words."""

from flowdeck.tui.widgets.diff.view import DiffView

__all__ = ["DiffView"]
