"""Sums a run's writes up, file by file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from flowdeck.engine.base.diffs import count_lines
from flowdeck.engine.journal.events import FileWritten
from flowdeck.engine.journal.file_records import FileVersion, digest_of
from flowdeck.engine.journal.result import Readable
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.file_versions import diff_between
from flowdeck.engine.store.written_files import digest_on_disk, settled_state

FileState = Literal["applied", "undone", "changed"]
# Writes to one file with nothing else between them.
Stretch = list[FileWritten]


class ChangedFile(Readable, kw_only=True):
    path: str
    status: Literal["added", "modified", "deleted"]
    # The file now holds what the run left, what it held before the run, or something else.
    state: FileState
    # The ids of the agents that changed it, and the addresses of their calls.
    by: list[str]
    addresses: list[str]
    added: int
    removed: int
    diff: str
    before: FileVersion | None
    after: FileVersion | None


class RunChanges(Readable, kw_only=True):
    run: str
    # A path stands here again wherever something else changed the file between two of the run's writes.
    files: list[ChangedFile]
    diff: str
    # Files that release 0.1 wrote. It did not keep what they held before.
    unrecorded: list[str]


def changes_of(store: Store, views: Sequence[RunView]) -> RunChanges:
    """`views` is one run, or a chain of follow-ups from its first run on."""
    files = []
    for path, stretches in stretches_by_file(views).items():
        state = state_of(path, stretches)
        files += [_describe(store, stretch, state) for stretch in stretches]
    unrecorded = sorted({path for view in views for path in _unrecorded_writes(view)})
    return RunChanges(run=views[-1].id, files=files, diff="".join(file.diff for file in files), unrecorded=unrecorded)


def folder_of(view: RunView) -> Path:
    return Path(view.created.folder).resolve()


def stretches_by_file(views: Sequence[RunView]) -> dict[Path, list[Stretch]]:
    """Leaves out the writes that were taken back, and the files that came out as they were."""
    chains: dict[Path, list[FileWritten]] = defaultdict(list)
    # Only the latest run of a chain is told of a move.
    folder = folder_of(views[-1])
    for view in views:
        for write in sorted(view.file_writes.values(), key=lambda write: write.written_at):
            if settled_state(write, folder) != "dropped":
                _extend(chains[folder / write.path], write)
    found = {path: list(_stretches(chain)) for path, chain in sorted(chains.items())}
    return {path: stretches for path, stretches in found.items() if stretches}


def state_of(path: Path, stretches: list[Stretch]) -> FileState:
    now = digest_on_disk(path)
    if now == digest_of(stretches[0][0].before):
        return "undone"
    return "applied" if now == digest_of(stretches[-1][-1].after) else "changed"


def _extend(chain: list[FileWritten], write: FileWritten) -> None:
    start = digest_of(write.before)
    if chain and digest_of(chain[-1].after) != start:
        # The file may have been put back to an earlier state, as by `undo`.
        taken_back = [index for index, each in enumerate(chain) if digest_of(each.before) == start]
        del chain[min(taken_back, default=len(chain)) :]
    chain.append(write)


def _stretches(chain: list[FileWritten]) -> Iterator[Stretch]:
    stretches: list[Stretch] = []
    for write in chain:
        if stretches and digest_of(stretches[-1][-1].after) == digest_of(write.before):
            stretches[-1].append(write)
        else:
            stretches.append([write])
    return (stretch for stretch in stretches if digest_of(stretch[0].before) != digest_of(stretch[-1].after))


def _describe(store: Store, stretch: Stretch, state: FileState) -> ChangedFile:
    path, before, after = stretch[0].path, stretch[0].before, stretch[-1].after
    diff = diff_between(store, path, before, after)
    added, removed = count_lines(diff)
    status: Literal["added", "modified", "deleted"] = "modified"
    if before is None or after is None:
        status = "added" if before is None else "deleted"
    return ChangedFile(
        path=path,
        status=status,
        state=state,
        by=list(dict.fromkeys(write.by for write in stretch)),
        addresses=list(dict.fromkeys(write.address for write in stretch)),
        added=added,
        removed=removed,
        diff=diff,
        before=before,
        after=after,
    )


def _unrecorded_writes(view: RunView) -> Iterator[str]:
    recorded = {write.address for write in view.file_writes.values()}
    for node in [] if view.rehearsal else view.nodes.values():
        last = node.attempts[-1] if node.kind == "tool" and node.attempts and node.address not in recorded else None
        if last and last.started and last.ended and not last.ended.source:
            match last.started.request:
                case {"arguments": {"path": str(path), "content": str(content)}}:
                    if last.ended.result == f"Wrote {len(content):,} characters to {path}.":
                        yield path
