"""`output_file`."""

from pathlib import Path

from flowdeck.engine.base.data import Data, block_text, digest
from flowdeck.engine.base.wording import reason_of
from flowdeck.engine.execution.effects import Effect, Outcome, perform
from flowdeck.engine.execution.frame import Frame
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
    if frame.run.script:
        name = Path(*(part for part in name.parts if part not in ("..", "~", name.anchor)))
    text = output if isinstance(output, str) else block_text(output) + "\n"

    async def action() -> Outcome:
        try:
            path = frame.run.output_folder / (name.expanduser() if written.startswith("~") else name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", newline="")
        except (OSError, ValueError, RuntimeError) as error:
            return Outcome(error=f"output_file {name} cannot be written: {reason_of(error)}")
        return Outcome(str(path))

    await perform(frame, Effect("output_file", "write", digest([str(name), text]), reusable=False), action)
