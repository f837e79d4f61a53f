"""The conversation of an `acp` agent: the agent loop, with the agent's own program taking each turn."""

import math
from functools import partial
from importlib import import_module

from flowdeck.engine.agents.agent_loop import AgentLoop, Assignment
from flowdeck.engine.agents.conversation import call_name
from flowdeck.engine.agents.outside.program import AgentError, failure_text, find_program, short_name
from flowdeck.engine.agents.strategy import Strategy
from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.base.file_states import FileUse
from flowdeck.engine.base.threads import in_thread
from flowdeck.engine.execution.debugger import hold_before_call
from flowdeck.engine.execution.effects import Effect, Outcome, from_script, perform
from flowdeck.engine.execution.file_writes import take_over
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.repeating import ask_about_earlier_cut_off, ask_before_repeating
from flowdeck.engine.execution.reuse_decision import decide_reuse
from flowdeck.engine.flow.agents import LLM, Agent, ToolUse
from flowdeck.engine.flow.known_agents import KNOWN_AGENTS
from flowdeck.engine.journal import events as ev, notes
from flowdeck.engine.journal.file_records import digest_of
from flowdeck.engine.journal.messages import Attachment, Message, RecordedReply
from flowdeck.engine.journal.nodes import Attempt, Node
from flowdeck.engine.journal.view import RunView
from flowdeck.engine.models.base import ModelRequest

_STAND_IN_TOOLS = ("read_file", "write_file", "edit_file")


async def open_outside(frame: Frame, agent: Agent, assignment: Assignment) -> AgentLoop:
    if frame.run.script:
        return await AgentLoop.open(frame, _stand_in(agent), assignment)
    return OutsideLoop(frame, _filled(frame, agent), assignment, Strategy(frame), [])


def _filled(frame: Frame, agent: Agent) -> Agent:
    """Fills the placeholders in `acp`. A value is never split into the words of a command."""
    if isinstance(agent.acp, list):
        return agent.model_copy(update={"acp": list(map(frame.fill, agent.acp))})
    name = frame.fill(agent.acp or "")
    if name != agent.acp and name not in KNOWN_AGENTS:
        known = ", ".join(KNOWN_AGENTS)
        raise frame.fail(f"`acp` came out as {name!r}, which is none of {known}. Write any other command as a list")
    return agent.model_copy(update={"acp": name})


def _stand_in(agent: Agent) -> Agent:
    """In a rehearsal it is an ordinary agent with the coding tools, so that a script can play its calls too."""
    commands = ToolUse(name="run_command", allow=[*agent.allow, *(rule for use in agent.tools for rule in use.allow)])
    servers = [use for use in agent.tools if use.name != commands.name]
    tools = [*(ToolUse(name=name) for name in _STAND_IN_TOOLS), commands, *servers]
    return agent.model_copy(update={"acp": None, "tools": tools})


class OutsideLoop(AgentLoop):
    @property
    def _model(self) -> str:
        return f"acp/{short_name(self._agent)}"

    async def _work(self) -> Data:
        frame, conversation = self._frame, self._conversation
        self._turn += 1
        reply: RecordedReply | None = None
        while reply is None:
            last = frame.node.latest_attempt(call_name(self._turn))
            is_new = not (last and last.ended and last.ended.error is None)
            if is_new and not last:
                await hold_before_call(frame, "model call")
            self._inbox.before_call(self._turn, is_new=is_new)
            effect = self._effect()
            if last and is_new and _is_in_doubt(frame.node, last):
                await ask_before_repeating(frame, self._shown(effect), len(frame.node.attempts), cut_off=True)
            elif not last and _was_cut_off_earlier(frame, effect):
                await ask_about_earlier_cut_off(frame, self._shown(effect))
            reply = await self._inbox.unless_interrupted(perform(frame, effect, partial(self._act, last)))
            if reply is None:
                self._record_dropped(effect)
        self._take_over_writes(reply)
        conversation.mark_recorded()
        conversation.messages.append(Message.of("assistant", reply["text"]))
        return reply["value"] if self._assignment.output_type else reply["text"].strip()

    def _effect(self) -> Effect:
        agent, messages = self._agent, self._conversation.messages
        fingerprint = digest([agent.acp, [message.as_chat() for message in messages]])
        call = ModelRequest(LLM(model=self._model), messages, [])
        effect = Effect(
            call_name(self._turn), "model", fingerprint, from_script((), None), self._conversation.describe(call)
        )
        effect.call, effect.output_type = call, self._assignment.output_type
        # With `files`, a rerun treats it as something that may read or change any file.
        effect.files, effect.source = FileUse(), digest([agent.env, [use.name for use in agent.tools]])
        return effect

    def _shown(self, effect: Effect) -> Effect:
        """Gives the effect as a person is asked about it."""
        task = next(message.text for message in reversed(self._conversation.messages) if message.role == "user")
        about = {"agent": self._agent.id or self._model, "task": task}
        # A member that is skipped has failed, as a tool has, and its leader is told.
        kind = "tool" if self._frame.node.kind in ("delegation", "decision") else effect.kind
        return Effect(effect.name, kind, effect.fingerprint, effect.stub, about)

    async def _act(self, last: Attempt | None) -> Outcome:
        frame, agent, earlier = self._frame, self._agent, self._assignment.earlier
        try:
            find_program(agent, frame.flow, frame.run.folder)
            self._refuse_attachments()
        except AgentError as error:
            return Outcome(error=failure_text(agent, error))
        for guard in frame.scope.guards:
            await guard(frame)
        # The protocol's package takes most of a second to import.
        await in_thread(partial(import_module, "flowdeck.engine.agents.outside.turn"))
        from flowdeck.engine.agents.outside.session import Session
        from flowdeck.engine.agents.outside.turn import OutsideTurn

        session = Session(frame, self._conversation, earlier.session if earlier else None)
        turn = OutsideTurn(frame, agent, session, self._model, self._assignment.output_type)
        was_at_work = last is not None and _was_prompted(frame.node, last)
        outcome = await turn.take(was_cut_off=was_at_work and (bool(turn.calls.running) or not turn.calls.waiting))
        writes = self._writes_in(frame.run.view, frame.address)
        outcome.changes = _changes_of(writes)
        if outcome.result:
            outcome.result["writes"] = [write.id for write in writes]
        return outcome

    def _refuse_attachments(self) -> None:
        for message in self._conversation.messages:
            for attachment in message.parts_of(Attachment):
                raise AgentError(f"takes no attachment, such as {attachment.name}. Name the file's path in its task")

    def _writes_in(self, view: RunView, address: str) -> list[ev.FileWritten]:
        """Lists the changes that this turn's calls made, in any runner."""
        first = next(tried for tried in view.nodes[address].attempts if tried.name == call_name(self._turn))
        since = first.started.at if first.started else 0
        own = (write for write in view.file_writes.values() if write.address.rpartition("/")[0] == address)
        return [write for write in own if write.at >= since]

    def _take_over_writes(self, reply: RecordedReply) -> None:
        for view in self._frame.run.earlier.views if self._frame.run.earlier else ():
            for write_id in reply.get("writes", ()):
                if write_id in view.file_writes:
                    take_over(self._frame, view.file_writes[write_id])

    def _record_dropped(self, effect: Effect) -> None:
        """A turn that a person's message interrupted was not cut off."""
        self._frame.run.emit(
            ev.EffectEnded(
                address=self._frame.address,
                name=effect.name,
                kind="model",
                fingerprint="",
                error="a message interrupted the turn",
                fault="dropped",
            )
        )


def _was_cut_off_earlier(frame: Frame, effect: Effect) -> bool:
    """Says whether a rerun would repeat a turn that a resume of the earlier run would ask about."""
    view = frame.run.earlier.cut_off(effect.fingerprint) if frame.run.earlier else None
    if view is None or decide_reuse(frame, effect).earlier:
        return False
    lasts = ((node, node.attempts[-1]) for node in view.nodes.values() if node.attempts)
    turns = [(node, last) for node, last in lasts if last.started and last.started.fingerprint == effect.fingerprint]
    # With no turn, that run was a rerun too, and never settled the doubt.
    return not turns or any(_is_in_doubt(node, last) for node, last in turns)


def _was_prompted(node: Node, last: Attempt) -> bool:
    session = node.note(notes.SESSION)
    starts = (tried.started.at for tried in node.attempts if tried.name == last.name and tried.started)
    return session is not None and session.at >= next(starts, math.inf)


def _is_in_doubt(node: Node, last: Attempt) -> bool:
    """Says whether the agent was cut off at work, and not before its prompt or while it only waited for an answer."""
    if last.ended or last.superseded or not _was_prompted(node, last):
        return False
    calls = (child for child in node.children if child.kind == "tool" and child.state == "running")
    stages = {note.values["stage"] if (note := call.note(notes.REQUESTED)) else "unasked" for call in calls}
    return "asked" not in stages or bool(stages & {"allowed", "unasked"})


def _changes_of(writes: list[ev.FileWritten]) -> dict[str, ev.FileChange]:
    changes: dict[str, ev.FileChange] = {}
    for write in writes:
        before = changes[write.path].before if write.path in changes else digest_of(write.before)
        changes[write.path] = ev.FileChange(before=before, after=digest_of(write.after), at=write.at)
    return changes
