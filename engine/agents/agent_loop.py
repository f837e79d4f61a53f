"""The one tool-calling loop. An agent alone and a team's leader differ only in what they are offered."""

import json
from dataclasses import dataclass
from typing import Any, Self

from msgspec import UNSET

from flowdeck.engine.agents.attachments import task_message
from flowdeck.engine.agents.compaction import Compactor
from flowdeck.engine.agents.conversation import Conversation, Earlier, call_name
from flowdeck.engine.agents.inbox import Inbox
from flowdeck.engine.agents.recall import RECALL, recall_offer
from flowdeck.engine.agents.replies import assistant_message, run_calls
from flowdeck.engine.agents.settings import history_key, llm_for
from flowdeck.engine.agents.strategy import OfferedTool, Strategy
from flowdeck.engine.agents.structured import json_schema
from flowdeck.engine.agents.summaries import was_too_long
from flowdeck.engine.agents.tool_calls import tool_offers, warn_of_failures
from flowdeck.engine.agents.turns import Turn
from flowdeck.engine.base.data import Data
from flowdeck.engine.execution.debugger import hold_before_call
from flowdeck.engine.execution.exceptions import StepFailed
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.samples import sample_of
from flowdeck.engine.flow.agents import LLM, Agent
from flowdeck.engine.journal.messages import (
    AttachedFile,
    Message,
    RecordedReply,
)
from flowdeck.engine.language import prompts
from flowdeck.engine.models.base import ModelRequest


@dataclass(frozen=True)
class Assignment:
    prompt: str
    # What the answer must fit; see `structured`.
    output_type: Any = None
    # The names that a script may list its replies under.
    script_keys: tuple[str, ...] = ()
    # The model of the team that it works for.
    inherited: LLM | None = None
    # In a follow-up: the conversation that it goes on from.
    earlier: Earlier | None = None
    attached: tuple[AttachedFile, ...] = ()
    # What a fork may call the agent, nearest first. Empty: its id and its name.
    names: tuple[str, ...] = ()


async def converse(frame: Frame, agent: Agent, assignment: Assignment, strategy: Strategy | None = None) -> Data:
    loop = await AgentLoop.open(frame, agent, assignment, strategy)
    return await loop.answer()


class AgentLoop:
    """One conversation. `answer` takes it to the agent's answer, and `go_on` from there to another."""

    def __init__(
        self, frame: Frame, agent: Agent, assignment: Assignment, strategy: Strategy, offers: list[OfferedTool]
    ) -> None:
        self._frame, self._agent, self._assignment, self._strategy = frame, agent, assignment, strategy
        self._offers = {offer.name: offer for offer in offers}
        briefings = dict.fromkeys(offer.briefing for offer in offers)
        system = "\n\n".join(filter(None, (_system_prompt(frame, agent), strategy.briefing(), *briefings)))
        history = frame.scope.histories.get(history_key(frame, agent)) if agent.history else None
        task = task_message(assignment.prompt, assignment.attached, _schema_note(assignment.output_type))
        self._conversation = Conversation(system, history, task, assignment.earlier)
        self._llm = llm_for(frame, agent, assignment.inherited, assignment.names)
        self._inbox = Inbox(frame, self._conversation)
        self._compactor = Compactor(frame, self._conversation, self._llm, enabled=agent.compact)
        self._turn = 0

    @classmethod
    async def open(cls, frame: Frame, agent: Agent, assignment: Assignment, strategy: Strategy | None = None) -> Self:
        strategy = strategy or Strategy(frame)
        return cls(frame, agent, assignment, strategy, [*await tool_offers(frame, agent, strategy), *strategy.offers()])

    async def answer(self) -> Data:
        """Gives the agent's answer. A person's message that comes just before it sets the agent to work again."""
        frame, conversation = self._frame, self._conversation
        answer = await self._work()
        while self._inbox.reopens(self._turn):
            self._strategy.reopen()
            answer = await self._work()
        warn_of_failures(frame)
        if self._agent.history:
            last = conversation.messages[-1]
            said = last.text if last.role == "assistant" else json.dumps(answer)
            history = conversation.history_after(said, frame.address, self._inbox.told)
            frame.scope.histories = {**frame.scope.histories, history_key(frame, self._agent): history}
        return answer

    async def go_on(self, message: Message) -> Data:
        """Adds one more user message after an answer, and gives the next answer. A replay must add the same."""
        self._conversation.messages.append(message)
        self._strategy.reopen()
        return await self.answer()

    async def _work(self) -> Data:
        """Takes turns until there is an answer. `max_iter` counts from here."""
        frame, strategy, messages = self._frame, self._strategy, self._conversation.messages
        most, cap = self._agent.max_iter, None
        last_turn = self._turn + most
        while True:
            self._turn += 1
            reply = await self._ask_model()
            if reply["tool_calls"]:
                if not cap or all(call["name"] == strategy.answering_tool for call in reply["tool_calls"]):
                    messages += await run_calls(reply, self._offers, strategy)
                    if (answer := strategy.answer_from_calls()) is not UNSET:
                        return answer
            else:
                messages.append(assistant_message(reply, []))
                if not (objection := strategy.objection()):
                    return reply["value"] if self._assignment.output_type else reply["text"]
                messages.append(Message.of("user", objection))
            if cap:
                raise frame.end_run("limit", f"reached {cap}, and {strategy.left_undone()}", "limit")
            if cap := strategy.cap() or (f"max_iter ({most})" if self._turn >= last_turn else None):
                frame.warn(f"reached {cap}, so the model had one last turn to answer. Raise it if the work needs more")
                messages[-1] = messages[-1].followed_by(prompts.LAST_TURN.format(cap=cap))

    async def _ask_model(self) -> RecordedReply:
        """Makes this turn's call, and makes it again after `say --now` or a refusal for its length."""
        frame, turn, conversation, compactor = self._frame, self._turn, self._conversation, self._compactor
        if not _has_reply(frame, turn):
            await hold_before_call(frame, "model call")
        while True:
            is_new = not _has_reply(frame, turn)
            compactor.replay(turn)
            self._inbox.before_call(turn, is_new=is_new)
            if is_new and await compactor.make_room(turn, self._tools()):
                # Messages may have come while the summary was written.
                self._inbox.before_call(turn, is_new=True)
            request = self._request()
            call = Turn(frame, turn, request, self._assignment.output_type, conversation)
            try:
                reply = await self._inbox.unless_interrupted(call.take())
            except StepFailed:
                if was_too_long(frame.node) and await compactor.make_room(turn, request.tools, refused=True):
                    continue
                raise
            if reply:
                conversation.mark_recorded()
                compactor.note_answered(turn, request.messages)
                return reply

    def _request(self) -> ModelRequest:
        frame, assignment = self._frame, self._assignment
        stub = (self._strategy.stub(self._turn) or _stub(assignment)) if frame.run.script else None
        keys = (frame.address, *assignment.script_keys)
        return ModelRequest(self._llm, self._conversation.visible(), self._tools(), script_keys=keys, stub=stub)

    def _tools(self) -> list[dict[str, Data]]:
        # Offered no sooner, as a change of tools empties a provider's cache, which compaction does anyway.
        if self._conversation.compacted and self._offers and RECALL not in self._offers:
            self._offers[RECALL] = recall_offer(self._conversation, self._strategy)
        return [offer.specification for offer in self._offers.values()]


def _has_reply(frame: Frame, turn: int) -> bool:
    last = frame.node.latest_attempt(call_name(turn))
    return last is not None and last.ended is not None and last.ended.error is None


def _system_prompt(frame: Frame, agent: Agent) -> str:
    role = agent.role and prompts.ROLE.format(role=agent.role)
    goal = agent.goal and prompts.GOAL.format(goal=agent.goal)
    parts = dict.fromkeys(part.strip() for part in (agent.backstory, agent.instructions, role, goal) if part.strip())
    return "\n\n".join(map(frame.fill, parts)) or prompts.DEFAULT_SYSTEM


def _schema_note(output_type: Any) -> str:
    if not output_type:
        return ""
    return prompts.ANSWER_AS_JSON.format(schema=json.dumps(json_schema(output_type), ensure_ascii=False))


def _stub(assignment: Assignment) -> Data:
    if assignment.output_type:
        return {"json": sample_of(json_schema(assignment.output_type))}
    name = next(filter(None, assignment.script_keys), "the model")
    return f"[rehearsal reply of {name}]"
