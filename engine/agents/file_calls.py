"""Carries out a call that changes a file. It never writes over a change made since the read or the diff."""

from collections.abc import Iterator
from pathlib import Path

from flowdeck.engine.agents.calls import Approval, Call, effect_of
from flowdeck.engine.base.data import as_text
from flowdeck.engine.base.file_contents import content_of, require_writable
from flowdeck.engine.base.file_states import FileUse
from flowdeck.engine.base.key_references import KeyReferences
from flowdeck.engine.base.keys import KEY_MASK
from flowdeck.engine.base.line_ends import plain, saved_like
from flowdeck.engine.execution import file_writes
from flowdeck.engine.execution.file_watch import ready_files
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import FileWritten
from flowdeck.engine.journal.file_records import ProposedChange, digest_of
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.file_versions import content_digest, diff_between
from flowdeck.engine.tools.editing import Rewrite
from flowdeck.engine.tools.paths import reporting

_RESULT_EDITED = " A person edited the result first. This is how it differs from yours:\n{diff}"
_READ_AGAIN = "so nothing was written. Read it again, and redo your change"
_CHANGED_SINCE_READ = f"it has changed since you read it, {_READ_AGAIN}"
_CHANGED_SINCE_DIFF = f"it has changed since the diff was shown for approval, {_READ_AGAIN}"
_WRITE_CUT_OFF = "this write was cut off, and the file has changed since. Read it to see whether your change is there"
_MASK_NOT_WRITTEN = (
    f"it was not run: {KEY_MASK} stands for a key that you were not shown, and would be written in its place. "
    "Leave that part as it is"
)


def depends_on_earlier_call(call: Call) -> bool:
    """Says whether a call before it in its turn writes the same file, or acts and names it."""
    folder = call.frame.run.folder
    target = _files_of(call, folder)[0]
    for earlier in call.earlier:
        if target in _files_of(earlier, folder):
            return True
        is_opaque = not (earlier.tool.read_only or earlier.tool.rewrites_file)
        if is_opaque and target.name in as_text(earlier.arguments):
            return True
    return False


def propose(call: Call, rewrite: Rewrite) -> ProposedChange:
    """Works out the change for a person to see. Raises ToolError if it could not be made."""
    with reporting(call.arguments["path"]):
        before = _present_content(call, rewrite)
        return file_writes.propose(call.frame, rewrite.target, before, _changed(call, rewrite, before))


def carry_out(call: Call, approval: Approval, rewrite: Rewrite) -> str:
    """Writes the file, unless it was written just before a kill. Gives what the model is told, or raises ToolError."""
    frame, fingerprint = call.frame, effect_of(call, approval).fingerprint
    with reporting(approval.arguments["path"]):
        file_writes.settle_writes(frame, rewrite.target)
        write = write_at(frame.run.view, frame.address, fingerprint)
        if write is None:
            before = _present_content(call, rewrite, approval.shown)
            after = _as_edited(frame, approval, _changed(call, rewrite, before))
            write = file_writes.write_file(frame, rewrite.target, before, after, by=call.by, fingerprint=fingerprint)
        elif write.state == "unknown":
            raise ValueError(_WRITE_CUT_OFF)
    if call.can_read and (rewrite.is_whole or _last_seen(call, write.path) is not None):
        frame.record(notes.SEEN, notes.Seen(path=write.path, digest=digest_of(write.after)))
    if approval.edit is None or approval.shown is None:
        return rewrite.done
    difference = diff_between(frame.run.journal.store, write.path, approval.shown.after, write.after)
    return rewrite.done + (_RESULT_EDITED.format(diff=difference) if difference else "")


def note_read(frame: Frame, path: Path, content: bytes | None) -> None:
    frame.record(notes.SEEN, notes.Seen(path=file_writes.name_of(frame, path), digest=content_digest(content)))


def take_over_reused(frame: Frame) -> None:
    """Where a rerun has reused this call, counts its write among the rerun's own."""
    tried = frame.node.latest_attempt("call")
    if not (frame.run.earlier and tried and tried.ended and tried.ended.reused_from):
        return
    run_id, _, place = tried.ended.reused_from.partition(":")
    address = place.removesuffix("/call")
    for view in frame.run.earlier.views:
        if view.id == run_id and (write := write_at(view, address, tried.ended.fingerprint)):
            file_writes.take_over(frame, write)
            if seen := view.nodes[address].note(notes.SEEN):
                frame.record(notes.SEEN, seen.values)


def write_at(view: RunView, address: str, fingerprint: str) -> FileWritten | None:
    writes = (write for write in reversed(view.file_writes.values()) if write.address == address)
    return next((write for write in writes if write.fingerprint == fingerprint and write.state != "dropped"), None)


def _files_of(call: Call, folder: Path) -> list[Path]:
    use = call.tool.files(call.arguments, folder) if call.tool.files else FileUse()
    return [_resolved(path) for path in (use.writes, *use.names, *use.appends) if path]


def _resolved(path: Path) -> Path:
    try:
        return path.resolve()
    except (OSError, ValueError, RuntimeError):  # The call itself will say what is wrong with the path.
        return path


def _present_content(call: Call, rewrite: Rewrite, shown: ProposedChange | None = None) -> bytes | None:
    """Reads the file. Raises ValueError if it is not as the person was shown it, or as the agent last read it."""
    frame = call.frame
    if frame.run.earlier:
        ready_files(frame, FileUse(writes=rewrite.target))
    content = content_of(rewrite.target)
    require_writable(rewrite.target)
    name, now = file_writes.name_of(frame, rewrite.target), content_digest(content)
    # A person who changed the path was shown no diff of that file, and chose it all the same.
    is_shown_file = shown is not None and (shown.path == name or _files_of(call, frame.run.folder)[0] == rewrite.target)
    if shown and is_shown_file and (shown.path, digest_of(shown.before)) != (name, now):
        raise ValueError(_CHANGED_SINCE_DIFF)
    if _last_seen(call, name) not in (None, now):
        raise ValueError(_CHANGED_SINCE_READ)
    return content


def _changed(call: Call, rewrite: Rewrite, before: bytes | None) -> bytes:
    after, mask = rewrite.change(before), KEY_MASK.encode()
    adds_a_mask = after.count(mask) > (before or b"").count(mask)
    if adds_a_mask and before and call.frame.run.journal.secrets.found_in(before.decode(errors="replace")):
        raise ValueError(_MASK_NOT_WRITTEN)
    return after


def _as_edited(frame: Frame, approval: Approval, proposed: bytes) -> bytes:
    if approval.edit is None or approval.shown is None:
        return proposed
    versions = filter(None, (approval.shown.before, approval.shown.after))
    hidden = {label: check for version in versions for label, check in version.keys.items()}
    references = KeyReferences.recover(hidden, frame.run.journal.secrets)
    if references.texts.keys() != hidden.keys():
        raise ValueError("a key in it has been rotated since its diff was shown, so nothing was written")
    text = references.reveal(approval.edit)
    # An edit that brings its own line ends keeps them.
    return (text if "\r" in text else saved_like(proposed.decode(), plain(text))).encode()


def _last_seen(call: Call, name: str) -> str | None:
    """Gives the digest of the file as this conversation last had it. A read in the same turn is not yet seen."""
    unseen = {earlier.frame.node for earlier in call.earlier if earlier.tool.read_only}
    for conversation in _conversations(call.frame):
        for node in reversed(conversation.children):
            seen = node.note(notes.SEEN)
            if seen and seen.values["path"] == name and node not in unseen:
                return seen.values["digest"]
    return None


def _conversations(frame: Frame) -> Iterator[Node]:
    """Yields the node of the call's conversation, and then those that a follow-up goes on from."""
    view, node = frame.run.view, frame.node.parent
    while node:
        yield node
        talk, journal = view.created.options.talk, frame.run.journal
        if not (talk and talk.run and node.parent is view.root and journal.store.runs(talk.run, limit=1)):
            return
        view = journal.load_view(talk.run)
        node = view.nodes.get(talk.address)
