"""Carries out one entry of `verify`: a command, a judge, a condition or a function."""

import asyncio
import re
from dataclasses import dataclass, replace
from typing import Any

from flowdeck.engine.agents.agent_loop import Assignment, converse
from flowdeck.engine.agents.judging import VERDICT
from flowdeck.engine.base.data import Data, as_text, digest, shorten
from flowdeck.engine.execution.decisions import decide
from flowdeck.engine.execution.effects import Effect, Outcome, perform
from flowdeck.engine.execution.exceptions import StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.function_calls import call_function
from flowdeck.engine.execution.processes import CommandError, run_command
from flowdeck.engine.execution.scripted import Script, ScriptedError, read_result
from flowdeck.engine.flow.agents import Agent
from flowdeck.engine.flow.base import code_name, condition_text, is_code
from flowdeck.engine.flow.checks import Check
from flowdeck.engine.flow.plan import agents_of
from flowdeck.engine.flow.steps import Step
from flowdeck.engine.journal import notes
from flowdeck.engine.language import prompts
from flowdeck.engine.language.commands import Command, build_command
from flowdeck.engine.language.placeholders import PlaceholderError

# Of a long output the model gets both ends: a compiler's first error is at the start, and a test run's summary last.
_MOST_OUTPUT, _MOST_DIFF = 12_000, 100_000
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class Work:
    """What is being checked."""

    frame: Frame
    step: Step
    task: str
    answer: Data
    # The diff of what its file tools have changed.
    changes: str


@dataclass(frozen=True)
class Finding:
    """Why a check failed."""

    # One line, for the tree.
    summary: str
    # What the model is told.
    text: str


def about_check(check: Check, frame: Frame) -> str:
    if check.shell:
        return f"$ {_command(check, frame).shown}"
    return frame.fill(check.judge) or condition_text(check.condition)


async def run_check(check: Check, frame: Frame, work: Work) -> Finding | None:
    """Gives None if the work passes. Raises StepFailed if the check itself cannot be made."""
    if check.judge:
        return await _judge(check, frame, work)
    # Nobody can tell which files a program looks at, so a rerun never takes an earlier verdict of one.
    frame = replace(frame, cache=False)
    if check.shell:
        return await _shell(check, frame)
    return await (_function(check.function, frame) if check.function else _condition(check, frame, work))


def _command(check: Check, frame: Frame) -> Command:
    assert check.shell
    try:
        return build_command(check.shell, frame.fill)
    except PlaceholderError as error:
        raise frame.fail(str(error), "command") from error


async def _shell(check: Check, frame: Frame) -> Finding | None:
    command = _command(check, frame)

    async def action() -> Outcome:
        try:
            async with asyncio.timeout(check.timeout):
                finished = await run_command(frame, command.argv)
        except CommandError as error:
            return Outcome(error=str(error))
        except TimeoutError:
            return Outcome({"failure": f"the command timed out after {check.timeout:g} s", "output": ""})
        said = "\n".join(filter(None, (finished.stdout.rstrip(), finished.stderr.rstrip())))
        # Hidden first, since the cut could fall inside a key.
        return Outcome({"failure": finished.failure, "output": _both_ends(frame.run.hide(_COLOUR.sub("", said)))})

    async def stub(script: Script) -> Outcome:
        entry, script_entry = script.take((frame.address, check.title, "verify"), "")
        try:
            result = {"failure": None, "output": as_text(read_result(entry).get("output"))}
        except ScriptedError as error:
            result = {"failure": "the command exited with 1", "output": str(error)}
        return Outcome(result, script_entry=script_entry)

    result = await perform(
        frame, Effect("check", "shell", digest(["verify", command.argv]), stub, command.shown), action
    )
    if not result["failure"]:
        return None
    told = prompts.COMMAND_FAILED.format(command=command.shown, failure=result["failure"], output=result["output"])
    last_line = result["output"].rpartition("\n")[2].strip("=- ")
    return Finding(f"{shorten(command.shown, 40)}: {shorten(last_line or result['failure'], 200)}", told.rstrip())


def _both_ends(text: str, most: int = _MOST_OUTPUT) -> str:
    if (left_out := len(text) - most) <= 0:
        return text
    head = most // 4
    return text[:head] + prompts.LEFT_OUT.format(count=left_out) + text[head + left_out :]


async def _judge(check: Check, frame: Frame, work: Work) -> Finding | None:
    rule = frame.fill(check.judge)
    request = prompts.JUDGE_WORK.format(rule=rule, task=work.task, result=as_text(work.answer))
    if work.changes or _may_change_files(work.step):
        request += prompts.JUDGE_CHANGES.format(diff=_both_ends(work.changes, _MOST_DIFF) or "(none)")
    judge = Agent.model_construct(id=check.title, name="judge", instructions=prompts.JUDGE, llm=check.llm)
    verdict = await converse(frame, judge, Assignment(request, VERDICT, (judge.id, "judge")))
    if verdict["approved"]:
        return None
    reason = verdict["reason"]
    return Finding(f"judge: {shorten(reason, 200)}", prompts.JUDGE_REFUSED.format(rule=rule, reason=reason))


def _may_change_files(step: Step) -> bool:
    return any(use.name in ("edit_file", "write_file") for agent, _ in agents_of(step) for use in agent.tools)


async def _condition(check: Check, frame: Frame, work: Work) -> Finding | None:
    if _is_made_up(work) or await decide(frame, check.condition):
        return None
    text, note = condition_text(check.condition), frame.node.note(notes.CONDITION)
    operands = {} if is_code(check.condition) or note is None else note.values.get("operands", {})
    values = "".join(f"\n{name} is {shorten(as_text(value), 300)}" for name, value in operands.items())
    return Finding(f"{shorten(text, 200)} is false", prompts.CONDITION_FAILED.format(condition=text) + values)


def _is_made_up(work: Work) -> bool:
    """Says whether the answer is a rehearsal's stand-in, which no condition could be expected to hold for."""
    run, worker = work.frame.run, work.step.team or work.step.agent
    names = (work.frame.address, work.step.output_name, worker.id if worker else "")
    return run.rehearsing and run.script is not None and not run.script.has(names)


async def _function(code: Any, frame: Frame) -> Finding | None:
    name = code_name(code)
    try:
        said = (await call_function(frame, "check", code, stub=True, convert=_as_verdict)).get("output")
    except StepFailed:
        # With no record of a call, the function could not even be loaded.
        tried = frame.node.latest_attempt("check")
        if tried is None or tried.ended is None or tried.ended.error is None:
            raise
        said = tried.ended.error
    if said is None or said is True or said == "":
        return None
    if not isinstance(said, str | bool):
        raise frame.fail(f"{name} returned {shorten(as_text(said))}. Return True, False, or what is wrong", "function")
    reason = said if isinstance(said, str) else prompts.RETURNED_FALSE
    return Finding(f"{name}: {shorten(reason, 200)}", prompts.FUNCTION_FAILED.format(name=name, reason=reason))


def _as_verdict(value: Any) -> Data:
    """Reads `(passed, reason)` as one value. Anything else that is no verdict is wrapped, to be refused."""
    match value:
        case None | bool() | str():
            return value
        case (bool() as passed, reason):
            return passed or as_text(reason) or False
    return {"value": repr(value)}
