"""What both stores do to a run of format 1. Its events keep their positions and their meaning."""

from collections.abc import Callable

import msgspec

from flowdeck.engine.journal.summary import encode_summary
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.packing import Packer, is_packed
from flowdeck.engine.store.reading import Follower
from flowdeck.engine.store.unpacking import UnreadableRunError


def repack(data: bytes, save_blobs: Callable[[Packer], object]) -> bytes:
    """Gives a row's new content, once its blobs are saved. A damaged row stays as it is."""
    if is_packed(data):
        return data
    packer = Packer()
    try:
        packed = packer.pack(data)
    except (msgspec.DecodeError, UnicodeDecodeError):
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
    return None if follower.view.has_work else encode_summary(follower.view)
