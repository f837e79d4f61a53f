import pytest

from flowdeck.engine.journal.events import PauseOpened
from flowdeck.tui.shared.pause_wording import after_yes, choice_hints
from tests.support.runs import plan

PLAN = plan(
    "flow",
    "flow",
    "",
    plan("group", "steps", "", plan("first"), plan("last")),
    plan("both", "parallel", "", plan("left"), plan("right")),
    plan("each", "loop", "", plan("write"), plan("check")),
    plan("again", "repeat", "", plan("polish")),
    plan("where", "route", "", plan("a", "branch", "", plan("one"), plan("two")), plan("b", "branch")),
)


def pause(address, name="review-1", kind="review", **fields):
    return PauseOpened(id="1", address=address, name=name, step="", kind=kind, fingerprint="", **fields)


@pytest.mark.parametrize(
    ("opened", "effect"),
    [
        (pause("group/first"), "goes on to last"),
        (pause("group/last"), "goes on to both"),
        (pause("both/left"), "lets both go on"),
        (pause("each/7/write"), "goes on to check"),
        (pause("each/7/check"), "lets each go on"),
        (pause("again/2", "review"), "accepts this round and ends the repeat"),
        (pause("again"), "goes on to where"),
        (pause("where/a/two"), "finishes the run"),
        (pause("group/first", "confirm", "confirm"), "runs it now"),
        (pause("group/first", "approve", "confirm"), "goes on to last"),
    ],
)
def test_it_says_what_a_yes_leads_to(opened, effect):
    assert after_yes(opened, PLAN) == effect


def test_each_branch_of_a_choice_lists_its_steps():
    assert choice_hints(pause("where", "choose", "choose", choices=["a", "b"]), PLAN) == ["one → two", ""]
