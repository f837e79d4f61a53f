"""Child processes, each in a group of its own so that all it starts can be ended with it."""

import asyncio
import codecs
import os
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from flowdeck.engine.base.ambient import current_owner
from flowdeck.engine.base.children import Owner, end_marked
from flowdeck.engine.base.command_result import CommandResult
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.base.wording import reason_of
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.journal.events import ProcessStarted
from flowdeck.engine.journal.view import RunView

_GRACE_SECONDS = 0.3
_LAST_LOOK_SECONDS = 0.05


class CommandError(Exception):
    """The command could not be run, or wrote too much."""


async def run_command(frame: Frame, argv: list[str], stdin: str | None = None) -> CommandResult:
    # Imported before the command starts: a kill between its start and its record would leave it unknown.
    import psutil  # noqa: F401

    journal = frame.run.journal
    # A tool may run several commands, so one of them does not stand for the whole effect.
    owner = None if frame.node.kind == "tool" else current_owner.get()
    if owner and owner.late_result:
        finished: CommandResult = owner.late_result[0]
        return finished
    try:
        process = await asyncio.create_subprocess_exec(
            *argv,
            cwd=frame.run.folder,
            env=frame.run.environment,
            stdin=asyncio.subprocess.DEVNULL if stdin is None else asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise CommandError(f"cannot run {argv[0]}: {reason_of(error)}") from error
    assert process.stdout and process.stderr
    on_text = partial(journal.stream, frame.address)
    readers = asyncio.gather(_read(process.stdout, on_text), _read(process.stderr, lambda _: None))
    try:
        journal.emit(_describe(frame.address, process.pid))
        journal.commit()
        if process.stdin and stdin is not None:
            process.stdin.write(stdin.encode())
            process.stdin.close()
        stdout, stderr = await asyncio.shield(readers)
        return CommandResult(await process.wait(), stdout, stderr)
    except BaseException as ending:
        try:
            if owner and isinstance(ending, asyncio.CancelledError):
                owner.late_result = await _result_if_finished(process, readers)
        finally:
            readers.cancel()
            readers.add_done_callback(lambda done: done.cancelled() or done.exception())
            await _end_group(process.pid, lambda: process.returncode is not None)
        raise


async def _result_if_finished(
    process: asyncio.subprocess.Process, readers: "asyncio.Future[tuple[str, str]]"
) -> tuple[CommandResult] | None:
    """A command may have ended before its timeout while the runner was not looking."""
    with suppress(TimeoutError, CommandError):
        async with asyncio.timeout(_LAST_LOOK_SECONDS):
            stdout, stderr = await asyncio.shield(readers)
            if await process.wait() == 0:
                return (CommandResult(0, stdout, stderr),)
    return None


def _describe(address: str, pid: int) -> ProcessStarted:
    import psutil

    try:
        born = psutil.Process(pid).create_time()
    except psutil.Error:
        born = 0.0
    return ProcessStarted(address=address, pid=pid, host=socket.gethostname(), born=born)


async def end_orphan(started: ProcessStarted) -> None:
    """Ends what is left of a command whose runner died, unless its number now belongs to another process."""
    import psutil

    if started.host != socket.gethostname() or started.at < psutil.boot_time():
        return
    with suppress(psutil.NoSuchProcess):
        if abs(psutil.Process(started.pid).create_time() - started.born) > 2:
            return
    await _end_group(started.pid, lambda: False)


async def end_programs_of(owner: Owner) -> None:
    """Ends what an effect that was cut off has started, and lets it start no more."""
    owner.is_cut_off = True
    if owner.has_started_any:
        await in_thread(partial(end_marked, owner.run_id, owner.address.__eq__))


async def end_leftovers(view: RunView) -> None:
    """Ends the programs of every effect that a dead runner left unfinished. A finished one's are left alone."""

    def is_unfinished(address: str) -> bool:
        node = view.nodes.get(address)
        if node is None or node.state == "pending":
            return True
        return not node.attempts[-1].ended if node.attempts else not node.ended

    await in_thread(partial(end_marked, view.id, is_unfinished))
    await asyncio.gather(*(end_orphan(node.process) for node in view.nodes.values() if node.process))


async def _end_group(group: int, has_ended: Callable[[], bool]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGTERM)
        try:
            for _ in range(30):
                if has_ended():
                    break
                await asyncio.sleep(_GRACE_SECONDS / 30)
        finally:
            os.killpg(group, signal.SIGKILL)


async def _read(stream: asyncio.StreamReader, on_text: Callable[[str], None]) -> str:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    pieces, size = [], 0
    while chunk := await stream.read(65536):
        if (size := size + len(chunk)) > MAX_OUTPUT_BYTES:
            raise CommandError(f"the command wrote more than {MAX_OUTPUT_BYTES >> 20} MB, the limit for one output")
        pieces.append(decoder.decode(chunk))
        on_text(pieces[-1])
    return "".join(pieces) + decoder.decode(b"", final=True)
