"""An outside agent's process, as the transport of the protocol's connection."""

import asyncio
import json
import os
import re
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Self

from flowdeck.engine.agents.outside.program import AgentError, Program
from flowdeck.engine.base.children import MARK, Owner, end_marked
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.base.wording import reason_of
from flowdeck.engine.tools.launch_settings import kept

# Agents save their conversation as they exit.
_EXIT_SECONDS = 2.0
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
_STDERR_BYTES_KEPT = 32_000
_STDERR_LINES_SHOWN = 8
_STDERR_CHARS_SHOWN = 1_500


class AgentProcess:
    def __init__(self, process: asyncio.subprocess.Process, owner: Owner) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process, self._owner, self._stdin, self._stdout = process, owner, process.stdin, process.stdout
        self._stderr = b""
        self._stderr_reader = asyncio.create_task(self._read_stderr(process.stderr))
        # Called with each line that is no message, and with None for each that is.
        self.on_line: Callable[[str | None], None] = lambda _: None
        self.overflowed = False

    @classmethod
    async def start(cls, program: Program, owner: Owner) -> Self:
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                *kept(program.argv),
                cwd=program.folder,
                env=program.env | {MARK: owner.mark},
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                limit=MAX_OUTPUT_BYTES,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise AgentError(f"cannot be started: {reason_of(error)}") from error
        return cls(process, owner)

    async def send(self, message: dict[str, Any]) -> None:
        # Not drained, so that an agent that reads nothing counts as silent and blocks nobody.
        if not self._stdin.is_closing():
            self._stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        while line := await self._read_line():
            with suppress(ValueError, RecursionError):
                message = json.loads(line)
                if _is_message(message):
                    self.on_line(None)
                    return dict(message)
            if line.strip():
                self.on_line(line.decode(errors="replace").strip())
        return None

    async def close(self) -> None:
        self._stdin.close()

    async def end(self, *, gently: bool) -> None:
        """Ends the agent and all that it has started."""
        self._stdin.close()
        try:
            if gently:
                await asyncio.wait([self._stderr_reader], timeout=_EXIT_SECONDS)
        finally:
            try:
                await end_agents_of(self._owner)
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
        with suppress(TimeoutError):
            async with asyncio.timeout(_EXIT_SECONDS):
                while await self._stdout.read(65536):
                    pass
                await self._process.wait()
        self._stderr_reader.cancel()

    async def read_last_words(self) -> None:
        """Waits a moment for what an agent that has gone wrote last."""
        await asyncio.wait([self._stderr_reader], timeout=1)

    def stderr_tail(self, hide: Callable[[str], str]) -> str:
        text = hide(_COLOURS.sub("", self._stderr.decode(errors="replace")))
        lines = [line for line in text.splitlines() if line.strip()]
        return "\n".join(lines[-_STDERR_LINES_SHOWN:])[-_STDERR_CHARS_SHOWN:]

    async def _read_line(self) -> bytes:
        try:
            return await self._stdout.readline()
        except ValueError:
            self.overflowed = True
            return b""

    async def _read_stderr(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(65536):
            self._stderr = (self._stderr + chunk)[-_STDERR_BYTES_KEPT:]


async def end_agents_of(owner: Owner) -> None:
    await in_thread(partial(end_marked, owner.run_id, owner.address.__eq__))


def _is_message(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    if "method" in value:
        return isinstance(value["method"], str)
    return "id" in value and ("result" in value or isinstance(value.get("error"), dict))
