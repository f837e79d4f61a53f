"""`output_file`."""

from pathlib import Path

from flowdeck.engine.base.data import Data, block_text, digest
from flowdeck.engine.base.wording import reason_of
from flowdeck.engine.execution.effects import Effect, Outcome, perform
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scripted import Script
from flowdeck.engine.language.placeholders import Placeholder, parse_template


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


async def write_output(frame: Frame, written: str, output: Data) -> None:
    name = Path(frame.fill(written))
    if _escapes_folder(frame, written, name):
        raise frame.fail(f"a value would lead output_file out of its folder: {name}")
    text = output if isinstance(output, str) else block_text(output) + "\n"

    # A rehearsal writes into a folder of its own, whatever the path says.
    confined = Path(*(part for part in name.parts if part not in ("..", "~", name.anchor)))

    async def write() -> Outcome:
        return _write(frame.run.folder, name, text, expand=written.startswith("~"))

    async def rehearse(_: Script) -> Outcome:
        return _write(frame.run.output_folder, confined, text, expand=False)

    fingerprint = digest([str(confined if frame.run.script else name), text])
    await perform(frame, Effect("output_file", "write", fingerprint, rehearse, reusable=False), write)


def _write(folder: Path, name: Path, text: str, *, expand: bool) -> Outcome:
    try:
        path = folder / (name.expanduser() if expand else name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")
    except (OSError, ValueError, RuntimeError) as error:
        return Outcome(error=f"output_file {name} cannot be written: {reason_of(error)}")
    return Outcome(str(path))
