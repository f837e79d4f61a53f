"""What both stores do to a run of format 1. Its events keep their positions and their meaning."""

import time
from collections.abc import Callable, Iterator

import msgspec

from flowdeck.engine.journal.summary import encode_summary
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.packing import Packer, is_packed
from flowdeck.engine.store.reading import Follower
from flowdeck.engine.store.unpacking import UnreadableRunError

# Well within the time that a runner waits for the store before it gives up.
_RUNNERS_WAIT_SECONDS = 5


def runs_to_migrate(store: Store, runs: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Picks those of these numbers and ids to migrate now. The rest can be read as they are, until the next opening.

    A run that is held stays, as its runner may know only format 1. And no runner is kept waiting for long.
    """
    held = {run_id for run_id, summary in store.runs() if not summary and store.is_leased(run_id)}
    give_up = time.monotonic() + _RUNNERS_WAIT_SECONDS
    for number, run_id in runs:
        if held and time.monotonic() > give_up:
            return
        if run_id not in held:
            yield number, run_id


def repack(data: bytes, save_blobs: Callable[[Packer], object]) -> bytes:
    """Gives a row's new content, once its blobs are saved. A damaged row stays as it is."""
    if is_packed(data):
        return data
    packer = Packer()
    try:
        packed = packer.pack(data)
    except (msgspec.DecodeError, UnicodeDecodeError, KeyError, TypeError):
        return data
    save_blobs(packer)
    return packed


def summarize(store: Store, run_id: str) -> bytes | None:
    """Makes a stopped run's summary anew, since format 1's held its outputs."""
    try:
        follower = Follower(store, run_id, brief=True)
        follower.poll()
    except UnreadableRunError:
        return None
    return None if follower.view.has_work else encode_summary(follower.view, is_brief=True)
