"""Keeps an outside agent's tool calls as nodes, and answers its permission requests.

A request's node goes through the stages of `notes.Requested`. Each is committed before the agent hears of it, so an
answer is applied once however often the runner dies.
"""

import time
from collections.abc import Callable
from typing import Any

from acp import schema

from flowdeck.engine.agents.outside import confirming
from flowdeck.engine.agents.outside.changes import ChangeRecorder, record_from_stored, store_files
from flowdeck.engine.agents.outside.confirming import Verdict, request_at
from flowdeck.engine.agents.outside.connection import AgentConnection, PermissionRequest
from flowdeck.engine.agents.outside.edits import content_of
from flowdeck.engine.agents.outside.program import AgentError, short_name
from flowdeck.engine.agents.outside.reports import ReportedCall
from flowdeck.engine.base.data import shorten, to_data
from flowdeck.engine.base.limits import MAX_TOOL_RESULT_CHARS
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.flow.agents import Agent
from flowdeck.engine.journal import events as ev, notes
from flowdeck.engine.journal.payloads import ToolDetail

_MARKS = {"completed": "[x]", "in_progress": "[>]", "pending": "[ ]"}
_CHANGED_MEANWHILE = "the file has changed since the diff was made, so read it again"


class ToolCalls:
    """The calls of one turn. `before_node` is called before each new node, to end the text that led up to it."""

    def __init__(self, frame: Frame, agent: Agent, before_node: Callable[[ToolDetail], None]) -> None:
        self._frame, self._before_node = frame, before_node
        self._name = agent.id or short_name(agent)
        self._rules = [*agent.allow, *(rule for use in agent.tools for rule in use.allow)]
        self._changes = ChangeRecorder(self._name)
        # By the agent's ids, for the prompt under way.
        self._reports: dict[str, ReportedCall] = {}
        self._frames: dict[str, Frame] = {}
        # Decisions that the next prompt has to tell.
        self.news: list[str] = []
        self.has_refused = False

    @property
    def running(self) -> list[Frame]:
        """Lists the calls that may be acting now."""
        return self._open("allowed", None)

    @property
    def waiting(self) -> list[Frame]:
        return self._open("asked")

    async def decide_waiting(self) -> None:
        """Gets the answers to the requests that an earlier process of the agent left open."""
        for frame in self._open("told", "asked"):
            self.news.append(confirming.news_of(frame, await confirming.decide(frame, self._rules)))

    def take_news(self) -> list[str]:
        """Gives the decisions for a new prompt, in which the agent's ids start afresh."""
        for frame in self.waiting:
            _advance(frame, "told")
        news, self.news, self.has_refused = self.news, [], False
        self._reports, self._frames = {}, {}
        return news

    def update(self, update: schema.ToolCallUpdate) -> None:
        call = self._report(update)
        frame = self._frames.get(update.tool_call_id)
        request = request_at(frame) if frame else None
        if call.status == "pending" or (frame and frame.node.ended) or (request and request["stage"] != "allowed"):
            return
        if frame is None:
            frame = self._frames[update.tool_call_id] = self._begin(call.detail())
        if call.status != "in_progress":
            self._changes.record(frame, call, was_asked=request is not None)
            self._finish(frame, call.detail(), call.output, has_failed=call.status == "failed")

    def show_plan(self, plan: schema.AgentPlanUpdate) -> None:
        done = sum(entry.status == "completed" for entry in plan.entries)
        doing = next((f": {entry.content}" for entry in plan.entries if entry.status != "completed"), "")
        detail = ToolDetail(tool="plan", arguments={"progress": to_data(f"{done} of {len(plan.entries)} done{doing}")})
        lines = "\n".join(f"- {_MARKS[entry.status]} {entry.content}" for entry in plan.entries)
        self._finish(self._begin(detail), detail, lines, has_failed=False)

    def note_request(self, request: PermissionRequest) -> tuple[Frame, bool]:
        """Gives the node that holds the request, and whether the agent is repeating one that has its answer."""
        if not any(option.kind == "allow_once" for option in request.options):
            raise AgentError("asked for a permission that cannot be given just once. Use an agent that offers that")
        call_id, call = request.call.tool_call_id, self._report(request.call)
        call.before = {path: content_of(path) for path in call.changed_paths}
        described = self._frame.run.hide(confirming.describe_request(call, self._name))
        announced = self._frames.get(call_id)
        if announced and (announced.node.ended or request_at(announced)):
            announced = None
        stored = next((told for told in self._open("told") if _key_at(told) == described["key"]), None)
        # It may have been reported as under way before the agent asked, and with less to show.
        if announced and stored:
            announced.end("skipped")
        elif announced:
            self._start_node(announced, call.detail())
        frame = self._frames[call_id] = stored or announced or self._begin(call.detail())
        if not stored:
            frame.record(notes.REQUESTED, described)
        return frame, stored is not None

    def needs_person(self, frame: Frame) -> bool:
        return not frame.node.pauses and not confirming.is_allowed_unasked(frame, self._rules)

    async def answer(self, request: PermissionRequest, frame: Frame, is_repeat: bool, agent: AgentConnection) -> bool:
        """Says False if the agent stopped waiting before the answer came, which then stays for its next prompt."""
        verdict = await confirming.decide(frame, self._rules)
        if not agent.is_at_work or request.outcome.done():
            return False
        call = self._reports[request.call.tool_call_id]
        if verdict.is_approved and any(content_of(path) != seen for path, seen in call.before.items()):
            verdict, is_repeat = Verdict(False, _CHANGED_MEANWHILE, _CHANGED_MEANWHILE), False
        if verdict.is_approved:
            _advance(frame, "allowed", files=store_files(frame, call))
            self._record_start(frame, call.detail())
        else:
            frame.end("rejected", error=verdict.reason)
            self.has_refused = True
            if verdict.note and not is_repeat:
                self.news.append(confirming.news_of(frame, verdict))
        self._frame.run.journal.commit(sync=True)
        request.answer("allow_once" if verdict.is_approved else "reject_once")
        return True

    def close_running(self) -> None:
        """Ends the calls of which no more will be heard, and records what those that were allowed did to files."""
        for frame in self.running:
            if request := request_at(frame):
                record_from_stored(frame, request.get("files", []), self._name)
            frame.end("cancelled")
        self._changes.warn_of_unrecorded(self._frame)

    def close_all(self) -> None:
        """Ends the turn. An answer that the agent did not come back for lapses."""
        self.close_running()
        for frame in self._open("asked", "told"):
            answer = frame.node.pauses[-1].answer if frame.node.pauses else None
            if answer and answer.action != "approve":
                frame.end("rejected", error=f"rejected by {answer.by}" + (f": {answer.note}" if answer.note else ""))
            else:
                frame.end("skipped" if answer else "cancelled")

    def _open(self, *stages: str | None) -> list[Frame]:
        nodes = (node for node in self._frame.node.children if node.kind == "tool" and not node.ended)
        frames = (self._frame.at(node.name) for node in nodes if node.state == "running")
        return [frame for frame in frames if _stage_at(frame) in stages]

    def _report(self, update: schema.ToolCallUpdate) -> ReportedCall:
        call = self._reports.setdefault(update.tool_call_id, ReportedCall(self._frame.run.folder))
        call.take(update)
        return call

    def _begin(self, detail: ToolDetail) -> Frame:
        self._before_node(detail)
        tool = detail["tool"]
        uses = sum(node.name.partition("~")[0] == tool for node in self._frame.node.children)
        frame = self._frame.at(f"{tool}~{uses + 1}" if uses else tool)
        self._start_node(frame, detail)
        return frame

    def _start_node(self, frame: Frame, detail: ToolDetail) -> None:
        shown = frame.run.hide(dict(detail))
        frame.run.emit(ev.NodeStarted(address=frame.address, kind="tool", detail=shown, edits=frame.scope.edits_seen))

    def _record_start(self, frame: Frame, detail: ToolDetail) -> None:
        # With no fingerprint, no rerun takes it for a call of its own.
        at = frame.node.started_at if not frame.node.pauses else None
        request = frame.run.hide(dict(detail))
        frame.run.emit(
            ev.EffectStarted(
                address=frame.address, name="call", kind="tool", fingerprint="", request=request, at=at or time.time()
            )
        )

    def _finish(self, frame: Frame, detail: ToolDetail, output: str, *, has_failed: bool) -> None:
        if not frame.node.attempts:
            self._record_start(frame, detail)
        result = frame.run.hide(to_data(output))[:MAX_TOOL_RESULT_CHARS]
        error = shorten(result or "the agent reported that it failed", 2_000) if has_failed else None
        frame.run.emit(
            ev.EffectEnded(address=frame.address, name="call", kind="tool", fingerprint="", result=result, error=error)
        )
        if error:
            frame.end("failed", error=error, failure=frame.failure(error, "tool"), handled=True)
        else:
            frame.end()


def _advance(frame: Frame, stage: str, **more: Any) -> None:
    values: Any = {**(request_at(frame) or {}), "stage": stage, **more}
    frame.record(notes.REQUESTED, values)


def _stage_at(frame: Frame) -> str | None:
    request = request_at(frame)
    return request["stage"] if request else None


def _key_at(frame: Frame) -> str | None:
    request = request_at(frame)
    return request["key"] if request else None
