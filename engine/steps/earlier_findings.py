"""For a rerun: a failed check that cannot be made again, as the files already hold the fix that it led to."""

from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.tool_names import BUILT_IN_NAMES
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.steps.checks import Finding, Work


def earlier_finding(check: Frame, work: Work) -> Finding | None:
    """Gives what this check found in the same answer before. Made now, it would judge a later answer's work."""
    if note := check.node.note(notes.FOUND_BEFORE):
        return Finding(note.values["summary"], note.values["text"])
    if check.node.attempts or check.run.script or not (step := _earlier_step(work.frame)):
        return None
    address = step.address + check.address.removeprefix(work.frame.address)
    before = next((node for node in step.walk() if node.address == address), None)
    if not (before and before.parent and before.failure and before.about == check.node.about):
        return None
    verdict = before.parent.note(notes.VERIFY)
    if verdict is None or not _is_fix_on_disk(work.frame, step, since=verdict.at):
        return None
    found = notes.Found(summary=verdict.text, text=before.failure.reason)
    check.record(notes.FOUND_BEFORE, found, "It failed in the earlier run, and the files already hold the fix.")
    return Finding(**found)


def _earlier_step(frame: Frame) -> Node | None:
    """Finds the step whose reply this one has just reused."""
    last = frame.node.attempts[-1].ended if frame.node.attempts else None
    if not (frame.run.earlier and last and last.reused_from):
        return None
    run_id, _, call = last.reused_from.partition(":")
    address = call.rpartition("/")[0]
    return next((view.nodes.get(address) for view in frame.run.earlier.views if view.id == run_id), None)


def _is_fix_on_disk(frame: Frame, step: Node, since: float) -> bool:
    files = frame.run.files
    for node in (node for node in step.walk() if node.kind != "check"):
        for ended in (tried.ended for tried in node.attempts if tried.ended and tried.ended.at > since):
            for name, change in ended.changes.items():
                now = files.on_disk(name)
                if now != change.before and files.led_to(name, change.after, now, change.at):
                    return True
            # A command may have changed any file unseen.
            if not ended.changes and node.tool_call and BUILT_IN_NAMES.get(node.tool_call["tool"]) == "run_command":
                return True
    return False
