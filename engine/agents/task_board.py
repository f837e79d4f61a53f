"""A team's leader in `tasks` mode, and the board that it keeps."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from msgspec import UNSET, structs

from flowdeck.engine.agents.agent_loop import Assignment
from flowdeck.engine.agents.leaders import TEXT, Delegation, Leader, parameters
from flowdeck.engine.agents.strategy import BadCallError, OfferedTool, PendingCall, run_all
from flowdeck.engine.agents.structured import InvalidOutputError, conform
from flowdeck.engine.base.data import Data, digest, shorten
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.strands import Strand
from flowdeck.engine.flow.agents import Team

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
        return f"[{self.id}] {self.title} (status: {self.status})"


class BoardLeader(Leader):
    method = (
        "Break the work into tasks with create_task, have members do them with execute_task or "
        "execute_tasks_parallel, and end with mark_all_complete, whose summary is the final answer."
    )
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

    def offers(self) -> list[OfferedTool]:
        task, member = {"task_id": TEXT}, self.member_id
        new = parameters({"title": TEXT}, {"description": TEXT, "assignee": member, "depends_on": _TEXTS})
        status = parameters(task | {"status": _STATUS}, {"result": TEXT})
        tools: list[tuple[str, str, Data, Callable[..., Awaitable[str]]]] = [
            ("create_task", "Add a task. depends_on lists ids of earlier tasks.", new, self._create),
            ("execute_task", "Have a member do a task.", parameters(task, {"member_id": member}), self._execute_one),
            ("execute_tasks_parallel", "Do assigned tasks at once.", parameters({"task_ids": _TEXTS}), self._execute),
            ("update_task_status", "Set a task's status by hand.", status, self._update),
            ("list_tasks", "Show the board.", parameters({}), self._list),
            ("add_task_note", "Add a note to a task.", parameters(task | {"note": TEXT}), self._add_note),
            ("mark_all_complete", "Finish, with the final answer.", parameters({"summary": TEXT}), self._finish),
        ]
        return [
            OfferedTool(name, about, schema, partial(self._accept, method)) for name, about, schema, method in tools
        ]

    async def run_jobs(self, jobs: list[PendingCall]) -> list[str]:
        """Each call sees the board as the one before it left it, even if that one had to wait for a person."""
        return [await job(self.frame.strand) for job in jobs]

    def conclude(self, turn: object) -> Data:
        if self._summary is not UNSET:
            self._finish_up()
        return self._summary

    def objection(self) -> str | None:
        self._fail_if_any_failed()
        if not self._reminded and (left := self._with_status(*_OPEN)):
            return f"These tasks are still open: {left}. Execute them, or close them with update_task_status."
        self._finish_up()
        return None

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
                return f"Error: {error}."
            finally:
                self._show()

        return job

    async def _create(self, arguments: dict[str, Data], _: Strand) -> str:
        title = arguments["title"].strip()
        task_id = digest(title.casefold())[:8]
        if task_id in self._tasks:
            return f"That task exists already: {self._tasks[task_id]}"
        named = arguments.get("depends_on", [])
        # A task can depend only on earlier ones, so this is the one circle that could be asked for.
        if any(name == task_id or name.strip().casefold() == title.casefold() for name in named):
            raise BadCallError("a task cannot depend on itself; that is circular")
        needs = [self._find(name) for name in named]
        task = _Task(task_id, title, arguments.get("description", ""), arguments.get("assignee", ""), needs)
        self._tasks[task_id] = task
        return f"Task created: {task}"

    async def _execute_one(self, arguments: dict[str, Data], strand: Strand) -> str:
        return await self._execute({"task_ids": [arguments["task_id"]]}, strand, arguments.get("member_id", ""))

    async def _execute(self, arguments: dict[str, Data], strand: Strand, member_id: str = "") -> str:
        tasks = list(dict.fromkeys(map(self._find, arguments["task_ids"])))
        for task in tasks:
            if task.status in ("blocked", "completed"):
                needs = ", ".join(str(need) for need in task.depends_on if need.state != "completed")
                raise BadCallError(f"{task} cannot run" + (f"; it waits for {needs}" if needs else " again"))
            if not (member_id or task.assignee):
                raise BadCallError(f"{task} has no assignee; use execute_task with a member_id")
        self.spend(len(tasks))
        jobs = [self._job_for(task, member_id or task.assignee) for task in tasks]
        self._show()
        reports = await run_all(strand, jobs, self.team.max_workers)
        return "\n\n".join(reports) or "No task was named."

    def _job_for(self, task: _Task, member_id: str) -> PendingCall:
        task.assignee, task.state = member_id, "in_progress"
        given = [f"Result of {need.title}:\n{need.result}" for need in task.depends_on] + task.notes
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
        return f"Task updated: {task}"

    async def _list(self, arguments: dict[str, Data], _: Strand) -> str:
        lines = []
        for task in self._tasks.values():
            lines.append(f"{task} assignee: {task.assignee or 'none'}")
            lines += [f"  depends on: {need.id}" for need in task.depends_on]
            lines += [f"  result: {shorten(task.result, 200)}"] if task.result else []
            lines += [f"  note: {note}" for note in task.notes[-3:]]
        return "\n".join(lines) or "The board is empty."

    async def _add_note(self, arguments: dict[str, Data], _: Strand) -> str:
        (task := self._find(arguments["task_id"])).notes.append(arguments["note"])
        return f"Note added to {task}"

    async def _finish(self, arguments: dict[str, Data], _: Strand) -> str:
        # A task that is blocked for good, by one that failed, is no reason to go on.
        if not self._reminded and (left := self._with_status("pending", "in_progress")):
            self._reminded = True
            raise BadCallError(f"these tasks are still open: {left}")
        try:
            self._summary = (
                conform(arguments["summary"], self.assignment.output_type)
                if self.assignment.output_type
                else arguments["summary"]
            )
        except InvalidOutputError as misfit:
            raise BadCallError(f"the summary must be JSON that fits the schema: {misfit}") from misfit
        return "Done."

    def _find(self, name: str) -> _Task:
        """By id, or by title."""
        task = self._tasks.get(name.strip(" []")) or self._tasks.get(digest(name.strip().casefold())[:8])
        if task is None:
            known = ", ".join(map(str, self._tasks.values())) or "none yet"
            raise BadCallError(f"unknown task {name!r}. The tasks are: {known}")
        return task

    def _with_status(self, *statuses: str) -> str:
        return ", ".join(str(task) for task in self._tasks.values() if task.status in statuses)

    def _finish_up(self) -> None:
        self._fail_if_any_failed()
        if left := self._with_status(*_OPEN):
            self.frame.warn(f"the leader finished with tasks not done: {left}")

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
        shown = self.frame.node.note("board")
        if not self.frame.run.leaving and (shown is None or shown.values["version"] < version):
            rows = [
                {
                    "id": task.id,
                    "title": task.title,
                    "assignee": task.assignee,
                    "status": task.status,
                    "depends_on": [need.id for need in task.depends_on],
                }
                for task in self._tasks.values()
            ]
            self.frame.note("board", tasks=rows, version=version)
