"""`client.evals`: starting and reading evals.

An eval has a journal and an id as a run does, so `client.runs` wakes, hosts, resumes and cancels it.
"""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.journal.summary import RunSummary
from flowdeck.engine.store.eval_listing import list_evals
from flowdeck.engine.store.reading import load_view

if TYPE_CHECKING:
    from flowdeck.engine.api.client import Client
    from flowdeck.engine.api.eval_types import EvalFollower, EvalRequest, Evaluation
    from flowdeck.engine.flow.flow import AgentFlow
    from flowdeck.engine.runner.prune import WhyKept


class Evals:
    def __init__(self, client: "Client") -> None:
        self._client, self._store = client, client.store

    def launch(self, flow: "AgentFlow", request: "EvalRequest", folder: Path | None = None) -> str:
        """Creates an eval and returns its id. Raises UsageError, with nothing stored, if it could not start."""
        from msgspec.structs import replace

        from flowdeck.engine.api.runs import read_budget
        from flowdeck.engine.evals.launch import create_eval

        request = replace(request, budget=read_budget(request.budget))
        eval_id = create_eval(self._store, flow, request, (folder or Path.cwd()).absolute())
        self._client.on_work(eval_id)
        return eval_id

    def again(self, eval_id: str) -> "tuple[str, AgentFlow]":
        """Creates the same eval of the flow and the data as they are now. Returns its id, and that flow."""
        from msgspec import convert

        from flowdeck.engine.base.environment import before_a_run_in
        from flowdeck.engine.evals.request import SETUP, EvalRequest
        from flowdeck.engine.runner.definitions import load_definition
        from flowdeck.engine.runner.run_environment import given_again

        view = load_view(self._store, eval_id)
        created = view.created
        if not created.definition.path:
            raise UsageError("This flow has no file. Call `evaluate` again in Python.")
        asked = given_again(created, created.variables[SETUP]["request"])
        budget = {kind: limit if kind == "usd" else int(limit) for kind, limit in view.budget.items()}
        request = convert(asked | {"fresh": False, "budget": budget}, EvalRequest)
        with before_a_run_in(folder := Path(created.folder)):
            flow = load_definition(eval_id, created.definition, as_it_is_now=True)
        return self.launch(flow, request, folder), flow

    def holds(self, run_id: str) -> bool:
        """Says whether this is the id of an eval, and not of a run."""
        return self._store.created(run_id, brief=True).options.eval_id == run_id

    def summaries(self, limit: int | None = None) -> list[RunSummary]:
        """Lists evals, newest first. The `input` of each names its data and its size."""
        return list(list_evals(self._store, limit))

    def follow(self, eval_id: str) -> "EvalFollower":
        from flowdeck.engine.evals.reading import EvalFollower

        return EvalFollower(self._store, eval_id)

    def get(self, eval_id: str) -> "Evaluation":
        (follower := self.follow(eval_id)).poll()
        return follower.evaluation()

    def prune(
        self, older_than_seconds: float, *, unfinished: bool = False, dry_run: bool = False
    ) -> "tuple[list[RunSummary], Counter[WhyKept]]":
        """Deletes old evals with their rows. Returns them, and how many were kept for each reason."""
        from flowdeck.engine.runner.prune import prune_evals

        return prune_evals(self._store, older_than_seconds, unfinished=unfinished, dry_run=dry_run)
