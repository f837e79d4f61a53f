"""`output_file`."""

import os
from collections import Counter
from pathlib import Path

from flowdeck.engine.base.atomic_files import write_atomically
from flowdeck.engine.base.data import Data, block_text, digest, shorten
from flowdeck.engine.base.file_states import FileUse
from flowdeck.engine.base.wording import count, reason_of
from flowdeck.engine.execution.effects import Effect, Outcome, perform
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scripted import Script
from flowdeck.engine.flow.steps import Loop
from flowdeck.engine.language.placeholders import Placeholder, parse_template
from flowdeck.engine.steps.common_keys import steps_in


def _escapes_folder(frame: Frame, written: str, name: Path) -> bool:
    """A value may be the whole path, and one that the run was started with may be its folder. No other picks one."""
    first, *rest = parse_template(written).parts
    chosen = Path(written)
    if isinstance(first, Placeholder):
        created, value = frame.run.view.created, frame.scope.get(first.text)
        if not rest:
            return False
        if isinstance(value, str) and value == (created.variables | {"input": created.input}).get(first.text):
            chosen = Path(value, written)
    return name.anchor != chosen.anchor or name.parts.count("..") > chosen.parts.count("..")


def _doubt_about(frame: Frame, written: str, output: Data) -> str | None:
    name = frame.fill(written)
    if output is None:
        return f"there is no output, so {name!r} gets `null`. Put `output_file` on a step that gives one"
    if name.endswith("/"):
        return f"`output_file` is {name!r}, a folder's name, and a file of that name is written. Add the file's name"
    if "\n" in name:
        return f"`output_file` is {shorten(name)!r}, with a line break in it. Take the name from an `output_json` field"
    if "{{" in written and Path(name).name == Path(written).suffix:
        return f"`output_file` is {name!r}, as the value for its name is empty. Add `| default('NAME', true)`"
    return None


async def write_output(frame: Frame, written: str, output: Data) -> None:
    name = Path(frame.fill(written))
    if _escapes_folder(frame, written, name):
        raise frame.fail(f"a value would lead output_file out of its folder: {name}")
    if doubt := _doubt_about(frame, written, output):
        frame.warn(doubt)
    text = output if isinstance(output, str) else block_text(output) + "\n"

    # A rehearsal writes into a folder of its own, whatever the path says.
    confined = Path(*(part for part in name.parts if part not in ("..", "~", name.anchor)))

    async def write() -> Outcome:
        return _write(frame.run.folder, name, text, expand=written.startswith("~"))

    async def rehearse(_: Script) -> Outcome:
        return _write(frame.run.output_folder, confined, text, expand=False)

    fingerprint = digest([str(confined if frame.run.script else name), text])
    target = frame.run.folder / (os.path.expanduser(name) if written.startswith("~") else name)  # noqa: PTH111
    files = FileUse(writes=target, content=text.encode(errors="replace"))
    effect = Effect("output_file", "write", fingerprint, rehearse, reusable=not frame.run.script, files=files)
    await perform(frame, effect, write)


def _write(folder: Path, name: Path, text: str, *, expand: bool) -> Outcome:
    try:
        path = folder / (name.expanduser() if expand else name)
        write_atomically(path, text.encode())
    except (OSError, ValueError, RuntimeError) as error:
        return Outcome(error=f"output_file {name} cannot be written: {reason_of(error)}")
    return Outcome(str(path))


def warn_of_shared_files(loop: Loop, frame: Frame) -> None:
    """Warns if the values of several items led to one file. The check has warned of a fixed name already."""
    if not any("{{" in step.output_file for step in steps_in(loop) if step is not loop):
        return
    writers: Counter[str] = Counter()
    for item in frame.node.children:
        effects = (tried.ended for node in item.walk() for tried in node.attempts if tried.name == "output_file")
        writers.update(dict.fromkeys((ended.result for ended in effects if ended and ended.result), 1))
    if shared := [path for path, items in writers.items() if items > 1]:
        others = f" and {count(len(shared) - 1, 'other file')}" if len(shared) > 1 else ""
        remedy = "Put {{loop_index}} in the `output_file`."
        frame.warn(f"several items wrote {shared[0]}{others}, so only the last one's output is there. {remedy}")
