"""The contest's work, in Agno. A workflow with a SQLite database saves once, at its end."""

import asyncio
import tempfile
from collections.abc import Callable
from typing import Any

from benchmarks.harness import CALLS, CALLS_AT_ONCE, CLAUDE, MODEL, STEPS, contest, protocol


def runner(*, wide: bool, is_async: bool) -> Callable[[], None]:
    from agno.db.sqlite import SqliteDb
    from agno.workflow import Parallel, Step, StepInput, StepOutput, Workflow

    def nothing(_: StepInput) -> StepOutput:
        return StepOutput(content="x")

    async def nothing_async(_: StepInput) -> StepOutput:
        return StepOutput(content="x")

    executor: Any = nothing_async if is_async else nothing
    steps = [Step(name=f"step{number}", executor=executor) for number in range(STEPS)]
    database = SqliteDb(db_file=f"{tempfile.mkdtemp()}/agno.db")
    workflow = Workflow(steps=[Parallel(*steps)] if wide else steps, db=database, telemetry=False)

    def run() -> None:
        result = asyncio.run(workflow.arun("go")) if is_async else workflow.run("go")
        assert result.status == "COMPLETED"

    return run


def model() -> Any:
    if protocol() == "messages":
        from agno.models.anthropic import Claude

        return Claude(id=CLAUDE)
    from agno.models.openai import OpenAIChat, OpenAIResponses

    return OpenAIChat(id=MODEL) if protocol() == "chat" else OpenAIResponses(id=MODEL)


def streams() -> list[str]:
    """Agents called directly, as a workflow cannot cap how many branches run at once."""
    from agno.agent import Agent

    agent = Agent(model=model(), instructions="Write.", telemetry=False)
    slots = asyncio.Semaphore(CALLS_AT_ONCE)

    async def call(item: int) -> str:
        async with slots:
            return "".join([event.content or "" async for event in agent.arun(f"Item {item}", stream=True)])

    async def call_all() -> list[str]:
        return await asyncio.gather(*map(call, range(CALLS)))

    return asyncio.run(call_all())


if __name__ == "__main__":
    contest(
        {
            "chain-sync": lambda: runner(wide=False, is_async=False),
            "chain-async": lambda: runner(wide=False, is_async=True),
            "wide-sync": lambda: runner(wide=True, is_async=False),
            "wide-async": lambda: runner(wide=True, is_async=True),
        },
        streams,
    )
