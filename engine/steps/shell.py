"""`shell` steps."""

from flowdeck.engine.base.command_result import CommandResult
from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.execution.effects import Effect, Outcome, from_script, perform
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.processes import CommandError, run_command
from flowdeck.engine.execution.reuse_decision import dotenv_digest
from flowdeck.engine.flow.steps import Shell
from flowdeck.engine.language.commands import Command, build_command
from flowdeck.engine.language.named_files import files_named_by
from flowdeck.engine.language.placeholders import PlaceholderError
from flowdeck.engine.steps.handlers import handles
from flowdeck.engine.steps.worker_steps import stub_for, typed_output

_ERROR_TAIL = 2_000
_MOST_STDERR_KEPT = 64_000


def command_of(step: Shell, frame: Frame) -> Command:
    try:
        return build_command(step.command, frame.fill)
    except PlaceholderError as error:
        raise frame.fail(str(error), "command") from error


@handles(Shell)
async def run_shell(step: Shell, frame: Frame) -> StepResult:
    command = command_of(step, frame)
    stdin = None if step.stdin is None else frame.fill(step.stdin)

    async def action() -> Outcome:
        try:
            finished = await run_command(frame, command.argv, stdin)
        except CommandError as error:
            return Outcome(error=str(error))
        if "\ufffd" in finished.stdout:
            frame.warn(
                "its output is not all UTF-8 text, and later steps get \ufffd for the rest. "
                "Pipe it through `iconv -f ENCODING` or `base64`, or send it to a file"
            )
        stderr = _kept(frame.run.hide(finished.stderr.rstrip()))
        # A command that a signal ended did not get to say how it did.
        if step.capture and finished.code >= 0:
            return Outcome(_captured(finished), stderr=stderr)
        if finished.failure:
            # Hidden first, since the cut could fall inside a key.
            said = frame.run.hide(finished.stderr.strip() or finished.stdout.strip())[-_ERROR_TAIL:]
            return Outcome(finished.stdout, stderr=stderr, error=finished.failure + (f": {said}" if said else ""))
        return Outcome(finished.stdout.rstrip("\r\n"), stderr=stderr)

    sample = stub_for(step, frame) if frame.run.script else None
    if step.capture:
        sample = _captured(CommandResult(0, sample or "", ""))
    stub = from_script((frame.address, frame.plan.name), sample)
    fingerprint = digest([command.argv, stdin, "capture"] if step.capture else [command.argv, stdin])
    effect = Effect("command", "shell", fingerprint, stub, command.shown, repeatable=step.idempotent)
    effect.depends, effect.files = {"env": dotenv_digest(frame)}, files_named_by(command.shown, frame.run.folder)
    return StepResult(typed_output(step, frame, await perform(frame, effect, action)))


def _captured(finished: CommandResult) -> dict[str, Data]:
    stdout, stderr = (text.rstrip("\r\n") for text in (finished.stdout, finished.stderr))
    return {"exit_code": finished.code, "stdout": stdout, "stderr": stderr}


def _kept(stderr: str) -> str:
    if (extra := len(stderr) - _MOST_STDERR_KEPT) <= 0:
        return stderr
    return f"[The first {extra:,} characters are not kept. `capture: true` keeps them all.]\n{stderr[extra:]}"
