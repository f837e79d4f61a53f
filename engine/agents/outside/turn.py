"""Carries out one turn of an outside agent: from a task to its answer, through as many prompts as that takes."""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any

from acp import schema

from flowdeck.engine.agents.outside.calls import ToolCalls
from flowdeck.engine.agents.outside.connection import AgentConnection, Event, PermissionRequest
from flowdeck.engine.agents.outside.process import AgentProcess, end_agents_of
from flowdeck.engine.agents.outside.program import AgentError, failure_text, find_program
from flowdeck.engine.agents.outside.replies import UNKNOWN_USAGE, Meter, Replies
from flowdeck.engine.agents.outside.session import Session
from flowdeck.engine.agents.structured import InvalidOutputError, conform
from flowdeck.engine.base.children import Owner
from flowdeck.engine.execution.effects import Outcome
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.agents import Agent
from flowdeck.engine.journal.events import Usage
from flowdeck.engine.journal.messages import RecordedReply
from flowdeck.engine.language import prompts

_MOST_REPAIRS = 2
# How long a question waits for the calls that are running, which would be cut off if the runner left.
_SETTLE_SECONDS = 20.0
_STOPS = {
    "max_tokens": "was cut short by its length limit. Ask it for less at a time",
    "max_turn_requests": "reached its own limit on model calls. `flowdeck resume` has it go on",
    "refusal": "refused the task. Word it otherwise",
    "cancelled": "stopped on its own before it had answered. `flowdeck resume` has it go on",
}


class OutsideTurn:
    def __init__(self, frame: Frame, agent: Agent, session: Session, model: str, output_type: Any) -> None:
        self._frame, self._agent, self._session, self._output_type = frame, agent, session, output_type
        self._replies = Replies(frame, model)
        self.calls = ToolCalls(frame, agent, self._replies.before_call)
        self._owner = Owner(frame.run.view.id, frame.address)
        self._meter: Meter | None = None
        # What came while a question waited for the running calls.
        self._put_off: deque[Event] = deque()
        self._repairs = 0

    async def take(self, *, was_cut_off: bool) -> Outcome:
        if self._session.state["is_busy"]:
            await end_agents_of(self._owner)
            self._replies.record(usage=UNKNOWN_USAGE)
            self._session.save(is_busy=False)
        self.calls.close_running()
        notices = [prompts.CUT_OFF] if was_cut_off else []
        try:
            while True:
                await self.calls.decide_waiting()
                if outcome := await self._in_new_process(notices):
                    self.calls.close_all()
                    return outcome
                notices = []
        except asyncio.CancelledError:
            if not self._frame.run.leaving:
                self.calls.close_all()
            raise

    async def _in_new_process(self, notices: list[str]) -> Outcome | None:
        """Gives None if the agent went away while its question was open."""
        frame, process = self._frame, None
        try:
            await self._require_budget()
            program = find_program(self._agent, frame.flow, frame.run.folder)
            process = await AgentProcess.start(program, self._owner)
            agent, is_sound = AgentConnection(process, program), True
            try:
                await self._session.open(agent)
                reply = await self._converse(agent, [*self._session.unsent(), *notices])
            except AgentError:
                is_sound = False
                raise
            finally:
                await self._stop(agent, process, gently=is_sound)
        except AgentError as error:
            stderr = process.stderr_tail(frame.run.hide) if process else ""
            said = f"\nIts last lines on stderr:\n{stderr}" if stderr else ""
            return Outcome(error=failure_text(self._agent, error) + said, stderr=stderr)
        return Outcome(reply[0], usage=reply[1]) if reply else None

    async def _converse(self, agent: AgentConnection, parts: list[str]) -> tuple[RecordedReply, Usage] | None:
        while True:
            parts = [part for part in (*parts, *self.calls.take_news()) if part] or [prompts.GO_ON]
            self._session.mark_sent()
            self._frame.run.journal.commit(sync=True)
            self._meter, self._replies.said_earlier = Meter(self._session.state["cost"]), ""
            agent.prompt([{"type": "text", "text": "\n\n".join(parts)}])
            if (stop := await self._follow(agent)) is None:
                return None
            self.calls.close_running()
            answer = self._replies.text.strip() or self._replies.said_earlier
            if (again := self._next_prompt(stop, answer)) is None:
                reply = self._replies.take()
                reply["text"] = reply["text"] if reply["text"].strip() else answer
                if self._output_type:
                    reply["value"] = conform(answer, self._output_type)
                return reply, self._read_meter()
            self._replies.record(usage=self._read_meter())
            await self._require_budget()
            parts = [again]

    def _next_prompt(self, stop: str, answer: str) -> str | None:
        """Gives None if the answer will do."""
        # Some agents end their turn at a refusal.
        gave_up = self.calls.has_refused and not self._replies.text.strip() and stop in ("end_turn", "cancelled")
        if self.calls.news:
            return ""
        if gave_up:
            return prompts.AFTER_REFUSAL
        if stop in _STOPS and not (stop == "cancelled" and self.calls.has_refused):
            raise AgentError(_STOPS[stop])
        try:
            if answer and self._output_type:
                conform(answer, self._output_type)
        except InvalidOutputError as misfit:
            problem, again = f"gave an answer that does not fit its schema: {misfit}", _repair(misfit)
        else:
            if answer:
                return None
            problem, again = "gave no answer", prompts.ANSWER_NOW
        self._repairs += 1
        if self._repairs > _MOST_REPAIRS:
            raise AgentError(f"{problem} (asked {self._repairs} times). Say more plainly what it is to answer")
        return again

    async def _follow(self, agent: AgentConnection) -> str | None:
        """Takes in a prompt's events, and gives its stop reason."""
        while True:
            if self._put_off:
                event = self._put_off.popleft()
            else:
                event = await agent.next_event(expects_silence=bool(self.calls.running))
            self._take(event)
            if isinstance(event, schema.PromptResponse):
                return event.stop_reason
            if isinstance(event, PermissionRequest):
                frame, is_repeat = self.calls.note_request(event)
                if self.calls.needs_person(frame):
                    await self._let_calls_finish(agent)
                if not await self.calls.answer(event, frame, is_repeat, agent):
                    return None

    async def _let_calls_finish(self, agent: AgentConnection) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETTLE_SECONDS):
                while self.calls.running and agent.is_at_work:
                    event = await agent.next_event(expects_silence=True)
                    if isinstance(event, PermissionRequest | schema.PromptResponse):
                        self._put_off.append(event)
                    else:
                        self._take(event)

    def _take(self, event: Event) -> None:
        assert self._meter
        self._meter.take(event)
        if isinstance(event, schema.AgentMessageChunk | schema.AgentThoughtChunk):
            self._replies.add(event)
        elif isinstance(event, schema.ToolCallUpdate):
            self.calls.update(event)
        elif isinstance(event, schema.AgentPlanUpdate):
            self.calls.show_plan(event)

    async def _stop(self, agent: AgentConnection, process: AgentProcess, *, gently: bool) -> None:
        try:
            if gently and agent.is_at_work:
                await agent.cancel()
            if self._meter:
                # What an agent says of its calls as it is stopped cannot be trusted: some report them as completed.
                for event in (*self._put_off, *agent.events_left()):
                    self._meter.take(event)
                self._replies.record(usage=self._read_meter())
                self._frame.run.journal.commit()
            self._put_off.clear()
            await agent.close()
        finally:
            await process.end(gently=gently)

    def _read_meter(self) -> Usage:
        assert self._meter
        meter, self._meter, run = self._meter, None, self._frame.run
        usage = meter.usage()
        self._session.save(is_busy=False, cost=meter.cost or self._session.state["cost"])
        for kind, is_unknown, what in (
            ("usd", usage.unpriced_calls, "cost"),
            ("tokens", usage.uncounted_calls, "tokens"),
        ):
            if is_unknown and kind in run.view.budget:
                name = self._agent.id or "an outside agent"
                run.warn(f"The {kind} budget cannot see {name}, which did not report its {what}. Set one on `calls`.")
        return usage

    async def _require_budget(self) -> None:
        # No place is held, since a prompt may wait hours for a person.
        async with self._frame.run.ledger.reserve():
            pass


def _repair(misfit: InvalidOutputError) -> str:
    return prompts.REPAIR.format(problem=misfit)
