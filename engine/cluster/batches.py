"""Runs one batch of a loop's items, on whichever worker Temporal gave it to."""

import asyncio
from contextlib import suppress

from flowdeck.engine.base.errors import StoreError, UsageError
from flowdeck.engine.cluster.batch_offers import Batch, Setting, Taken
from flowdeck.engine.execution.exceptions import StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.run import Run
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.execution.strands import FanOut, Strand
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.owners import walk_planned
from flowdeck.engine.flow.steps import Loop
from flowdeck.engine.journal.events import Plan
from flowdeck.engine.steps.loop import run_item

_TICK_SECONDS = 0.25


async def run_batch(run: Run, taken: Taken, batch: Batch, setting: Setting) -> None:
    """Until its items have ended or wait for a person. The runner learns how they did by replaying them."""
    step, owner, plan = _find_loop(run.flow, setting.plan)
    nudge = asyncio.Event()
    root = Strand(on_change=lambda _: nudge.set())
    frame = Frame(run, owner, setting.scope(), root, setting.address, plan)
    frame.feedback, frame.cache, frame.first = setting.feedback, setting.cache, setting.first

    async def job(offset: int, strand: Strand) -> None:
        try:
            await run_item(step, frame, batch.first + offset, batch.items[offset], Scope(frame.scope), strand)
        except StepFailed:
            if step.on_failure == "fail_fast":
                raise

    pool = FanOut(root, len(batch.items), 1, job)
    work = asyncio.create_task(pool.run())
    work.add_done_callback(lambda _: nudge.set())
    commands_seen = 0
    try:
        while root.moving and not work.done():
            with suppress(TimeoutError):
                async with asyncio.timeout(_TICK_SECONDS):
                    await nudge.wait()
            nudge.clear()
            run.journal.flush()
            run.time_out_pauses()
            winding_down, commands = taken.news()
            if winding_down:
                pool.start_no_more()
            if commands != commands_seen:
                commands_seen = commands
                run.take_commands()
    finally:
        run.leaving = True
        work.cancel()
        await asyncio.wait([work])
        ending = None if work.cancelled() else work.exception()
    if isinstance(ending, StoreError):
        raise ending
    run.journal.flush()


def _find_loop(flow: AgentFlow, key: str) -> tuple[Loop, AgentFlow, Plan]:
    """The loop with this key in the plan, and the flow that the interpreter would run it under."""
    for step, owner, plan in walk_planned(flow):
        if isinstance(step, Loop) and plan.key == key:
            return step, owner, plan
    raise UsageError(f"Its copy of the flow has no loop {key}.")
