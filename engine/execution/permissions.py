"""Decides which calls need no confirmation: those that an `allow` rule matches, and those allowed for the whole run."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from flowdeck.engine.journal import notes
from flowdeck.engine.journal.approvers import is_approver
from flowdeck.engine.journal.events import Answered
from flowdeck.engine.journal.file_records import Permission
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.language.allow_rules import is_same_command, matching_rule

if TYPE_CHECKING:
    from flowdeck.engine.execution.frame import Frame


def is_allowed(frame: "Frame", wanted: Permission, rules: Iterable[str], approvers: list[str]) -> bool:
    """Says whether the call at this frame may go ahead unasked, and journals why."""
    recorded = frame.recorded(notes.ALLOWED)
    if recorded and "run" not in recorded.values:
        return True
    values = notes.Allowed(tool=wanted.tool)
    if wanted.command is not None:
        values["command"] = frame.run.hide(wanted.command)
    if rule := matching_rule(wanted.command or "", rules):
        values["rule"], why = rule, f"the rule `{rule}` allows it"
    elif grant := _grant_for(frame.run.view, wanted, approvers):
        values["review"], why = grant.id, f"{grant.by} allowed {wanted} for the rest of the run"
        if approvers:
            values["approver"] = grant.by
    else:
        return False
    frame.record(notes.ALLOWED, values, why)
    return True


def covered_answers(view: RunView, pause_ids: Iterable[str]) -> Iterator[Answered]:
    """Yields a yes for each of these open confirmations that a person has since allowed for the whole run."""
    for pause in (view.pauses[pause_id] for pause_id in pause_ids):
        opened = pause.opened
        if pause.is_open and opened.permission and (grant := _grant_for(view, opened.permission, opened.approvers)):
            yield Answered(id=opened.id, action="approve", by=grant.by, allowed_in=grant.id)


def _grant_for(view: RunView, wanted: Permission, approvers: list[str]) -> Answered | None:
    for answer in view.grants:
        opened = view.pauses[answer.id].opened
        given = opened.permission
        if given is None or given.tool != wanted.tool:
            continue
        # Where anyone could answer, the name on the answer was never checked.
        if approvers and not (opened.approvers and is_approver(answer.by, approvers)):
            continue
        if given.command is None:
            return answer
        # Where the person changed the command, it is theirs that they allowed.
        if wanted.command is not None and is_same_command(answer.values.get("command", given.command), wanted.command):
            return answer
    return None
