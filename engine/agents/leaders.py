"""A team's leader, in the modes `coordinate`, `route` and `broadcast`."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial

from msgspec import UNSET

from flowdeck.engine.agents.agent_loop import Assignment
from flowdeck.engine.agents.call_order import PendingCall, run_together
from flowdeck.engine.agents.strategy import BadCallError, OfferedTool, Strategy
from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.execution.endings import record_ending, replay_failure
from flowdeck.engine.execution.exceptions import StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scope import Scope
from flowdeck.engine.execution.strands import Strand
from flowdeck.engine.flow.agents import Agent, Team
from flowdeck.engine.flow.plan import names_of
from flowdeck.engine.journal.payloads import (
    DelegationDetail,
)
from flowdeck.engine.language import prompts

TEXT = {"type": "string"}


@dataclass
class Delegation:
    member_id: str
    task: str
    frame: Frame
    # The task as the member gets it.
    prompt: str
    answer: Data = UNSET
    error: str | None = None

    @property
    def report(self) -> str:
        if self.error is not None:
            return prompts.MEMBER_FAILED.format(member=self.member_id, reason=self.error)
        return as_text(self.answer)

    @property
    def report_for_leader(self) -> str:
        """Adds what people said to the member or to those it leads, as its answer may follow that and not its task."""
        nodes = self.frame.node.walk() if self.frame.run.view.mailbox else ()
        redirects = [
            prompts.MEMBER_REDIRECTED.format(member=node.delegation["member"], text=event.text)
            for node in nodes
            if node.delegation
            for event in self.frame.run.view.mailbox.delivered_at(node.address)
        ]
        return "".join(redirects) + self.report


def parameters(required: dict[str, Data], optional: dict[str, Data] | None = None) -> dict[str, Data]:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def extras(arguments: dict[str, Data], *known: str) -> str:
    """What a leader wrote in arguments of its own invention, such as `context`, so that the member gets that too."""
    return "\n".join(f"{name}: {as_text(value)}" for name, value in arguments.items() if name not in known and value)


class Leader(Strategy):
    # Whether members answer in the team's stead, and so must give the shape that was asked of it.
    passes_output_type = False

    def __init__(
        self, frame: Frame, team: Team, assignment: Assignment, run_member: Callable[..., Awaitable[Data]]
    ) -> None:
        super().__init__(frame)
        self.team, self.assignment, self._run_member = team, assignment, run_member
        self.width = team.max_workers
        self.members = dict(team.roster())
        self.member_id = {"type": "string", "enum": list(self.members)}
        self._count = 0
        self._this_turn: list[Delegation] = []
        self._earlier: list[Delegation] = []

    def method(self) -> str:
        """Tells the leader how to use its tools."""
        raise NotImplementedError

    def briefing(self) -> str:
        roster = "".join(f"\n- {member_id}: {self._about(member)}" for member_id, member in self.members.items())
        return prompts.LEAD.format(method=self.method(), roster=roster)

    def cap(self) -> str | None:
        return f"max_delegations ({self._count})" if self._count >= self.team.max_delegations else None

    def reopen(self) -> None:
        self._count = 0

    def answer_from_calls(self) -> Data:
        turn, self._this_turn = self._this_turn, []
        for delegation in turn:
            if delegation.error is None:
                self.frame.scope.merge(delegation.frame.scope)
                self._earlier.append(delegation)
        return self.conclude(turn)

    def conclude(self, turn: list[Delegation]) -> Data:
        return UNSET

    def spend(self, delegations: int = 1) -> None:
        if self._count + delegations > self.team.max_delegations:
            raise BadCallError(prompts.TOO_MANY_DELEGATIONS.format(most=self.team.max_delegations))
        self._count += delegations

    def prepare(self, member_id: str, task: str, given: str = "") -> Delegation:
        """`given` is further material that the member gets along with its task."""
        shared = self._earlier if self.team.share_member_interactions else []
        parts = [
            prompts.EARLIER_DELEGATION.format(member=done.member_id, task=done.task, answer=done.report)
            for done in shared
        ]
        parts += [task if self.team.determine_input_for_members and task.strip() else self.assignment.prompt, given]
        frame = self.child(member_id)
        frame.scope = Scope(self.frame.scope)
        self._this_turn.append(delegation := Delegation(member_id, task, frame, "\n\n".join(filter(None, parts))))
        return delegation

    async def delegate(self, delegation: Delegation, strand: Strand) -> str:
        frame, member = delegation.frame, self.members[delegation.member_id]
        frame.strand = strand
        detail: DelegationDetail = {
            "team": self.team.name,
            "leader": self.team.leader.name or "leader",
            "member": delegation.member_id,
            "task": delegation.task,
        }
        frame.begin("delegation", detail=detail)
        output_type = self.assignment.output_type if self.passes_output_type else None
        try:
            replay_failure(frame)
            delegation.answer = await self._run_member(
                frame,
                member,
                delegation.prompt,
                output_type=output_type,
                inherited=self.assignment.inherited,
                names=(*names_of(member, delegation.member_id), *self.assignment.names),
                attached=self.assignment.attached if self.team.share_attachments else (),
            )
            frame.end(output=delegation.answer)
        except BaseException as ending:
            record_ending(frame, ending, handled=True)
            if not isinstance(ending, StepFailed):
                raise
            delegation.error = str(ending).removeprefix(f"{frame.address}: ")
            advice = "Mend the cause, or give the member `fallbacks` under `llm`"
            frame.run.warn(
                f"A member failed, and its leader was told: {ending}. {advice}", frame.address, topic="member"
            )
        return delegation.report_for_leader

    def _about(self, member: Agent | Team) -> str:
        if isinstance(member, Team):
            return self.frame.fill(member.description) or prompts.MEMBER_TEAM.format(
                members=", ".join(dict(member.roster()))
            )
        said = [member.description or member.role, member.goal or member.instructions]
        tools = prompts.MEMBER_TOOLS.format(tools=", ".join(use.name for use in member.tools)) if member.tools else ""
        return shorten(self.frame.fill(". ".join(filter(None, said))), 300) + tools


class CoordinatingLeader(Leader):
    def method(self) -> str:
        return prompts.COORDINATE

    def offers(self) -> list[OfferedTool]:
        arguments = parameters({"member_id": self.member_id, "task": TEXT})
        return [OfferedTool("delegate_task_to_member", prompts.DELEGATE_TO_ONE, arguments, self._accept)]

    def _accept(self, arguments: dict[str, Data]) -> PendingCall:
        self.spend()
        delegation = self.prepare(arguments["member_id"], arguments["task"], extras(arguments, "member_id", "task"))
        return PendingCall.of(partial(self.delegate, delegation), "delegation")

    def stub(self, turn: int) -> Data:
        members = list(self.members)[: 1 if self.passes_output_type else self.team.max_delegations]
        return {"delegate": dict.fromkeys(members, shorten(self.assignment.prompt, 200))} if turn == 1 else None


class RoutingLeader(CoordinatingLeader):
    passes_output_type = True

    def method(self) -> str:
        return prompts.ROUTE

    def conclude(self, turn: list[Delegation]) -> Data:
        if not turn or any(delegation.error is not None for delegation in turn):
            return UNSET
        if self.assignment.output_type and any(delegation.answer != turn[0].answer for delegation in turn):
            self.frame.warn(
                f"several members answered, and `output_json` takes only the answer of {turn[0].member_id}. "
                "Write `mode: coordinate` to have the leader combine them"
            )
        if len(turn) == 1 or self.assignment.output_type:
            return turn[0].answer
        return labelled((each.member_id, each.report) for each in turn)


class BroadcastLeader(Leader):
    def method(self) -> str:
        return prompts.BROADCAST

    def offers(self) -> list[OfferedTool]:
        return [
            OfferedTool("delegate_task_to_members", prompts.DELEGATE_TO_ALL, parameters({"task": TEXT}), self._accept)
        ]

    def _accept(self, arguments: dict[str, Data]) -> PendingCall:
        self.spend()
        delegations = [
            self.prepare(member_id, arguments["task"], extras(arguments, "task")) for member_id in self.members
        ]

        async def job(strand: Strand) -> str:
            await run_together(strand, [partial(self.delegate, each) for each in delegations], self.team.max_workers)
            return labelled((each.member_id, each.report_for_leader) for each in delegations)

        return PendingCall.of(job, "delegation")

    def stub(self, turn: int) -> Data:
        return {"delegate": shorten(self.assignment.prompt, 200)} if turn == 1 else None


def labelled(reports: Iterable[tuple[str, str]]) -> str:
    return "\n\n".join(f"## {member_id}\n{report}" for member_id, report in reports)
