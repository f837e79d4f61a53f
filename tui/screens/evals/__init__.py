"""An eval: its scores, and its grid of rows by combinations."""

from flowdeck.tui.screens.evals.screen import EvalScreen, run_again

__all__ = ["EvalScreen", "run_again"]
