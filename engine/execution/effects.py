"""Everything that touches the world passes through `perform`, which is what makes resume and rerun a replay."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any

import msgspec

from flowdeck.engine.base.ambient import current_owner
from flowdeck.engine.base.children import Owner
from flowdeck.engine.base.data import Data, to_data
from flowdeck.engine.base.file_states import FileUse
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.base.opened_files import on_open
from flowdeck.engine.execution import overrunning, repeating
from flowdeck.engine.execution.file_watch import FileWatch, ready_files
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.hidden_keys import hide_in_result, masked_request, warn_if_masked
from flowdeck.engine.execution.processes import end_orphan, end_programs_of
from flowdeck.engine.execution.reuse_decision import changed_variable, decide_reuse, dotenv_digest
from flowdeck.engine.execution.scope import Guard
from flowdeck.engine.execution.scripted import Script, ScriptedError, read_result
from flowdeck.engine.execution.strands import clocks_stopped
from flowdeck.engine.execution.unrecorded import with_dependencies
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.failures import CODE_OF_EFFECT
from flowdeck.engine.journal.messages import Attachment
from flowdeck.engine.journal.nodes import Attempt
from flowdeck.engine.models.base import ModelRequest


@dataclass(slots=True)
class Effect:
    name: str
    kind: ev.EffectKind
    fingerprint: str
    # What a rehearsal does in place of the action. It has no default, so that no effect can act for real by oversight.
    stub: "Stub"
    # For people to read. With none, a repeatable effect's start is not recorded.
    request: Data = None
    # Whether it may run again on its own after it was cut off.
    repeatable: bool = True
    # Whether a rerun may take the earlier run's result.
    reusable: bool = True
    # A digest of the code behind it, which only a rerun compares.
    source: str = ""
    # Entered before the effect starts and left once it is recorded.
    admission: Callable[[], AbstractAsyncContextManager[None]] | None = None
    # A limit on its result, in place of the one for an output.
    most_bytes: int | None = None
    # Digests of what else only a rerun compares. `EffectEnded.depends` lists the keys.
    depends: Mapping[str, str] = field(default_factory=dict)
    files: FileUse | None = None
    # For a model call: all that it asks and what its answer must fit, which only a plan looks at.
    call: ModelRequest | None = None
    output_type: Any = None


@dataclass(slots=True)
class Outcome:
    result: Data = None
    error: str | None = None
    fault: str = ""
    usage: ev.Usage | None = None
    reads: dict[str, str] = field(default_factory=dict)
    script_entry: str = ""
    stderr: str = ""
    attachments: tuple[Attachment, ...] = ()
    # The gate fills these in, from what it saw the action do.
    depends: dict[str, str] = field(default_factory=dict)
    changes: dict[str, ev.FileChange] = field(default_factory=dict)
    seconds: float = 0


Action = Callable[[], Awaitable[Outcome]]
Stub = Callable[[Script], Awaitable[Outcome]]


async def perform(frame: Frame, effect: Effect, action: Action) -> Data:
    """The effect's result, from the journal if it is there. Its failure, recorded or new, fails the step."""
    if frame.run.trial is None:
        ended = await attempt(frame, effect, action, after_failure=False)
    else:
        async with frame.run.trial.claim(frame, effect):
            ended = await attempt(frame, effect, action, after_failure=False)
    if ended.error is not None:
        raise frame.fail(ended.error, CODE_OF_EFFECT.get(effect.kind, "step"))
    return ended.result


async def attempt(frame: Frame, effect: Effect, action: Action, *, after_failure: bool) -> ev.EffectEnded:
    """One try at the effect. With `after_failure`, a recorded failure is tried again instead of returned."""
    ended = await _replay_or_execute(frame, effect, action, after_failure)
    frame.scope.depend_on(ended.at)
    if ended.reused_from and effect.files:
        frame.run.files.keep_content(effect.files)
    return ended


async def _replay_or_execute(frame: Frame, effect: Effect, action: Action, after_failure: bool) -> ev.EffectEnded:
    tries = current_attempts(frame, effect)
    last = tries[-1] if tries else None
    if last and last.ended and _same_reads(frame, last.ended) and not (after_failure and last.ended.error is not None):
        return last.ended
    if effect.kind == "model" and (reply := _reworded_reply(frame, effect)):
        return reply
    if frame.run.planner:
        return await _foresee(frame, effect, action)
    if frame.node.process:
        with clocks_stopped(frame.strand):
            await end_orphan(frame.node.process)
    frame.run.fail_if_strict()
    cut_off = await overrunning.earlier_try(frame, effect.fingerprint, wait=False) if frame.node.attempts else None
    if cut_off and cut_off.owner.late_result:
        return await _execute(frame, effect, action, cut_off)
    if not effect.repeatable and (before := _may_have_acted(frame, effect)):
        await repeating.ask_before_repeating(frame, effect, len(frame.node.attempts), cut_off=not before.ended)
    elif frame.run.earlier and (reused := await _from_earlier_run(frame, effect, is_first_try=not last)):
        return reused
    elif frame.run.trial and (shared := frame.run.trial.shared_result(frame, effect)):
        return _reuse(frame, effect, *shared)
    for guard in guards_of(frame, effect):
        await guard(frame)
    if effect.admission is None:
        cut_off = await overrunning.earlier_try(frame, effect.fingerprint, wait=True) if overrunning.TRIES else None
        return await _execute(frame, effect, action, cut_off)
    async with effect.admission():
        return await _execute(frame, effect, action)


async def _from_earlier_run(frame: Frame, effect: Effect, *, is_first_try: bool) -> ev.EffectEnded | None:
    """Carries out a rerun's decision. None: the effect is to run."""
    assert frame.run.earlier
    decision = decide_reuse(frame, effect)
    if decision.earlier is None:
        if decision.action == "ask" and is_first_try:
            await repeating.ask_about_earlier_cut_off(frame, effect)
        return None
    origin = frame.run.earlier.use(decision.earlier)
    message = repeating.stale_message(frame, decision)
    if message and not await repeating.keeps_earlier_result(frame, effect, message):
        return None
    return _reuse(frame, effect, decision.earlier, origin)


async def _foresee(frame: Frame, effect: Effect, action: Action) -> ev.EffectEnded:
    """Comes to a rerun's decision, and has the planner stand in for whatever would run."""
    run = frame.run
    assert run.planner and run.earlier
    run.fail_if_strict()
    decision = decide_reuse(frame, effect)
    if outcome := await run.planner.effect(frame, effect, decision, action):
        if effect.request is not None:
            _record_start(frame, effect)
        return _record_end(frame, effect, outcome)
    assert decision.earlier
    return _reuse(frame, effect, decision.earlier, run.earlier.use(decision.earlier))


def guards_of(frame: Frame, effect: Effect) -> tuple[Guard, ...]:
    """Lists the confirmations that a rerun carried over, and asks again if this effect is not reused."""
    return frame.guards + (frame.scope.guards if _acts_on_the_world(effect) else ())


def from_script(script_keys: tuple[str, ...], default: Data, *, as_function: bool = False) -> Stub:
    """Makes a stub that gives the script's result for a function, a command or a tool, or else `default`."""

    async def stub(script: Script) -> Outcome:
        entry, script_entry = script.take(script_keys, {"output": default})
        try:
            result = read_result(entry)
        except ScriptedError as error:
            return Outcome(error=str(error), script_entry=script_entry)
        return Outcome(result if as_function else result.get("output"), script_entry=script_entry)

    return stub


def also_in_rehearsal(action: Action) -> Stub:
    """Makes a stub that carries out the action itself, for one that is meant to run in a rehearsal too."""
    return lambda _: action()


def current_attempts(frame: Frame, effect: Effect) -> list[Attempt]:
    """The recorded tries at this same request that have not been superseded."""
    return [
        tried
        for tried in frame.node.attempts
        if tried.name == effect.name
        and not tried.superseded
        and (record := tried.ended or tried.started)
        and record.fingerprint == effect.fingerprint
    ]


def _reworded_reply(frame: Frame, effect: Effect) -> ev.EffectEnded | None:
    """Finds the reply to this call as an earlier version of Flowdeck worded it."""
    last = frame.node.latest_attempt(effect.name)
    ended = last.ended if last and not last.superseded else None
    return ended if ended and ended.error is None and frame.still_stands(ended.at) else None


def _same_reads(frame: Frame, ended: ev.EffectEnded) -> bool:
    return not ended.reads or changed_variable(frame, ended) is None


def _may_have_acted(frame: Frame, effect: Effect) -> Attempt | None:
    """The latest try here, whatever its request, unless it is known to have failed."""
    last = frame.node.latest_attempt(effect.name)
    return last if last and not last.superseded and not (last.ended and last.ended.error is not None) else None


def _acts_on_the_world(effect: Effect) -> bool:
    return effect.kind in ("shell", "function", "tool", "write") and effect.reusable


def _reuse(frame: Frame, effect: Effect, earlier: ev.EffectEnded, origin: str) -> ev.EffectEnded:
    warn_if_masked(frame, earlier.result)
    if frame.run.script:
        frame.run.script.spent.add(earlier.script_entry)
    if effect.request is not None:
        _record_start(frame, effect)
    ended = msgspec.structs.replace(
        earlier, at=time.time(), address=frame.address, name=effect.name, reused_from=origin
    )
    if earlier.depends is None:
        ended = with_dependencies(frame, effect, earlier, ended)
    frame.run.emit(ended)
    frame.run.files.add(ended)
    return ended


def _record_start(frame: Frame, effect: Effect) -> None:
    request = frame.run.hide(effect.request)
    frame.run.emit(
        ev.EffectStarted(
            address=frame.address, name=effect.name, kind=effect.kind, fingerprint=effect.fingerprint, request=request
        )
    )


async def _execute(
    frame: Frame, effect: Effect, action: Action, cut_off: overrunning.CutOff | None = None
) -> ev.EffectEnded:
    """Acts, and records the outcome. Where the try that was `cut_off` finished after all, that is the outcome."""
    run = frame.run
    if run.earlier and effect.kind != "model":
        ready_files(frame, effect.files)
    if effect.request is not None or not effect.repeatable:
        _record_start(frame, effect)
    if not effect.repeatable:
        run.journal.commit(sync=True)
    started = time.monotonic()
    try:
        outcome = await (effect.stub(run.script) if run.script else _act(frame, effect, action, cut_off))
    finally:
        run.journal.end_stream(frame.address)
    if run.trial:
        outcome.seconds = round(time.monotonic() - started, 4)
    ended = _record_end(frame, effect, outcome)
    if frame.strand.parent:
        await run.journal.commit_together()
    else:
        run.journal.commit()
    return ended


def _record_end(frame: Frame, effect: Effect, outcome: Outcome) -> ev.EffectEnded:
    run = frame.run
    result, error = storable(outcome, effect.most_bytes)
    ended = ev.EffectEnded(
        address=frame.address,
        name=effect.name,
        kind=effect.kind,
        fingerprint=effect.fingerprint,
        result=hide_in_result(frame, result),
        error=run.hide(error),
        fault=outcome.fault,
        usage=outcome.usage,
        stderr=outcome.stderr,
        reads=outcome.reads,
        attachments=outcome.attachments,
        source=effect.source,
        depends={**effect.depends, **outcome.depends},
        changes=outcome.changes,
        script_entry=outcome.script_entry,
        seconds=outcome.seconds,
    )
    run.emit(ended)
    if ended.changes:
        run.files.add(ended)
    return ended


async def _act(frame: Frame, effect: Effect, action: Action, cut_off: overrunning.CutOff | None) -> Outcome:
    """Carries out the action. The programs that it starts are marked as its own, and end if it is cut off."""
    if effect.kind == "model":
        return await action()
    if effect.request and _acts_on_the_world(effect) and (why := masked_request(frame, effect.kind, effect.request)):
        return Outcome(error=why)
    owner = Owner(frame.run.view.id, frame.address)
    if cut_off and cut_off.owner.late_result:
        owner.late_result, watch = cut_off.owner.late_result, cut_off.watch
    else:
        watch = _watch_for(frame, effect)
    owner_token = current_owner.set(owner)
    open_token = on_open.set(watch.opened if effect.reusable and not effect.files else None)
    try:
        outcome = await action()
    except asyncio.CancelledError:
        overrunning.remember(owner, effect.fingerprint, watch)
        await end_programs_of(owner)
        raise
    finally:
        on_open.reset(open_token)
        current_owner.reset(owner_token)
    if outcome.fault == ev.TIMED_OUT:
        await end_programs_of(owner)
    outcome.depends, outcome.changes = watch.finish()
    if owner.has_started_any and not effect.files:
        outcome.depends[ev.PROGRAMS] = dotenv_digest(frame)
    return outcome


def _watch_for(frame: Frame, effect: Effect) -> FileWatch:
    run = frame.run
    watch = FileWatch(run.files, effect.files)
    may_matter = run.earlier and run.earlier.has_actions_left and not frame.scope.fresh
    if may_matter and effect.reusable and not run.files.changed_before(frame.node):
        watch.scan_folder()
    elif run.trial and effect.reusable and effect.kind in ("shell", "tool"):
        # Other rows work in the same folder, so its result stands only while all that it left there does.
        watch.scan_folder()
    return watch


def storable(outcome: Outcome, most_bytes: int | None = None) -> tuple[Data, str | None]:
    """Its result and its error. A result that the journal cannot hold is an error."""
    try:
        result = to_data(outcome.result)
    except (ValueError, RecursionError) as error:
        return None, f"its result cannot be stored as JSON data: {error}"
    most_bytes = most_bytes or MAX_OUTPUT_BYTES
    if (size := len(msgspec.json.encode(result))) > most_bytes:
        return None, f"its result is {size >> 20} MB, and the limit for one output is {most_bytes >> 20} MB"
    return result, to_data(outcome.error)
