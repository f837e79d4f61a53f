"""Everything that touches the world passes through `perform`, which is what makes resume and rerun a replay."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

import msgspec

from flowdeck.engine.base.ambient import current_owner
from flowdeck.engine.base.children import Owner
from flowdeck.engine.base.context import ALL_NAMES
from flowdeck.engine.base.data import Data, digest, to_data
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.execution.exceptions import Rejected, StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.hidden_keys import hide_in_result, masked_request, warn_if_masked
from flowdeck.engine.execution.pauses import Question, ask
from flowdeck.engine.execution.processes import end_leftovers, end_orphan, end_programs_of
from flowdeck.engine.execution.scripted import Script, ScriptedError, read_result
from flowdeck.engine.journal import events as ev
from flowdeck.engine.journal.failures import CODE_OF_EFFECT
from flowdeck.engine.journal.nodes import Attempt

_UNSET_VARIABLE = "unset"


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


@dataclass(slots=True)
class Outcome:
    result: Data = None
    error: str | None = None
    fault: str = ""
    usage: ev.Usage | None = None
    reads: dict[str, str] = field(default_factory=dict)
    script_entry: str = ""
    stderr: str = ""


Action = Callable[[], Awaitable[Outcome]]
Stub = Callable[[Script], Awaitable[Outcome]]


async def perform(frame: Frame, effect: Effect, action: Action) -> Data:
    """The effect's result, from the journal if it is there. Its failure, recorded or new, fails the step."""
    ended = await attempt(frame, effect, action, after_failure=False)
    if ended.error is not None:
        raise frame.fail(ended.error, CODE_OF_EFFECT.get(effect.kind, "step"))
    return ended.result


async def attempt(frame: Frame, effect: Effect, action: Action, *, after_failure: bool) -> ev.EffectEnded:
    """One try at the effect. With `after_failure`, a recorded failure is tried again instead of returned."""
    ended = await _replay_or_execute(frame, effect, action, after_failure)
    frame.scope.depend_on(ended.at)
    return ended


async def _replay_or_execute(frame: Frame, effect: Effect, action: Action, after_failure: bool) -> ev.EffectEnded:
    tries = current_attempts(frame, effect)
    last = tries[-1] if tries else None
    if last and last.ended and _same_reads(frame, last.ended) and not (after_failure and last.ended.error is not None):
        return last.ended
    if effect.kind == "model" and (reply := _reworded_reply(frame, effect)):
        return reply
    if frame.node.process:
        await end_orphan(frame.node.process)
    frame.run.fail_if_strict()
    if not effect.repeatable and (before := _may_have_acted(frame, effect)):
        await _ask_before_repeating(frame, effect, len(frame.node.attempts), cut_off=not before.ended)
    elif earlier := reusable_result(frame, effect):
        return _reuse(frame, effect, earlier)
    elif not last and not effect.repeatable:
        await _ask_if_cut_off_earlier(frame, effect)
    for guard in frame.guards + (frame.scope.guards if _acts_on_the_world(effect) else ()):
        await guard(frame)
    if effect.admission is None:
        return await _execute(frame, effect, action)
    async with effect.admission():
        return await _execute(frame, effect, action)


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


def reusable_result(frame: Frame, effect: Effect) -> ev.EffectEnded | None:
    if frame.run.earlier is None or frame.scope.fresh or not frame.cache or not effect.reusable:
        return None
    return frame.run.earlier.find(
        frame.address,
        effect.name,
        effect.fingerprint,
        lambda ended: ended.source == effect.source and _same_reads(frame, ended),
    )


def variable_digest(frame: Frame, name: str) -> str:
    if name == ALL_NAMES:
        return digest(sorted(frame.scope))
    return frame.run.digest_of(frame.scope[name]) if name in frame.scope else _UNSET_VARIABLE


def _reworded_reply(frame: Frame, effect: Effect) -> ev.EffectEnded | None:
    """Finds the reply to this call as an earlier version of Flowdeck worded it."""
    last = frame.node.latest_attempt(effect.name)
    ended = last.ended if last and not last.superseded else None
    return ended if ended and ended.error is None and frame.still_stands(ended.at) else None


def _same_reads(frame: Frame, ended: ev.EffectEnded) -> bool:
    return not ended.reads or all(variable_digest(frame, name) == seen for name, seen in ended.reads.items())


def _may_have_acted(frame: Frame, effect: Effect) -> Attempt | None:
    """The latest try here, whatever its request, unless it is known to have failed."""
    last = frame.node.latest_attempt(effect.name)
    return last if last and not last.superseded and not (last.ended and last.ended.error is not None) else None


def _acts_on_the_world(effect: Effect) -> bool:
    return effect.kind in ("shell", "function", "tool") and effect.reusable


def _reuse(frame: Frame, effect: Effect, earlier: ev.EffectEnded) -> ev.EffectEnded:
    assert frame.run.earlier
    warn_if_masked(frame, earlier.result)
    if frame.run.script:
        frame.run.script.spent.add(earlier.script_entry)
    if effect.request is not None:
        _record_start(frame, effect)
    ended = msgspec.structs.replace(
        earlier, at=time.time(), address=frame.address, name=effect.name, reused_from=frame.run.earlier.use(earlier)
    )
    frame.run.emit(ended)
    return ended


def _record_start(frame: Frame, effect: Effect) -> None:
    request = frame.run.hide(effect.request)
    frame.run.emit(
        ev.EffectStarted(
            address=frame.address, name=effect.name, kind=effect.kind, fingerprint=effect.fingerprint, request=request
        )
    )


async def _execute(frame: Frame, effect: Effect, action: Action) -> ev.EffectEnded:
    run = frame.run
    if effect.request is not None or not effect.repeatable:
        _record_start(frame, effect)
    if not effect.repeatable:
        run.journal.commit(sync=True)
    try:
        outcome = await (effect.stub(run.script) if run.script else _act(frame, effect, action))
    finally:
        run.journal.end_stream(frame.address)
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
        source=effect.source,
        script_entry=outcome.script_entry,
    )
    run.emit(ended)
    if frame.strand.parent:
        await run.journal.commit_together()
    else:
        run.journal.commit()
    return ended


async def _act(frame: Frame, effect: Effect, action: Action) -> Outcome:
    """Carries out the action. The programs that it starts are marked as its own, and end if it is cut off."""
    if effect.kind == "model":
        return await action()
    if effect.request and _acts_on_the_world(effect) and (why := masked_request(frame, effect.kind, effect.request)):
        return Outcome(error=why)
    owner = Owner(frame.run.view.id, frame.address)
    token = current_owner.set(owner)
    try:
        return await action()
    except asyncio.CancelledError:
        await end_programs_of(owner)
        raise
    finally:
        current_owner.reset(token)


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


async def _ask_if_cut_off_earlier(frame: Frame, effect: Effect) -> None:
    """A rerun must not repeat unasked what a resume would have asked about."""
    if frame.run.earlier and (found := frame.run.earlier.cut_off(effect.fingerprint)):
        view, _ = found
        if not view.runner_alive:
            await end_leftovers(view)
        await _ask_before_repeating(frame, effect, 0, cut_off=True)


async def _ask_before_repeating(frame: Frame, effect: Effect, number: int, *, cut_off: bool) -> None:
    if cut_off:
        happened, why = "it was cut off", "This had started and was cut off, so it may or may not have taken effect."
    else:
        happened, why = "it had already run", "This has already run, but what it is given has changed since."
    question = Question(
        name=f"in-flight-{number}",
        kind="in_flight",
        message=f"{why} Run it again?",
        content=effect.request,
        choices=["retry", "skip", "abort"],
        on_reject="abort",
    )
    answer = await ask(frame, question)
    choice = answer.values["choice"][0] if answer.action == "approve" else "abort"
    if choice == "abort":
        raise frame.end_run("cancelled", f"aborted by {answer.by} after {happened}", "aborted")
    if choice == "skip":
        reason = f"{happened}, and {answer.by} chose not to run it again"
        if effect.kind == "tool":
            raise StepFailed(reason, frame.failure(reason, "rejected"))
        raise Rejected(frame.address, reason)
