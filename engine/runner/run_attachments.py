"""Reads the files that a run is started with, before it is created."""

import os
from collections.abc import Sequence
from pathlib import Path

import msgspec

from flowdeck.engine.agents.attachments import attach_file
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.keys import Secrets
from flowdeck.engine.base.limits import MAX_ATTACHED_FILES, MAX_OUTPUT_BYTES
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.plan import walk
from flowdeck.engine.flow.steps import Step
from flowdeck.engine.journal.messages import AttachedFile
from flowdeck.engine.store.blobs import blob_digest


def read_attached(
    names: Sequence[str], flow: AgentFlow, folder: Path, keys: Secrets
) -> tuple[list[AttachedFile], list[bytes]]:
    """Gives the files, and the blobs to store with the run. Raises UsageError."""
    blobs: list[bytes] = []

    def keep(data: bytes) -> str:
        blobs.append(data)
        return blob_digest(data)

    if names and not any(isinstance(step, Step) and not step.executor and step.attach != [] for step, _ in walk(flow)):
        raise UsageError(f"The flow has no agent or team step to give {names[0]} to. Give its path as the input.")
    if len(names) > MAX_ATTACHED_FILES:
        raise UsageError(f"A run takes up to {MAX_ATTACHED_FILES} files. For more, write a loop with `from_glob`.")
    files = []
    for name in dict.fromkeys(names):
        file = attach_file(folder / os.path.expanduser(name), name, keep)  # noqa: PTH111 (Path's may raise)
        if len(file.text) > MAX_OUTPUT_BYTES:
            raise UsageError(f"{name} has too much text: the limit is {MAX_OUTPUT_BYTES >> 20} MB. Split it.")
        files.append(msgspec.structs.replace(file, text=keys.hide(file.text)))
    return files, blobs
