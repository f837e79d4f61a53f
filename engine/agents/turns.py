"""One turn of a conversation: a model call with its retries, fallbacks and repairs.

All its attempts share the turn's fingerprint, so replay and rerun find the one that worked whatever came before it.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from flowdeck.engine.agents.conversation import Conversation, call_name
from flowdeck.engine.agents.retries import DROPPED, Retries
from flowdeck.engine.agents.structured import InvalidOutputError, conform, json_schema, outline_of
from flowdeck.engine.agents.written_calls import written_call
from flowdeck.engine.base.data import Data, digest
from flowdeck.engine.execution.effects import Effect, Outcome, attempt, current_attempts
from flowdeck.engine.execution.frame import Frame
from flowdeck.engine.execution.scripted import Script
from flowdeck.engine.flow.agents import LLM
from flowdeck.engine.flow.tool_names import BUILT_IN_NAMES
from flowdeck.engine.journal import notes
from flowdeck.engine.journal.events import Activity, EffectEnded, Usage
from flowdeck.engine.journal.messages import Message, RecordedReply
from flowdeck.engine.language import prompts
from flowdeck.engine.models.base import Model, ModelError, ModelRequest, Progress, Reply
from flowdeck.engine.models.choice import with_fallbacks
from flowdeck.engine.models.endpoints import locate

_SETTINGS = {"model", "temperature", "max_tokens", "top_p", "base_url", "options"}


@dataclass
class Turn:
    frame: Frame
    number: int
    request: ModelRequest
    output_type: Any
    conversation: Conversation
    _retry_after: float | None = None
    # The request of the attempt that is under way.
    _sent: ModelRequest = field(init=False)
    # The model went silent after its tool results, and is now asked to answer.
    _is_nudged: bool = False

    async def take(self) -> RecordedReply:
        frame, request = self.frame, self.request
        schema = json_schema(self.output_type) if self.output_type else None
        chat = [message.as_chat() for message in request.messages]
        fingerprint = digest([request.llm.model_dump(include=_SETTINGS), chat, schema])
        # Tools are described by code and servers as they are now, which must not make a resume pay twice.
        effect = Effect(call_name(self.number), "model", fingerprint, self._rehearse, source=digest(request.tools))
        effect.call, effect.output_type = request, self.output_type
        self._count_killed_call(effect)
        self.request = request = replace(
            request, on_dropped=partial(self._record_dropped, effect), on_progress=self._show_progress
        )
        effect.depends = {} if frame.run.script else {"address": _address_of(frame, request.llm)}
        async with frame.run.trial.claim(frame, effect) if frame.run.trial else nullcontext():
            return await self._try_models(effect, schema)

    async def _try_models(self, effect: Effect, schema: Data) -> RecordedReply:
        frame, request = self.frame, self.request
        recorded = (tried.ended for tried in current_attempts(frame, effect))
        retries = Retries(request.llm, [ended for ended in recorded if ended and ended.error is not None])
        while llm := retries.next_model:
            self._is_nudged = retries.had_empty_reply and request.messages[-1].role == "tool"
            sent = self._sent = self._as_sent(llm, retries.misfit, schema)
            effect.request = self.conversation.describe(sent)
            effect.admission = partial(self._admitted, llm)
            ended = await attempt(frame, effect, partial(self._send, frame.run.gateway, sent), after_failure=True)
            if ended.error is None:
                self._warn_about(ended)
                reply: RecordedReply = ended.result
                return reply
            retries.add(ended)
            await self._back_off(llm, ended.fault, retries)
        raise frame.fail(retries.account(), "model")

    def _record_dropped(self, effect: Effect, usage: Usage) -> None:
        """Counts a call that the provider took and that nobody heard out, since the provider bills it."""
        self.frame.run.emit(
            EffectEnded(
                address=self.frame.address,
                name=effect.name,
                kind="model",
                fingerprint=effect.fingerprint,
                error="the call was dropped before its reply was whole",
                fault=DROPPED,
                usage=usage,
            )
        )

    def _count_killed_call(self, effect: Effect) -> None:
        """Streamed text with no end on record shows that the provider had taken a call when its runner was killed."""
        node, run = self.frame.node, self.frame.run
        received = len(node.streamed) + len(node.streamed_reasoning) + (node.activity.size if node.activity else 0)
        last = node.attempts[-1] if node.attempts else None
        if received and last and last.name == effect.name and not last.ended and not run.script:
            asked = last.model_request["model"] if last.model_request else None
            llm = next((each for each in with_fallbacks(self.request.llm) if each.model == asked), self.request.llm)
            self._record_dropped(effect, run.gateway.estimate(replace(self.request, llm=llm), received))

    def _as_sent(self, llm: LLM, misfit: EffectEnded | None, schema: Data) -> ModelRequest:
        messages = self.request.messages
        if misfit:
            messages = [*messages, Message.of("assistant", misfit.result["text"]), _repair(misfit.result, schema)]
        elif self._is_nudged:
            # Some providers refuse an empty message, and some a user's message straight after a tool's.
            messages = [*messages, Message.of("assistant", prompts.NO_OUTPUT), Message.of("user", prompts.ANSWER_NOW)]
        # Some servers cannot call tools while they hold a reply to a schema.
        is_held = not self.request.tools or (misfit and "misfit" in misfit.result)
        return replace(self.request, llm=llm, messages=messages, schema=schema if is_held else None)

    @asynccontextmanager
    async def _admitted(self, llm: LLM) -> AsyncIterator[None]:
        _warn_if_reworded(self.frame, call_name(self.number), self.request)
        async with self.frame.run.ledger.reserve():
            if not self.frame.run.script:
                await self.frame.run.throttle.wait_turn(llm, self._show_wait)
            yield

    async def _rehearse(self, script: Script) -> Outcome:
        return await self._send(script, self._sent)

    async def _send(self, model: Model, sent: ModelRequest) -> Outcome:
        run, name = self.frame.run, sent.llm.model
        try:
            reply = await model.complete(sent, partial(run.journal.stream, self.frame.address))
        except ModelError as error:
            self._retry_after = error.retry_after
            return Outcome(
                error=f"{name}: {error}", fault=error.fault, usage=error.usage, script_entry=error.script_entry
            )
        outcome = Outcome(_describe_reply(reply, sent.llm), usage=reply.usage, script_entry=reply.script_entry)
        is_plain_text = bool(reply.text.strip()) and not reply.tool_calls and not self.output_type
        if reply.truncated and not (is_plain_text and sent.llm.on_length == "keep"):
            keep = ", or accept such replies with `on_length: keep`" if is_plain_text else ""
            outcome.fault = "length"
            outcome.error = f"{name}: the reply was cut short by the length limit. Raise `max_tokens` under `llm`{keep}"
        elif not reply.tool_calls:
            self._read_answer(outcome, sent.llm)
        return outcome

    def _read_answer(self, outcome: Outcome, llm: LLM) -> None:
        """Marks the outcome as a failure unless its text will do as the answer."""
        reply: RecordedReply = outcome.result
        if not reply["text"].strip() and (self._is_nudged or not llm.retries) and (said := self._said_beside_calls()):
            reply["text"], reply["said_earlier"] = said, True
        tools = [tool["function"]["name"] for tool in self.request.tools]
        schema = json_schema(self.output_type) if self.output_type else None
        if not reply["text"].strip():
            outcome.fault, outcome.error = "empty", f"{llm.model}: the reply was empty"
        elif call := written_call(reply["text"], tools, schema):
            reply["written_call"] = call.name
            outcome.fault, outcome.error = "invalid", f"{llm.model}: {call.complaint}"
        elif self.output_type:
            try:
                reply["value"] = conform(reply["text"], self.output_type)
            except InvalidOutputError as misfit:
                reply["misfit"] = str(misfit)
                outcome.fault, outcome.error = "invalid", f"{llm.model}: the reply does not fit its schema: {misfit}"

    def _said_beside_calls(self) -> str:
        last = next(message for message in reversed(self.request.messages) if message.role != "tool")
        return last.text.strip() if last.role == "assistant" else ""

    async def _back_off(self, llm: LLM, fault: str, retries: Retries) -> None:
        seconds, self._retry_after = self._retry_after or retries.backoff(fault), None
        if self.frame.run.script or not seconds:
            return
        if fault == "rate_limit":
            self.frame.run.throttle.hold(llm, seconds)
        elif retries.number:
            self._show_wait(f"retry {retries.number} of {retries.allowed}", seconds)
            await asyncio.sleep(seconds)

    def _show_progress(self, progress: Progress) -> None:
        activity = Activity(kind=progress.activity, tool=progress.tool, size=progress.size)
        self.frame.run.journal.show_activity(self.frame.address, activity)

    def _show_wait(self, reason: str, seconds: float) -> None:
        self.frame.record(
            notes.WAIT, notes.Wait(until=time.time() + seconds, reason=reason), f"waiting {seconds:.1f} s for {reason}"
        )

    def _warn_about(self, ended: EffectEnded) -> None:
        run, model = self.frame.run, ended.result["model"]
        for warning in ended.result.get("warnings", ()):
            run.warn(warning)
        if ended.result.get("truncated"):
            self.frame.warn(
                "the reply was cut short by the length limit. Raise `max_tokens` under `llm`, or ask for less"
            )
        if ended.result.get("said_earlier"):
            self.frame.warn(
                "the model said nothing after its tool results, so the answer is what it had said before them. "
                "Tell it in its `instructions` to answer once its tools have run"
            )
        if ended.result.get("estimated"):
            remedy = "Have its server report usage, or set a budget on `calls`"
            run.warn(
                f"{model} did not report its usage, so its tokens are estimated from the length of the text. {remedy}"
            )
        if model != self.request.llm.model:
            remedy = "`rerun --from` asks it again"
            run.warn(f"{self.request.llm.model} failed, so its fallback {model} answered. {remedy}", self.frame.address)
        if ended.usage and ended.usage.unpriced_calls and "usd" in run.view.budget:
            run.warn(f"The usd budget cannot see {model}, whose price is unknown. Give it `prices` under `llm`.")


def _address_of(frame: Frame, llm: LLM) -> str:
    endpoint = locate(llm, frame.run.environment)
    return digest([endpoint.provider, endpoint.place])


def _repair(reply: RecordedReply, schema: Data) -> Message:
    if "written_call" in reply:
        return Message.of("user", prompts.CALL_AS_TEXT.format(name=reply["written_call"]))
    request = prompts.REPAIR.format(problem=reply["misfit"])
    # Small models send the schema back. An outline helps them, and unlike a sample it is no answer if they copy it.
    if outline := outline_of(schema):
        request += prompts.REPAIR_OUTLINE.format(outline=outline)
    return Message.of("user", request)


def _warn_if_reworded(frame: Frame, name: str, request: ModelRequest) -> None:
    """Warns when a rerun is about to pay for a call that it could have reused before an upgrade."""
    earlier = frame.run.earlier
    if earlier is None or frame.scope.fresh or not frame.cache:
        return
    if before := earlier.reworded_call(frame.address, name):
        now, then = ("\n".join(message.text for message in sent) for sent in (request.messages, before))
        if prompts.has_new_wording(now, then) or _redescribes_a_built_in(request, earlier.tools_at(frame.address)):
            frame.run.warn(
                "Flowdeck's own prompt wording has changed in an upgrade since the earlier run, so this rerun pays "
                "again for calls that it would have reused. A rerun of this run will reuse them."
            )


def _redescribes_a_built_in(request: ModelRequest, before: list[dict[str, Data]]) -> bool:
    built_ins = {tool["function"]["name"] for tool in before} & BUILT_IN_NAMES.keys()
    return any(tool["function"]["name"] in built_ins and tool not in before for tool in request.tools)


def _describe_reply(reply: Reply, llm: LLM) -> RecordedReply:
    recorded: RecordedReply = {
        "text": reply.text,
        "reasoning": reply.reasoning,
        "tool_calls": [{"id": call.id, "name": call.name, "arguments": call.arguments} for call in reply.tool_calls],
        "model": str(llm.model),
    }
    if reply.state is not None:
        recorded["state"] = reply.state
    if reply.route:
        recorded["route"] = reply.route
    if reply.warnings:
        recorded["warnings"] = reply.warnings
    if reply.truncated:
        recorded["truncated"] = True
    if reply.estimated:
        recorded["estimated"] = True
    return recorded
