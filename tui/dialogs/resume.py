"""Resumes a run from any screen, asking for a new budget where the old one is used up."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.journal.view import RunView
from flowdeck.tui.dialogs.prompt import Prompt
from flowdeck.tui.shared.text import format_usage

if TYPE_CHECKING:
    from flowdeck.tui.app import FlowdeckApp


def resume_run(app: "FlowdeckApp", view: RunView, then: Callable[[], object]) -> None:
    def resume(budget: dict[str, str]) -> None:
        app.client.runs.resume(view.id, budget)
        then()

    if view.status != "limit" or not view.budget:
        resume({})
        return
    spent = view.usage.by_budget()
    raised = {kind: limit * 2 if spent[kind] >= limit else limit for kind, limit in view.budget.items()}
    about = f"Budget: {_written(view.budget)}\nSpent:  {format_usage(view.usage)}\n\nThe new budget, for the whole run:"
    app.push_screen(Prompt("Resume", about, _written(raised), lambda typed: resume(_read(typed, view)), "resume"))


def _written(budget: dict[str, float]) -> str:
    return " ".join(f"{kind}={limit:.12g}" for kind, limit in budget.items())


def _read(typed: str, view: RunView) -> dict[str, str]:
    """A bare number will do for a budget of one kind."""
    words = typed.replace(",", " ").split()
    if len(words) == len(view.budget) == 1 and "=" not in typed:
        return dict.fromkeys(view.budget, words[0])
    pairs = [word.partition("=") for word in words]
    if not all(value for _, _, value in pairs):
        raise UsageError("Write the budget as usd=5 tokens=200000 calls=100.")
    return {kind: value for kind, _, value in pairs}
