"""Task graphs: `sequential`, `workflow` and `hierarchical`."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import UNSET

from flowdeck.engine.agents.judging import ask_for, manager_on
from flowdeck.engine.agents.structured import Decision
from flowdeck.engine.base.context import StepResult
from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.execution.decisions import decide
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.flow.edges import plain_targets, start_of
from flowdeck.engine.flow.steps import AgentTeam, Task
from flowdeck.engine.journal import notes
from flowdeck.engine.language import near_misses, prompts
from flowdeck.engine.language.conditions import DictCondition
from flowdeck.engine.steps.branching import pick_targets
from flowdeck.engine.steps.fan_out import BRANCH_SEPARATOR, join_outputs
from flowdeck.engine.steps.handlers import handles
from flowdeck.engine.steps.interpreter import StepEnd, run_step


@handles(AgentTeam)
async def run_tasks(step: AgentTeam, frame: Frame) -> StepResult:
    graph = _Graph(step, frame)
    if step.process == "workflow":
        await graph.follow_edges()
    elif step.process == "hierarchical":
        await graph.follow_manager()
    else:
        for name in graph.tasks:
            await graph.visit(name)
    return StepResult(UNSET)


@dataclass(frozen=True)
class _Handover:
    """What a task passes along its edges."""

    sender: str
    output: Data
    output_names: Sequence[str]
    # A decision's reasons, for a task that it sends back.
    note: str | None = None


def _joined(handovers: list[_Handover]) -> _Handover:
    """What a task gets that several have led to."""
    outputs = list({as_text(each.output): each.output for each in handovers}.values())
    notes = dict.fromkeys(each.note for each in handovers if each.note is not None)
    return _Handover(
        sender=handovers[-1].sender,
        output=outputs[0] if len(outputs) == 1 else join_outputs(outputs, BRANCH_SEPARATOR),
        output_names=[name for each in handovers for name in each.output_names],
        note="\n".join(notes) if notes else None,
    )


class _Graph:
    def __init__(self, step: AgentTeam, frame: Frame) -> None:
        self._step, self._frame = step, frame
        self._plans = {plan.name: plan for plan in frame.plan.children}
        self.tasks = dict(zip(self._plans, step.tasks, strict=True))
        self._visits: Counter[str] = Counter()
        self._states = dict.fromkeys(self.tasks, "not started")
        # What each task last wrote, for when a decision sends it back.
        self._outputs: dict[str, Data] = {}

    async def visit(self, name: str, changes: dict[str, Data] | None = None, note: str | None = None) -> Frame | None:
        """The frame that the task ran in; None if it was skipped."""
        task, plan, frame = self.tasks[name], self._plans[name], self._frame
        self._visits[name] += 1
        most = task.max_visits or self._step.max_visits
        if (number := self._visits[name]) > most:
            raise frame.end_run("limit", f"{name} reached max_visits ({most})", "limit")
        inner = frame.at(name if number == 1 else f"{name}~{number}", plan)
        inner.first = self._visits.total() == 1
        if note is not None and name in self._outputs:
            inner.feedback += ((self._outputs[name], note),)
        if number > 1:
            inner.begin("visit", f"visit {number} of {most}")
        changes = dict(changes or {})
        if task.should_run is not None:
            changes["condition"] = task.should_run
        if task.task_type == "decision" and task.executor is None and not task.output_json:
            changes["output_json"] = Decision(list(task.routing.routes))
        ran = await run_step(task.model_copy(update=changes), inner) is StepEnd.RAN
        self._states[name] = "completed" if ran else "skipped"
        if ran:
            self._outputs[name] = frame.scope.previous
        return inner if ran else None

    async def follow_edges(self) -> None:
        scope = self._frame.scope
        queue = {start_of(self.tasks): [_Handover("", scope.previous, scope.previous_names)]}
        while queue:
            name = next((name for name in queue if not self._awaits_another(name, queue)), next(iter(queue)))
            handover = _joined(queue.pop(name))
            scope.previous, scope.previous_names = handover.output, handover.output_names
            ran = await self.visit(name, note=handover.note)
            targets, note = await self._targets(name, ran)
            if "exit" in targets:
                queue.clear()
            for target in targets:
                if target != "exit":
                    queue.setdefault(target, []).append(_Handover(name, scope.previous, scope.previous_names, note))

    def _awaits_another(self, name: str, queue: dict[str, list[_Handover]]) -> bool:
        """Whether it joins two branches, of which one is still on its way."""
        seen, pending = {queue[name][-1].sender}, [other for other in queue if other != name]
        while pending:
            if (reached := pending.pop()) == name:
                return True
            if reached not in seen and reached in self.tasks:
                seen.add(reached)
                pending += self.tasks[reached].targets
        return False

    async def _targets(self, name: str, ran: Frame | None) -> tuple[list[str], str | None]:
        """The tasks that come next, and a decision's reasons for a task that it sends back."""
        task, output = self.tasks[name], self._frame.scope.previous
        if ran is None or (task.routing is None and task.when is None):
            return plain_targets(self.tasks, name), None
        fields = output if isinstance(output, dict) else {"decision": output}
        frame = replace(ran, scope=Scope(self._frame.scope, fields))
        note = None
        if isinstance(task.routing, DictCondition):
            label = fields.get(task.routing.key)
            if not task.routing.evaluate(fields):
                _allow_default(frame, as_text(label), list(task.routing.routes))
            targets, why = task.routing.get_target(fields), f"decided {as_text(label)!r}"
            note = as_text(fields.get("response")) or why
        elif task.routing is not None:
            targets, why = await pick_targets(frame, task.routing, []), "its condition picked"
        else:
            holds = await decide(frame, task.when, notes.WHEN)
            target = task.then_task if holds else task.else_task
            targets, why = [target] if target else plain_targets(self.tasks, name), f"`when` is {str(holds).lower()}"
        if unknown := [target for target in targets if target not in self.tasks and target != "exit"]:
            raise frame.fail(f"there is no task {unknown[0]!r} to go on to")
        frame.record(notes.NEXT, notes.Next(targets=targets), f"{why} → {', '.join(targets) or 'nothing more'}")
        return targets, note

    async def follow_manager(self) -> None:
        agents = {task.agent.id: task.agent for task in self.tasks.values() if task.agent}
        agents |= {agent.id: agent for agent in self._step.agents}
        manager = manager_on(self._step.manager_llm or self._frame.flow.manager_llm)
        while left := [name for name, state in self._states.items() if state == "not started"]:
            number = self._visits.total() + 1
            request = prompts.PICK_TASK.format(board=self._board(), agents=", ".join(agents))
            order = await ask_for(self._frame, f"manager-{number}", manager, request, _order_schema(self.tasks, left))
            if order["action"] == "stop":
                remedy = "To have every task run, write `process: sequential`"
                self._frame.warn(f"the manager stopped with tasks not done: {', '.join(left)}. {remedy}")
                return
            name = order["task_id"]
            agent = agents.get(order.get("agent_name")) if self.tasks[name].agent else None
            owner = self.tasks[name].agent
            if owner and not agent and (named := order.get("agent_name")) and named not in (owner.name, owner.role):
                self._frame.warn(
                    f"the manager gave {name} to {named!r}, which is no agent's id, so its own agent did it. "
                    "List that agent under `agents`"
                )
            if ran := await self.visit(name, {"agent": agent} if agent else None):
                ran.record(notes.NEXT, notes.Next(), f"the manager picked it{f' for {agent.name}' if agent else ''}")

    def _board(self) -> str:
        return "".join(
            json.dumps({"task_id": name, "task": shorten(task.action, 300), "agent": _owner(task), "status": state})
            + "\n"
            for (name, task), state in zip(self.tasks.items(), self._states.values(), strict=True)
        )


def _allow_default(frame: Frame, decided: str, labels: list[str]) -> None:
    """For a decision that is none of the labels: fails without a `default`, and warns if it is nearly one."""
    if "default" not in labels:
        raise frame.fail(f"decided {shorten(decided, 40)!r}, which is not one of {', '.join(labels)}")
    with near_misses.noticing() as noticed:
        for label in labels:
            near_misses.check_unequal(decided, as_text(label))
    for near_miss in noticed:
        frame.warn(f"{near_miss}, so `default` is taken. Have the task give the label alone")


def _owner(task: Task) -> str:
    worker = task.agent or task.team
    return worker.id if worker else ""


def _order_schema(tasks: dict[str, Task], left: list[str]) -> dict[str, Data]:
    return {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": ["execute", "stop"]},
            "task_id": {"type": "string", "examples": left},
            "agent_name": {"type": "string"},
        },
        "required": ["action"],
        "if": {"properties": {"action": {"const": "execute"}}},
        "then": {"properties": {"task_id": {"enum": list(tasks)}}, "required": ["task_id"]},
    }
