"""Reads the files that a step attaches, each as an effect, so that a resume sends what was sent before."""

import os
from functools import partial
from pathlib import Path

import msgspec

from flowdeck.engine.agents.attachments import attach_file
from flowdeck.engine.base.data import Data, as_text, digest, shorten
from flowdeck.engine.base.limits import MAX_ATTACHED_FILES
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.documents.files import DocumentError
from flowdeck.engine.execution.effects import Effect, Outcome, also_in_rehearsal, perform
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.steps import Step
from flowdeck.engine.journal.messages import AttachedFile
from flowdeck.engine.steps.named_paths import locate

_STAND_IN = "[rehearsal "


async def files_for(step: Step, frame: Frame) -> tuple[AttachedFile, ...]:
    """Gives the files that the run was started with and then the step's own, or none for `attach: []`."""
    if step.attach == []:
        return ()
    named = dict.fromkeys((written, name) for written in step.attach or () for name in _names(frame, written))
    if len(named) > MAX_ATTACHED_FILES:
        raise frame.fail(f"it attaches {len(named):,} files, and the limit is {MAX_ATTACHED_FILES}. Loop over them")
    own = [await _read(frame, number, written, name) for number, (written, name) in enumerate(named, 1)]
    return tuple(dict.fromkeys((*frame.run.view.created.attached, *own)))


def _names(frame: Frame, written: str) -> list[str]:
    """A placeholder may give a list of paths, or nothing, as for a row that has no file."""
    value = frame.value(written)
    names: list[Data] = value if isinstance(value, list) else [value]
    if odd := [name for name in names if not isinstance(name, str | None)]:
        raise frame.fail(f"`attach` takes paths, and {written} gives {shorten(as_text(odd[0]), 60)}")
    return [name.strip() for name in names if name and name.strip()]


async def _read(frame: Frame, number: int, written: str, name: str) -> AttachedFile:
    run = frame.run
    path, other = locate(frame, written, name)

    def read() -> AttachedFile:
        keep = partial(run.journal.store.put_blob, run.view.id)
        # A rehearsal writes its `output_file`s to a folder of its own.
        if run.script and _is_there(rehearsed := run.output_folder / name):
            return attach_file(rehearsed, name, keep)
        if not _is_there(path) and run.rehearsing and _STAND_IN in name:
            return AttachedFile(name, name, warnings=(f"{written} names no file in a rehearsal. Script its value.",))
        if not _is_there(path):
            remedy = f"To attach {other}, give its whole path." if _is_there(other) else "Mend the path."
            raise DocumentError(
                f"{shorten(name, 200)} cannot be attached: there is no {shorten(str(path), 300)}. {remedy}"
            )
        return attach_file(path, name, keep)

    async def action() -> Outcome:
        try:
            return Outcome(msgspec.to_builtins(await in_thread(read)))
        except DocumentError as error:
            return Outcome(error=str(error))

    stub = also_in_rehearsal(action)
    effect = Effect(f"attach-{number}", "read", digest(["attach", name]), stub, str(path), reusable=False)
    file = msgspec.convert(await perform(frame, effect, action), AttachedFile)
    for warning in file.warnings:
        frame.warn(warning)
    return file


def _is_there(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (this never raises)
