"""Where Flowdeck keeps its own files."""

from pathlib import Path

from flowdeck.engine.store.base import home as home


def log_path(run_id: str) -> Path:
    """Returns the file that gets a background runner's own output, such as what a function step prints."""
    from flowdeck.engine.runner import background

    return background.log_path(run_id)
