"""Reuses a result of the first release, which did not record what its effects depend on."""

from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.journal.events import EffectEnded

if TYPE_CHECKING:
    from flowdeck.engine.execution.effects import Effect


def with_dependencies(frame: Frame, effect: "Effect", earlier: EffectEnded, copy: EffectEnded) -> EffectEnded:
    """Gives the copy its dependencies as they are now, and warns of a file that is newer than the earlier run."""
    assert frame.run.earlier
    files = frame.run.files
    named = [files.name_of(path) for path in (effect.files.names if effect.files else ())]
    states = {name: state for name in named if (state := files.on_disk(name))}
    modules = [frame.flow_folder / key.removeprefix("code:") for key in effect.depends if key.startswith("code:")]
    ended_at = frame.run.earlier.run_of(earlier).last_event_at
    for path in (*(files.folder / name for name in states if name not in files.latest), *modules):
        with suppress(OSError):
            if path.stat().st_mtime > ended_at and not frame.run.script:
                frame.warn(
                    f"its earlier result is reused, but '{files.name_of(path)}' was saved after that run, which did "
                    "not record what the file held. To run it again, rerun with `--from` this step"
                )
    depends = {**effect.depends, **{f"file:{name}": state for name, state in states.items()}}
    return msgspec.structs.replace(copy, depends=depends, changes=files.changes_of(earlier))
