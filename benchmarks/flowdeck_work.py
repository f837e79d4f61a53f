"""The contest's work, in Flowdeck. Every step is saved in the SQLite store."""

from collections.abc import Callable
from typing import Any

from benchmarks.harness import CALLS, CALLS_AT_ONCE, MODELS, STEPS, contest, protocol
from flowdeck.engine import Agent, AgentFlow, Step, WorkflowContext, loop, parallel


def nothing(_: WorkflowContext) -> str:
    return "x"


async def nothing_async(_: WorkflowContext) -> str:
    return "x"


def steps_of(function: Callable[..., Any], count: int = STEPS) -> list[Step]:
    return [Step(name=f"step{number}", executor=function) for number in range(count)]


def runner(steps: list[Any]) -> Callable[[], None]:
    flow = AgentFlow(steps=steps)

    def run() -> None:
        assert flow.run().status == "completed"

    return run


def streams() -> list[str]:
    call = Step(agent=Agent(instructions="Write.", llm=MODELS[protocol()]), action="Item {{item}}")
    flow = AgentFlow(steps=[loop(call, over=list(range(CALLS)), parallel=True, max_workers=CALLS_AT_ONCE)])
    return flow.run().variables["loop_outputs"]


if __name__ == "__main__":
    contest(
        {
            "chain-sync": lambda: runner(steps_of(nothing)),
            "chain-async": lambda: runner(steps_of(nothing_async)),
            "wide-sync": lambda: runner([parallel(steps_of(nothing), max_workers=STEPS)]),
            "wide-async": lambda: runner([parallel(steps_of(nothing_async), max_workers=STEPS)]),
        },
        streams,
    )
