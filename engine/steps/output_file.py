"""`output_file`."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from flowdeck.engine.base.atomic_files import write_atomically
from flowdeck.engine.base.data import Data, as_text, digest, shorten
from flowdeck.engine.base.errors import UsageError
from flowdeck.engine.base.file_states import FileUse
from flowdeck.engine.base.wording import count, reason_of
from flowdeck.engine.execution.effects import Effect, Outcome, perform
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scripted import Script
from flowdeck.engine.flow.steps import BaseStep, Loop, Parallel
from flowdeck.engine.journal.nodes import Node
from flowdeck.engine.language.placeholders import Placeholder, parse_template
from flowdeck.engine.steps.common_keys import steps_in
from flowdeck.engine.steps.output_formats import FORMATS, TABLES, Content, content_of, content_of_loop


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


def _joined(outputs: list[Data]) -> str:
    return "\n".join(as_text(output) for output in outputs if output is not None)


def _content(
    frame: Frame, step: BaseStep, node: Node, suffix: str, output: Data, variables: Mapping[str, Data]
) -> Content:
    outputs = variables.get("loop_outputs")
    # An edit at the loop's own review takes the place of its list.
    if isinstance(step, Loop) and isinstance(outputs, list) and output == _joined(outputs):
        return content_of_loop(suffix, output, outputs, node)
    if isinstance(step, Parallel) and suffix in FORMATS and "\n---\n" in as_text(output):
        remedy = 'Put `output_file` on a next step, `set: {previous_output: "{{parallel_outputs}}"}`'
        doubt = f"the {suffix} file gets the branches' outputs as one text, with `---` between them. {remedy}"
        return content_of(suffix, output)._replace(warning=doubt)
    # A later step may write a loop's list, in which a null must not become an empty row.
    if suffix in TABLES and isinstance(output, list) and None in output:
        for above in frame.node.lineage():
            for loop in reversed([node for node in above.walk() if node.kind == "loop"]):
                if loop.ended and loop.ended.variables.get("loop_outputs") == output:
                    return content_of_loop(suffix, "", output, loop)
    return content_of(suffix, output)


async def write_output(frame: Frame, step: BaseStep, node: Node, output: Data, variables: Mapping[str, Data]) -> None:
    """Writes the `output_file` of the step that ran at `node`, and that left this output and these variables."""
    if frame.run.trial and not frame.run.trial.writes_files:
        return
    written = step.output_file
    name = Path(frame.fill(written))
    if _escapes_folder(frame, written, name):
        raise frame.fail(f"a value would lead output_file out of its folder: {name}")
    if doubt := _doubt_about(frame, written, output):
        frame.warn(doubt)
    try:
        content = _content(frame, step, node, name.suffix.lower(), output, variables)
    except UsageError as error:
        raise frame.fail(f"output_file {name} cannot be written: {error}") from None
    if content.warning:
        frame.warn(content.warning)

    # A rehearsal writes into a folder of its own, whatever the path says.
    confined = Path(*(part for part in name.parts if part not in ("..", "~", name.anchor)))

    async def write() -> Outcome:
        return _write(frame.run.folder, name, content.data, expand=written.startswith("~"))

    async def rehearse(_: Script) -> Outcome:
        return _write(frame.run.output_folder, confined, content.data, expand=False)

    fingerprint = digest([str(confined if frame.run.script else name), content.text])
    target = frame.run.folder / (os.path.expanduser(name) if written.startswith("~") else name)  # noqa: PTH111
    files = FileUse(writes=target, content=content.data)
    effect = Effect("output_file", "write", fingerprint, rehearse, reusable=not frame.run.script, files=files)
    await perform(frame, effect, write)


def _write(folder: Path, name: Path, data: bytes, *, expand: bool) -> Outcome:
    try:
        path = folder / (name.expanduser() if expand else name)
        write_atomically(path, data)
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
