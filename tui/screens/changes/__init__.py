"""The Changes view: the files that a run has changed."""

from flowdeck.tui.screens.changes.screen import ChangesScreen

__all__ = ["ChangesScreen"]
