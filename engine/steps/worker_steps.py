"""`agent`, `team` and `function` steps."""

from msgspec import UNSET

from flowdeck.engine.agents.judging import VERDICT, ask_for, manager_on
from flowdeck.engine.agents.structured import InvalidOutputError, conform, json_schema
from flowdeck.engine.agents.teams import open_member
from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import Data, as_text
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.function_calls import call_function
from flowdeck.engine.execution.samples import sample_of
from flowdeck.engine.flow.agents import Agent
from flowdeck.engine.flow.steps import Shell, Step
from flowdeck.engine.journal import notes
from flowdeck.engine.language import prompts
from flowdeck.engine.steps.attachments import files_for
from flowdeck.engine.steps.follow_ups import run_exchange
from flowdeck.engine.steps.handlers import handles
from flowdeck.engine.steps.prompts import build_prompt
from flowdeck.engine.steps.verify import verified


@handles(Step)
async def run_work(step: Step, frame: Frame) -> StepResult:
    if step.executor is not None:
        stub = stub_for(step, frame) if frame.run.script else None
        result = await call_function(frame, "function", step.executor, stub=stub, repeatable=step.idempotent)
        output = typed_output(step, frame, result.get("output")) if "output" in result or step.output_json else UNSET
        return StepResult(output, result.get("variables") or {}, result.get("stop", False))
    worker = step.team or step.agent or Agent()
    if talk := frame.run.options.talk:
        return StepResult(await run_exchange(frame, worker, talk, step.output_name))
    prompt, attached = build_prompt(step, frame), await files_for(step, frame)
    conversation = await open_member(
        frame, worker, prompt, output_type=step.output_json, step_name=step.output_name, attached=attached
    )
    checked = await verified(step, frame, prompt, await conversation.answer(), conversation.go_on)
    if frame.flow.process == "hierarchical":
        await _pass_manager(frame, prompt, checked.output)
    return checked


def stub_for(step: Step | Shell, frame: Frame) -> Data:
    return sample_of(json_schema(step.output_json)) if step.output_json else f"[rehearsal output of {frame.plan.name}]"


def typed_output(step: Step | Shell, frame: Frame, output: Data) -> Data:
    if not step.output_json:
        return output
    try:
        return conform(output, step.output_json, from_model=False)
    except InvalidOutputError as error:
        raise frame.fail(f"its output does not fit output_json: {error}", "invalid_output") from error


async def _pass_manager(frame: Frame, prompt: str, output: Data) -> None:
    request = prompts.JUDGE_RESULT.format(task=prompt, result=as_text(output))
    manager = manager_on(frame.flow.manager_llm)
    verdict = await ask_for(frame, "manager", manager, request, VERDICT)
    frame.record(notes.MANAGER, notes.Verdict(approved=verdict["approved"]), verdict["reason"])
    if not verdict["approved"]:
        raise frame.fail(f"the manager rejected its output: {verdict['reason']}", "invalid_output")
