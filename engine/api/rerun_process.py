"""Plans or creates a rerun in a process of its own, for a caller that must not import the flow's Python files."""

import asyncio
import os
import sys
from contextlib import suppress

import msgspec

from flowdeck.engine.api.client import Client
from flowdeck.engine.base.errors import FlowdeckError, UsageError
from flowdeck.engine.base.home import home
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.journal.rerun_plan import RerunPlan


class RerunRequest(msgspec.Struct, frozen=True):
    run_id: str
    from_step: str = ""
    models: dict[str, str] = {}


class _Answer(msgspec.Struct):
    plan: RerunPlan | None = None
    new_id: str = ""
    error: str = ""


async def plan_apart(request: RerunRequest) -> RerunPlan:
    """Raises UsageError if there can be no such rerun. Cancelling it ends the process."""
    plan = (await _ask("plan", request)).plan
    assert plan
    return plan


async def rerun_apart(client: Client, request: RerunRequest) -> str:
    """Does what `client.runs.rerun` does, and gives the new run's id."""
    created = await in_thread(lambda: client.history.created(request.run_id))
    if not created.definition.path.endswith(".py"):
        # Reading YAML runs no code.
        return await in_thread(lambda: _rerun(client, request))
    new_id = (await _ask("rerun", request)).new_id
    client.on_work(new_id)
    return new_id


async def _ask(action: str, request: RerunRequest) -> _Answer:
    process = await asyncio.create_subprocess_exec(
        # -P keeps the user's folder off the import path.
        *(sys.executable, "-P", "-m", __name__, action),
        env=os.environ | {"FLOWDECK_HOME": str(home())},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        # Away from the console's terminal, whatever the flow's files do as they are imported.
        start_new_session=True,
    )
    try:
        written, said = await process.communicate(msgspec.json.encode(request))
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if not written:
        last_line = said.decode(errors="replace").strip().rpartition("\n")[2]
        raise FlowdeckError(f"The process that reads the flow ended: {last_line or f'exit code {process.returncode}'}")
    answer = msgspec.json.decode(written, type=_Answer)
    if answer.error:
        raise UsageError(answer.error)
    return answer


def _rerun(client: Client, request: RerunRequest) -> str:
    return client.runs.rerun(request.run_id, from_step=request.from_step, models=request.models)[0]


def _answer(action: str, request: RerunRequest) -> _Answer:
    try:
        with Client() as client:
            with suppress(OSError):
                os.chdir(client.history.created(request.run_id).folder)
            if action == "rerun":
                return _Answer(new_id=_rerun(client, request))
            return _Answer(client.runs.plan(request.run_id, from_step=request.from_step, models=request.models))
    except FlowdeckError as error:
        return _Answer(error=error.reason)


def _main() -> None:
    request = msgspec.json.decode(sys.stdin.buffer.read(), type=RerunRequest)
    with os.fdopen(os.dup(1), "wb") as results:
        # What the flow's files print must not get into the answer.
        os.dup2(2, 1)
        results.write(msgspec.json.encode(_answer(sys.argv[1], request)))
    # A thread that one of those files started must not keep the caller waiting.
    os._exit(0)


if __name__ == "__main__":
    _main()
