"""Two runs, step by step."""

from flowdeck.tui.screens.compare.screen import CompareScreen

__all__ = ["CompareScreen"]
