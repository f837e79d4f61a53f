"""The queue: one table of the reviews that wait."""

from flowdeck.tui.screens.queue.screen import QueueScreen

__all__ = ["QueueScreen"]
