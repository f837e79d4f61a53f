"""`if` and `route`."""

from typing import Any

from msgspec import UNSET

from flowdeck.engine.agents.judging import ask_for
from flowdeck.engine.agents.structured import Labels
from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import as_text, shorten
from flowdeck.engine.execution import approvals
from flowdeck.engine.execution.approvers import approvers_at
from flowdeck.engine.execution.decisions import decide, method_of
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.function_calls import call_function
from flowdeck.engine.execution.pauses import Question, ask
from flowdeck.engine.execution.scope import PREVIOUS
from flowdeck.engine.flow.base import code_name, is_code
from flowdeck.engine.flow.gates import Choose
from flowdeck.engine.flow.steps import If, Route
from flowdeck.engine.journal import notes
from flowdeck.engine.language import prompts
from flowdeck.engine.language.conditions import RoutingConditionProtocol
from flowdeck.engine.language.keywords import pick_key
from flowdeck.engine.steps.control import run_group
from flowdeck.engine.steps.handlers import handles


@handles(If)
async def run_if(step: If, frame: Frame) -> StepResult:
    holds = await decide(frame, step.condition, branches=("then", "else"))
    await _run_branches(step, frame, ["then" if holds else "else"])
    return StepResult(UNSET)


@handles(Route)
async def run_route(step: Route, frame: Frame) -> StepResult:
    names = {key: plan.name for key, plan in zip(step.routes, frame.plan.children, strict=True)}
    # A function's, a model's and a person's choice are replayed from their own records.
    by_keyword = not (step.choose or step.decide or (step.by is not None and is_code(step.by)))
    if by_keyword and (recorded := frame.recorded(notes.ROUTE)):
        key_of = {name: key for key, name in names.items()}
        keys = [key_of[name] for name in recorded.values["taken"]]
    else:
        keys, why = await _select(step, frame)
        if not keys:
            keys = ["default"] if "default" in step.routes else []
            why += ", so the default is taken" if keys else ", and there is no default"
        frame.record(notes.ROUTE, notes.Decision(taken=[names[key] for key in keys]), why)
    await _run_branches(step, frame, keys)
    return StepResult(UNSET)


async def pick_targets(frame: Frame, selector: Any, stub: list[str]) -> list[str]:
    """The names that a function or a RoutingConditionProtocol object gives."""
    code = method_of(frame, selector, "get_target") if isinstance(selector, RoutingConditionProtocol) else selector
    picked = (await call_function(frame, "selector", code, stub=stub)).get("output")
    return [as_text(name) for name in (picked if isinstance(picked, list) else [picked]) if name is not None]


async def _run_branches(step: If | Route, frame: Frame, keys: list[str]) -> None:
    branches = step.branches()
    plans = dict(zip(branches, frame.plan.children, strict=True))
    for key in dict.fromkeys(keys):
        if key in branches:
            await run_group(branches[key], frame.at(plans[key].name, plans[key]))


async def _select(step: Route, frame: Frame) -> tuple[list[str], str]:
    if step.by is not None and is_code(step.by):
        picked = await pick_targets(frame, step.by, list(step.routes)[:1])
        if unknown := [name for name in picked if name not in step.routes]:
            raise frame.fail(f"the selector picked {unknown[0]!r}; the routes are {', '.join(step.routes)}")
        return picked, f"{code_name(step.by)}() picked {', '.join(picked) or 'nothing'}"
    text = as_text(frame.scope[PREVIOUS]) if step.by is None else frame.fill(step.by)
    if step.choose and await approvals.applies(frame, step.choose, "choose"):
        return await _ask_person(step, step.choose, frame, text)
    if step.decide:
        request = prompts.PICK_ROUTE.format(text=text or as_text(frame.scope["input"]))
        key = await ask_for(frame, step.decide.id or "decide", step.decide, request, Labels(list(step.routes)))
        return [key], f"{step.decide.name or 'the model'} decided on {key!r}"
    subject = "the previous output" if step.by is None else f"{step.by} ({shorten(text, 40)!r})"
    reading = pick_key(text, (key for key in step.routes if key != "default"))
    if reading.doubt:
        frame.warn(
            f"the text to route by is unclear: {reading.doubt}. Write `decide: AGENT` beside `route`, "
            "or `by` with a field of an `output_json`"
        )
    if reading.key is None:
        return [], f"no key is in {subject}"
    return [reading.key], f"the word {reading.key!r} is in {subject}"


async def _ask_person(step: Route, choose: Choose, frame: Frame, text: str) -> tuple[list[str], str]:
    question = Question(
        name="choose",
        kind="choose",
        message=frame.fill(choose.message),
        content=text,
        choices=list(step.routes),
        many=choose.many,
        on_reject=approvals.refusal_of(choose),
        gate=choose,
        approvers=approvers_at(frame, choose),
    )
    answer = await ask(frame, question, approvals.approved)
    approvals.require_approval(frame, question, answer)
    keys = answer.values.get("choice", [])
    return keys, f"{answer.by} chose {', '.join(keys)}" if keys else "nobody chose in time"
