"""A team's leader in `tasks` mode, and the board that it keeps."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from msgspec import UNSET, structs

from flowdeck.engine.agents.agent_loop import Assignment
from flowdeck.engine.agents.call_order import Job, PendingCall, run_together
from flowdeck.engine.agents.leaders import TEXT, Delegation, Leader, extras, parameters
from flowdeck.engine.agents.strategy import BadCallError, OfferedTool
from flowdeck.engine.agents.structured import InvalidOutputError, conform
from flowdeck.engine.base.data import Data, digest, shorten
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.strands import Strand
from flowdeck.engine.flow.agents import Team
from flowdeck.engine.journal import notes
from flowdeck.engine.language import prompts

_TEXTS = {"type": "array", "items": TEXT}
_STATUS = {"type": "string", "enum": ["pending", "in_progress", "completed", "failed"]}
_OPEN = ("pending", "in_progress", "blocked")


@dataclass(eq=False)
class _Task:
    id: str
    title: str
    description: str
    assignee: str
    depends_on: list["_Task"]
    state: str = "pending"
    result: str = ""
    notes: list[str] = field(default_factory=list)
    # The latest time that a member had it.
    delegation: Delegation | None = None

    @property
    def status(self) -> str:
        """Worked out each time, so a task is free as soon as what it depends on has completed."""
        waits = self.state == "pending" and any(task.state != "completed" for task in self.depends_on)
        return "blocked" if waits else self.state

    def __str__(self) -> str:
        return prompts.TASK.format(id=self.id, title=self.title, status=self.status)


class BoardLeader(Leader):
    answering_tool = "mark_all_complete"

    def __init__(
        self, frame: Frame, team: Team, assignment: Assignment, run_member: Callable[..., Awaitable[Data]]
    ) -> None:
        super().__init__(frame, team, assignment, run_member)
        self._tasks: dict[str, _Task] = {}
        self._summary: Data = UNSET
        self._changes = 0
        # It has asked to finish with tasks open, and has been told so.
        self._reminded = False

    def method(self) -> str:
        return prompts.BOARD

    def offers(self) -> list[OfferedTool]:
        task, member = {"task_id": TEXT}, self.member_id
        new = parameters({"title": TEXT}, {"description": TEXT, "assignee": member, "depends_on": _TEXTS})
        status = parameters(task | {"status": _STATUS}, {"result": TEXT})
        tools: list[tuple[str, str, Data, Callable[..., Awaitable[str]]]] = [
            ("create_task", prompts.CREATE_TASK, new, self._create),
            ("execute_task", prompts.EXECUTE_TASK, parameters(task, {"member_id": member}), self._execute_one),
            ("execute_tasks_parallel", prompts.EXECUTE_TASKS, parameters({"task_ids": _TEXTS}), self._execute),
            ("update_task_status", prompts.UPDATE_TASK, status, self._update),
            ("list_tasks", prompts.LIST_TASKS, parameters({}), self._list),
            ("add_task_note", prompts.NOTE_TASK, parameters(task | {"note": TEXT}), self._add_note),
            ("mark_all_complete", prompts.FINISH_BOARD, parameters({"summary": TEXT}), self._finish),
        ]
        return [
            OfferedTool(name, about, schema, partial(self._accept, method)) for name, about, schema, method in tools
        ]

    def conclude(self, turn: object) -> Data:
        if self._summary is not UNSET:
            self._finish_up()
        return self._summary

    def objection(self) -> str | None:
        self._fail_if_any_failed()
        if not self._reminded and (left := self._with_status(*_OPEN)):
            return prompts.CLOSE_TASKS_FIRST.format(tasks=left)
        self._finish_up()
        return None

    def reopen(self) -> None:
        super().reopen()
        self._summary, self._reminded = UNSET, False

    def left_undone(self) -> str:
        left = self._with_status(*_OPEN)
        return f"these tasks are still open: {left}" if left else super().left_undone()

    def stub(self, turn: int) -> Data:
        members = list(self.members)[: self.team.max_delegations]
        titles = {member: f"Work for {member}" for member in members}
        creations = [{"create_task": {"title": title, "assignee": member}} for member, title in titles.items()]
        execution = {"execute_tasks_parallel": {"task_ids": list(titles.values())}}
        return {"call": [*creations, execution]} if turn == 1 else None

    def _accept(self, method: Callable[..., Awaitable[str]], arguments: dict[str, Data]) -> PendingCall:
        async def job(strand: Strand) -> str:
            try:
                return await method(arguments, strand)
            except BadCallError as error:
                return prompts.BAD_CALL.format(reason=error)
            finally:
                self._show()

        # Each call sees the board as the one before it left it.
        return PendingCall.of(job, "alone")

    async def _create(self, arguments: dict[str, Data], _: Strand) -> str:
        title = arguments["title"].strip()
        task_id = digest(title.casefold())[:8]
        if task_id in self._tasks:
            return prompts.TASK_EXISTS.format(task=self._tasks[task_id])
        named = arguments.get("depends_on", [])
        # A task can depend only on earlier ones, so this is the one circle that could be asked for.
        if any(name == task_id or name.strip().casefold() == title.casefold() for name in named):
            raise BadCallError(prompts.TASK_CIRCULAR)
        needs = [self._find(name) for name in named]
        task = _Task(task_id, title, arguments.get("description", ""), arguments.get("assignee", ""), needs)
        self._tasks[task_id] = task
        ignored = extras(arguments, "title", "description", "assignee", "depends_on")
        return prompts.TASK_CREATED.format(task=task) + (ignored and prompts.ARGUMENTS_IGNORED.format(given=ignored))

    async def _execute_one(self, arguments: dict[str, Data], strand: Strand) -> str:
        return await self._execute({"task_ids": [arguments["task_id"]]}, strand, arguments.get("member_id", ""))

    async def _execute(self, arguments: dict[str, Data], strand: Strand, member_id: str = "") -> str:
        tasks = list(dict.fromkeys(map(self._find, arguments["task_ids"])))
        for task in tasks:
            if task.status in ("blocked", "completed"):
                needs = ", ".join(str(need) for need in task.depends_on if need.state != "completed")
                refusal = prompts.TASK_BLOCKED if needs else prompts.TASK_ALREADY_DONE
                raise BadCallError(refusal.format(task=task, needs=needs))
            if not (member_id or task.assignee):
                raise BadCallError(prompts.TASK_UNASSIGNED.format(task=task))
        self.spend(len(tasks))
        jobs = [self._job_for(task, member_id or task.assignee) for task in tasks]
        self._show()
        reports = await run_together(strand, jobs, self.team.max_workers)
        return "\n\n".join(reports) or prompts.NO_TASK_NAMED

    def _job_for(self, task: _Task, member_id: str) -> Job:
        task.assignee, task.state = member_id, "in_progress"
        given = [
            prompts.TASK_RESULT.format(title=need.title, result=need.result) for need in task.depends_on
        ] + task.notes
        text = f"{task.title}\n{task.description}" if task.description else task.title
        task.delegation = delegation = self.prepare(member_id, text, "\n\n".join(given))

        async def job(strand: Strand) -> str:
            task.result = await self.delegate(delegation, strand)
            task.state = "completed" if delegation.error is None else "failed"
            self._show()
            return f"{task}\n{task.result}"

        return job

    async def _update(self, arguments: dict[str, Data], _: Strand) -> str:
        task = self._find(arguments["task_id"])
        task.state, task.result = arguments["status"], arguments.get("result", task.result)
        return prompts.TASK_UPDATED.format(task=task)

    async def _list(self, arguments: dict[str, Data], _: Strand) -> str:
        lines = []
        for task in self._tasks.values():
            lines.append(prompts.LISTED_TASK.format(task=task, assignee=task.assignee or "none"))
            lines += [prompts.LISTED_DEPENDENCY.format(id=need.id) for need in task.depends_on]
            lines += [prompts.LISTED_RESULT.format(result=shorten(task.result, 200))] if task.result else []
            lines += [prompts.LISTED_NOTE.format(note=note) for note in task.notes[-3:]]
        return "\n".join(lines) or prompts.BOARD_EMPTY

    async def _add_note(self, arguments: dict[str, Data], _: Strand) -> str:
        (task := self._find(arguments["task_id"])).notes.append(arguments["note"])
        return prompts.TASK_NOTED.format(task=task)

    async def _finish(self, arguments: dict[str, Data], _: Strand) -> str:
        # A task that is blocked for good, by one that failed, is no reason to go on.
        if not self._reminded and (left := self._with_status("pending", "in_progress")):
            self._reminded = True
            raise BadCallError(prompts.TASKS_OPEN.format(tasks=left))
        try:
            self._summary = (
                conform(arguments["summary"], self.assignment.output_type)
                if self.assignment.output_type
                else arguments["summary"]
            )
        except InvalidOutputError as misfit:
            raise BadCallError(prompts.SUMMARY_INVALID.format(problem=misfit)) from misfit
        return prompts.BOARD_DONE

    def _find(self, name: str) -> _Task:
        """By id, or by title."""
        task = self._tasks.get(name.strip(" []")) or self._tasks.get(digest(name.strip().casefold())[:8])
        if task is None:
            known = ", ".join(map(str, self._tasks.values())) or "none yet"
            raise BadCallError(prompts.TASK_UNKNOWN.format(name=name, tasks=known))
        return task

    def _with_status(self, *statuses: str) -> str:
        return ", ".join(str(task) for task in self._tasks.values() if task.status in statuses)

    def _finish_up(self) -> None:
        self._fail_if_any_failed()
        if left := self._with_status(*_OPEN):
            self.frame.warn(f"the leader finished with tasks not done: {left}. Tell it in its `instructions` to do all")

    def _fail_if_any_failed(self) -> None:
        if not (failed := [task for task in self._tasks.values() if task.state == "failed"]):
            return
        # These failures end the team after all, so a retry or a resume must try them again.
        for node in (task.delegation.frame.node for task in failed if task.delegation):
            if node.ended and node.ended.handled:
                self.frame.run.emit(structs.replace(node.ended, handled=False))
        reasons = "; ".join(f"{task.title} ({task.result})" for task in failed)
        raise self.frame.fail(f"the team ended with failed tasks: {reasons}")

    def _show(self) -> None:
        """A replay passes through the board's earlier states, which the journal has no need of again."""
        self._changes += 1
        version = [sum(node.generation for node in self.frame.node.lineage()), self._changes]
        shown = self.frame.node.note(notes.BOARD)
        if not self.frame.run.leaving and (shown is None or shown.values["version"] < version):
            rows: list[notes.BoardTask] = [
                {
                    "id": task.id,
                    "title": task.title,
                    "assignee": task.assignee,
                    "status": task.status,
                    "depends_on": [need.id for need in task.depends_on],
                }
                for task in self._tasks.values()
            ]
            self.frame.record(notes.BOARD, notes.Board(tasks=rows, version=version))
