"""What a pause is called, and what each answer to it will do. The command line says the same, so no Rich here."""

from dataclasses import dataclass
from itertools import pairwise

from flowdeck.engine.journal.approvers import only
from flowdeck.engine.journal.events import PauseOpened, Plan
from flowdeck.engine.journal.payloads import (
    OnReject,
    OnTimeout,
)
from flowdeck.tui.shared.kind_labels import kind_label
from flowdeck.tui.shared.text import format_duration


@dataclass(frozen=True)
class Words:
    title: str
    # Stands in where the flow gives no message.
    question: str
    yes: str
    no: str


# From this many reviews on, the queue is offered.
MANY_REVIEWS = 5
_WORDS = {
    "review": Words("Review", "Is this output good?", "Approve", "Reject"),
    "confirm": Words("Confirm", "May this go ahead?", "Allow", "Refuse"),
    "ask": Words("Question", "The flow needs these values.", "Send", "Decline"),
    "choose": Words("Choose", "Which way should the flow go?", "Choose", "Decline"),
    "error": Words("Failed step", "This step failed.", "Go on", "Abort"),
    "in_flight": Words("Cut off", "This was cut off.", "Go on", "Abort"),
}
_ON_REJECT: dict[OnReject, str] = {
    "retry": "sends it back for another attempt, with your note",
    "again": "asks for another round, with your note",
    "skip": "skips this step; the run goes on",
    "skip_rest": "skips the rest of this list of steps",
    "refuse": "does not run it; the model is told, with your note",
    "cancel": "cancels the whole run",
    "abort": "ends the whole run",
}
_ON_TIMEOUT: dict[OnTimeout, str] = {
    "cancel": "the run is cancelled",
    "skip": "the step is skipped",
    "approve": "it is approved",
}
_STALE = Words("Ran before", "Its earlier result may be out of date.", "Go on", "Abort")
_RECOVERIES = {
    "retry": "run it again",
    "keep": "keep the earlier result",
    "skip": "go on without it",
    "abort": "end the whole run",
}


def words_for(pause: PauseOpened) -> Words:
    is_stale = pause.kind == "in_flight" and "keep" in (pause.choices or ())
    return _STALE if is_stale else _WORDS[pause.kind]


def question_of(pause: PauseOpened) -> str:
    return pause.message or words_for(pause).question


def who_may_answer(pause: PauseOpened) -> str:
    return f"{only(pause.approvers)}." if pause.approvers else ""


def place_of(pause: PauseOpened, room: int = 40) -> str:
    """A deep address loses its start, since its end is what tells one pause from another."""
    parts = pause.address.split("/")
    shortened = [" › ".join(["…", *parts[start:]]) for start in range(1, len(parts))]
    places = [" › ".join(parts), *shortened]
    return next((place for place in places if len(place) <= room), places[-1])


def after_yes(pause: PauseOpened, plan: Plan, *, pick: str = "pick with space") -> str:
    """`pick` says how several choices are picked in this front end."""
    if pause.file:
        return "makes this change to the file"
    if pause.kind == "choose":
        return f"runs the branches that you {pick}, in order" if pause.many else "runs the branch that you pick"
    if pause.choices:
        return "does what you pick, or uses an output that you write" if pause.editable else "does what you pick"
    if pause.kind == "confirm" and pause.name != "approve":
        return "runs it now" if pause.fields is None else "runs the tool with these arguments"
    path = _path_to(pause, plan)
    if pause.name == "review" and path[-1].kind == "repeat":
        return "accepts this round and ends the repeat"
    for parent, step in reversed(list(pairwise(path))):
        later = parent.children[parent.children.index(step) + 1 :]
        label = kind_label(plan, parent.kind)
        if later and label.in_order:
            return f"goes on to {later[0].name}"
        if not label.ends_with_body:
            return f"lets {parent.name} go on"
    return "finishes the run"


def after_no(pause: PauseOpened) -> str:
    return _ON_REJECT.get(pause.on_reject, pause.on_reject)


def offers_drop(pause: PauseOpened) -> bool:
    """Says so for an item's output, and for a last review, where a rejection would cancel the run."""
    is_repeated = any(part.isdecimal() for part in pause.address.split("/"))
    return pause.kind == "review" and (is_repeated or pause.on_reject == "cancel")


def choice_hints(pause: PauseOpened, plan: Plan) -> list[str]:
    """Where each choice leads."""
    choices = pause.choices or []
    if pause.kind != "choose":
        return [_RECOVERIES.get(choice, "") for choice in choices]
    branches = _path_to(pause, plan)[-1].children
    hints = [" → ".join(step.name for step in branch.children) for branch in branches]
    return hints if len(hints) == len(choices) else [""] * len(choices)


def time_left(pause: PauseOpened, now: float) -> str:
    if pause.deadline is None:
        return ""
    left = pause.deadline - now
    if left < 0:
        return "timed out"
    return f"{int(left)}s left" if left < 60 else f"{format_duration(left)} left"


def after_timeout(pause: PauseOpened) -> str:
    return _ON_TIMEOUT.get(pause.on_timeout, pause.on_timeout)


def _path_to(pause: PauseOpened, plan: Plan) -> list[Plan]:
    """The steps from the flow down to the pause. Items, rounds and calls are in an address but not in the plan."""
    path = [plan]
    for name in pause.address.split("/"):
        path += [step for step in path[-1].children if step.name == name][:1]
    return path
