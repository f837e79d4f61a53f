"""Giving a run that has stopped more to do."""

from contextlib import closing

import pytest

from flowdeck.engine import Approve, approve, get_run, resume
from flowdeck.engine.base.errors import CannotContinueError, UsageError
from flowdeck.engine.runner.background import wake
from flowdeck.engine.store.base import open_store
from tests.support.scripted import play, view_of


def test_a_run_that_no_runner_can_take_shows_as_interrupted_at_once():
    waiting = play([Approve()])
    approve(waiting.reviews[0].id)
    with closing(open_store()) as store, pytest.raises(CannotContinueError):
        wake(store, waiting.id)
    run = get_run(waiting.id)
    assert run.status == "interrupted" and "flow.resume" in run.error


def test_a_negative_budget_is_refused_and_not_recorded():
    waiting = play([Approve()])
    with pytest.raises(UsageError, match="usd cannot be less than 0"):
        resume(waiting.id, budget={"usd": -1})
    assert view_of(waiting).commands == []
