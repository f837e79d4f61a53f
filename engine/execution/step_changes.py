"""The diff of what the file tools changed within one step."""

from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.journal.events import FileWritten
from flowdeck.engine.journal.file_records import digest_of
from flowdeck.engine.store.file_versions import diff_between


def diff_of_step(frame: Frame, until: float) -> str:
    """Counts the writes that were recorded by then, so that a replay, which knows later ones, gives the same."""
    node = frame.node
    # Work that a review sent back is still on disk.
    step = node.parent if node.kind == "attempt" and node.parent else node
    # Each is a file's writes with no other change between them.
    stretches: list[list[FileWritten]] = []
    latest: dict[str, list[FileWritten]] = {}
    for write in frame.run.view.file_writes.values():
        if write.state == "dropped" or write.at > until or not write.address.startswith(f"{step.address}/"):
            continue
        if write.path not in latest or digest_of(latest[write.path][-1].after) != digest_of(write.before):
            latest[write.path] = []
            stretches.append(latest[write.path])
        latest[write.path].append(write)
    store = frame.run.journal.store
    stretches.sort(key=lambda writes: writes[0].path)
    return "".join(diff_between(store, writes[0].path, writes[0].before, writes[-1].after) for writes in stretches)
