"""The runner: takes a run's lease, replays its journal, and goes on until the end or until nothing can move."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from flowdeck.engine.base.ambient import applied
from flowdeck.engine.base.errors import CannotContinueError, FlowdeckError, StoreError
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.base.user_code import describe_error
from flowdeck.engine.execution.carried_messages import warn_of_messages_left_out
from flowdeck.engine.execution.exceptions import SELF_CANCELLED, RunEnded, StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.processes import end_leftovers
from flowdeck.engine.execution.run import Run
from flowdeck.engine.execution.strands import Strand
from flowdeck.engine.flow.flow import AgentFlow
from flowdeck.engine.flow.plan import plan_of
from flowdeck.engine.journal import events as ev, notes
from flowdeck.engine.journal.failures import Failure
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.notices.subjects import unannounced
from flowdeck.engine.runner.background import require_environment, wake
from flowdeck.engine.runner.definitions import changed_files
from flowdeck.engine.runner.outbox import Outbox
from flowdeck.engine.runner.readiness import require_tools
from flowdeck.engine.runner.run_environment import hide_in_plan, take_up
from flowdeck.engine.steps.interpreter import run_flow, top_frame
from flowdeck.engine.store.base import Store
from flowdeck.engine.store.reading import Listener
from flowdeck.engine.store.writer import Journal

_TICK_SECONDS = 0.05

# Whether to stay with a run that waits, in place of leaving it to the next runner.
Stay = Callable[[RunView], bool]
# Finds the flow and all that it needs. Raises FlowdeckError if the run cannot go on in this place.
Prepare = Callable[[Journal, AgentFlow | None], Run]
# What a runner does: interpret a flow, or run an eval's rows.
Work = Callable[[Frame], Awaitable[None]]


def has_deadline(view: RunView) -> bool:
    waits = view.stopped is not None and view.stopped.status in ("waiting", "paused")
    return waits and any(pause.deadline is not None for pause in view.open_pauses)


def prepare_here(journal: Journal, flow: AgentFlow | None) -> Run:
    require_environment(journal.view.id, journal.view.created)
    return Run(journal, *take_up(journal, flow))


async def interpret(frame: Frame) -> None:
    run = frame.run
    if run.options.eval_id and not run.trial:
        raise CannotContinueError(f"Only its eval can run this: flowdeck resume {run.options.eval_id}")
    if not run.script:
        await require_tools(run, frame.flow)
        if lists := run.toolbox.server_lists:
            frame.record(notes.SERVERS, run.hide(lists))
    await run_flow(frame)


async def host(
    store: Store,
    run_id: str,
    *,
    flow: AgentFlow | None = None,
    listener: Listener | None = None,
    stay: Stay = lambda _: False,
    prepare: Prepare = prepare_here,
    work: Work = interpret,
) -> RunView | None:
    """Does whatever work the run has. None: another runner holds it, and that one will."""
    with Outbox() as outbox:
        while lease := store.lease(run_id):
            try:
                # Reading a long journal would stall a caller's event loop.
                journal = await in_thread(partial(Journal, store, lease, run_id, listener))
                folder = journal.view.created.folder
                if journal.view.has_work or (has_deadline(journal.view) and stay(journal.view)):
                    flow = await _take_over(journal, flow, stay, prepare, work, outbox)
                else:
                    await _take_up_unsent(journal, flow, prepare, outbox)
                await outbox.finish(journal)
            finally:
                lease.release()
            # Whoever sent a command while the lease was held counts on this look.
            journal.take_commands()
            if not journal.view.has_work:
                return journal.stored_view
            created = journal.view.created
            if created.folder != folder and created.definition.path and not created.options.temporal:
                # This process has the old folder's code, and works in that folder.
                wake(store, run_id)
                return None
    return None


async def _take_up_unsent(journal: Journal, flow: AgentFlow | None, prepare: Prepare, outbox: Outbox) -> None:
    """A run with no work may still lack a notice or the end of its trace, after a kill or a receiver's bad moment."""
    if unannounced(journal.view, journal.view.sent.occasions):
        try:
            run = prepare(journal, flow)
        except FlowdeckError as error:
            journal.record_sent(ev.Sent(), [f"A notice cannot be sent from here. {error}"])
        else:
            outbox.open(journal, run.flow.notify, run.environment)
            await run.aclose()
    outbox.open_for_trace(journal)


async def _take_over(
    journal: Journal, flow: AgentFlow | None, stay: Stay, prepare: Prepare, work: Work, outbox: Outbox
) -> AgentFlow | None:
    view = journal.view
    if view.cancel_asked:
        outbox.open_for_trace(journal)
        await end_leftovers(view)
        _stop_cancelled(journal)
        return flow
    if view.stopped and view.stopped.status == "failed":
        journal.emit(ev.Retried(address="", error=view.stopped.error or "", by_person=True))
    try:
        run = prepare(journal, flow)
    except FlowdeckError as error:
        journal.stop("interrupted", error=str(error), failure=Failure.of(error))
        raise CannotContinueError(str(error)) from error
    view, plan = run.view, hide_in_plan(plan_of(run.flow), journal.secrets)
    # In a cluster, other workers may still be at work on the run's batches.
    if view.runner and not view.stopped and not run.options.temporal:
        await end_leftovers(view)
    # One that only keeps a deadline leaves the run as it is until then.
    if view.has_work:
        journal.emit(ev.RunnerStarted(pid=os.getpid(), plan=None if plan == view.root.plan else plan))
        journal.commit()
    for warning in changed_files(view.created.definition, run.flow, run.folder):
        run.warn(warning)
    with applied(run.environment):
        try:
            outbox.open(journal, run.flow.notify, run.environment)
            await _Supervisor(run, plan, stay, work, outbox).supervise()
        finally:
            await run.aclose()
    return run.flow


def _stop_cancelled(journal: Journal) -> None:
    by = next(sent.by for sent in journal.view.commands if isinstance(sent, ev.CancelAsked))
    reason = f"cancelled by {by}"
    journal.stop("cancelled", error=reason, failure=Failure(address="", code="cancelled", reason=reason))


class _Supervisor:
    def __init__(self, run: Run, plan: ev.Plan, stay: Stay, work: Work, outbox: Outbox) -> None:
        self._outbox = outbox
        self._run, self._journal, self._view, self._stay = run, run.journal, run.view, stay
        self._nudge = asyncio.Event()
        self._strand = Strand(on_change=lambda _: self._nudge.set())
        frame = top_frame(run, plan, self._strand)
        self._scope = frame.scope
        self._work = asyncio.ensure_future(work(frame))
        self._work.add_done_callback(lambda _: self._nudge.set())

    async def supervise(self) -> None:
        try:
            while not self._work.done():
                if not await self._tick():
                    return
            self._record_end()
        except asyncio.CancelledError:
            await self._end_work(leaving=True)
            # A worker that shuts down hands the run on to another.
            if self._view.has_work and not self._run.options.temporal:
                self._journal.stop("interrupted")
            raise
        finally:
            await self._end_work(leaving=True)

    async def _tick(self) -> bool:
        """False once this runner's part is over."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_TICK_SECONDS):
                await self._nudge.wait()
        self._nudge.clear()
        self._run.time_out_pauses()
        self._run.take_commands()
        if self._work.done():
            return True
        if Path(self._view.created.folder) != self._run.folder:
            return False
        if self._view.cancel_asked:
            await self._end_work(leaving=False)
            _stop_cancelled(self._journal)
            return False
        if self._strand.moving and self._view.stopped and self._view.has_work:
            self._journal.emit(ev.RunnerStarted(pid=os.getpid()))
        self._journal.flush()
        if not self._strand.moving and self._view.has_work:
            self._journal.stop("paused" if self._run.held else "waiting")
        self._outbox.tick(self._journal)
        return bool(self._strand.moving) or self._stay(self._view)

    async def _end_work(self, *, leaving: bool) -> None:
        if not self._work.done():
            self._run.leaving = leaving
            self._work.cancel()
            await asyncio.wait([self._work])
        if not self._work.cancelled():
            self._work.exception()

    def _warn_of_overshoot(self) -> None:
        spent = self._view.usage.by_budget()
        for kind, limit in self._view.budget.items():
            if spent[kind] > limit:
                self._run.warn(
                    f"The last calls took the run to {spent[kind]:.6g} {kind}, past its budget of {limit:g}. "
                    "Calls that were sent still finish, so leave room for them in `budget`."
                )

    def _record_end(self) -> None:
        error = RuntimeError(SELF_CANCELLED) if self._work.cancelled() else self._work.exception()
        if isinstance(error, StoreError):
            raise error
        if error is None or (isinstance(error, RunEnded) and error.status == "completed"):
            self._warn_of_overshoot()
            warn_of_messages_left_out(self._run)
            error = self._run.strict_ending()
        if error is None:
            self._journal.stop("completed", output=self._scope.previous, variables=self._scope.written)
        elif isinstance(error, RunEnded):
            self._journal.stop(error.status, error=error.message, failure=error.failure)
        elif isinstance(error, StepFailed):
            self._journal.stop("failed", error=str(error), failure=error.failure)
        elif isinstance(error, FlowdeckError):
            self._journal.stop("failed", error=str(error), failure=Failure.of(error))
        else:
            reason = f"A fault in Flowdeck itself: {describe_error(error)}"
            self._journal.stop("failed", error=reason, failure=Failure(address="", code="internal", reason=reason))
