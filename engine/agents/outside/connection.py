"""Speaks the Agent Client Protocol, and gives all that the agent does as one sequence of events."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel, ValidationError

from flowdeck.engine.agents.outside.process import AgentProcess
from flowdeck.engine.agents.outside.program import AgentError, Program
from flowdeck.engine.base.data import Data, as_text, shorten
from flowdeck.engine.base.limits import MAX_OUTPUT_BYTES
from flowdeck.engine.base.schemas import validation_problem

M = TypeVar("M", bound=BaseModel)

START_SECONDS = 60.0
# Some agents log to their standard output. That is nonsense only if no message follows within this time.
NONSENSE_SECONDS = 10.0
_CANCEL_SECONDS = 3.0
_AUTH_REQUIRED = -32000
_NOT_ACP = "Check that its command starts it in ACP mode, and that it is up to date"
# Updates of any other kind are of no use here, and newer agents add more.
_UPDATES: dict[str, type[BaseModel]] = {
    "agent_message_chunk": schema.AgentMessageChunk,
    "agent_thought_chunk": schema.AgentThoughtChunk,
    "tool_call": schema.ToolCallUpdate,
    "tool_call_update": schema.ToolCallUpdate,
    "plan": schema.AgentPlanUpdate,
    "usage_update": schema.UsageUpdate,
}


class RefusedError(AgentError):
    """The agent answered a request with an error."""


class PromptResponse(schema.PromptResponse):
    """Agents report a prompt's tokens here, though the library's schema has had no such field since 1.2."""

    usage: Data = None


@dataclass
class PermissionRequest:
    call: schema.ToolCallUpdate
    options: list[schema.PermissionOption]
    outcome: "asyncio.Future[Data]"

    def answer(self, kind: str | None) -> None:
        """Picks the option of this kind. With none such, the request counts as cancelled."""
        chosen = next((option.option_id for option in self.options if option.kind == kind), None)
        if not self.outcome.done():
            self.outcome.set_result({"outcome": "selected", "optionId": chosen} if chosen else {"outcome": "cancelled"})


# An update, or the `PromptResponse` that ends a prompt.
Event: TypeAlias = BaseModel | PermissionRequest


class AgentConnection:
    def __init__(self, process: AgentProcess, program: Program) -> None:
        self._process, self._program = process, program
        self._connection = Connection(self._handle, process)
        self._events: asyncio.Queue[Event | AgentError | None] = asyncio.Queue()
        self._requests: list[PermissionRequest] = []
        self._pending: asyncio.Task[Any] | None = None
        self._is_prompting = False
        self._capabilities = schema.AgentCapabilities()
        self._heard_at = time.monotonic()
        self._nonsense: tuple[float, str] | None = None
        self.session_id = ""
        process.on_line = self._note_line

    @property
    def is_at_work(self) -> bool:
        """Says whether a prompt is under way."""
        return self._is_prompting and self._pending is not None and not self._pending.done()

    async def initialize(self) -> None:
        params = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
        answer = await self._call("initialize", params, schema.InitializeResponse)
        if answer.protocol_version != PROTOCOL_VERSION:
            raise AgentError(f"speaks version {answer.protocol_version} of ACP, not {PROTOCOL_VERSION}. {_NOT_ACP}")
        self._capabilities = answer.agent_capabilities or self._capabilities
        takes_http = self._capabilities.mcp_capabilities and self._capabilities.mcp_capabilities.http
        for server in self._program.servers:
            if "url" in server and not takes_http:
                raise AgentError(f"takes no MCP server over HTTP. Take `{server['name']}` out of its `tools`")

    async def new_session(self) -> None:
        answer = await self._call("session/new", self._place(), schema.NewSessionResponse)
        self.session_id = answer.session_id
        await self._make_it_ask(answer.modes)

    async def load_session(self, session_id: str) -> None:
        """Raises RefusedError if the agent does not have it. What the agent replays of it is dropped."""
        sessions = self._capabilities.session_capabilities
        if not self._capabilities.load_session and not (sessions and sessions.resume):
            raise RefusedError("keeps no conversations")
        method = "session/resume" if sessions and sessions.resume else "session/load"
        answer = await self._call(method, {"sessionId": session_id, **self._place()}, schema.LoadSessionResponse)
        self.session_id = session_id
        await self._make_it_ask(answer.modes)

    def prompt(self, blocks: list[dict[str, Data]]) -> None:
        self._send("session/prompt", {"sessionId": self.session_id, "prompt": blocks})
        self._is_prompting = True

    async def next_event(self, *, expects_silence: bool = False) -> Event:
        """Gives what happens next in the prompt. `expects_silence`: one of its tools is running."""
        event = await self._next(self._program.max_silence, minds_nonsense=not expects_silence)
        return event or await self._result("session/prompt", PromptResponse)

    async def cancel(self) -> None:
        """Asks the agent to stop. Its last events can still be read."""
        with suppress(ConnectionError):
            await self._connection.send_notification("session/cancel", {"sessionId": self.session_id})
        for request in self._requests:
            request.answer(None)
        if self._pending:
            await asyncio.wait([self._pending], timeout=_CANCEL_SECONDS)

    def events_left(self) -> list[Event]:
        """Gives the events that have come and were not read, with the prompt's end if it has one."""
        left: list[Event] = []
        while not self._events.empty():
            event = self._events.get_nowait()
            if event is None and self._pending and not self._pending.cancelled() and not self._pending.exception():
                with suppress(AgentError):
                    left.append(_read(PromptResponse, self._pending.result(), "its answer"))
            elif isinstance(event, BaseModel):
                left.append(event)
        return left

    async def close(self) -> None:
        await self._connection.close()

    def _place(self) -> dict[str, Data]:
        return {"cwd": str(self._program.folder), "mcpServers": self._program.servers}

    async def _make_it_ask(self, modes: schema.SessionModeState | None) -> None:
        wanted = self._program.known.mode if self._program.known else ""
        if wanted and modes and modes.current_mode_id != wanted:
            params = {"sessionId": self.session_id, "modeId": wanted}
            await self._call("session/set_mode", params, schema.SetSessionModeResponse)

    def _send(self, method: str, params: dict[str, Data]) -> None:
        self._is_prompting, self._heard_at = False, time.monotonic()
        self._pending = asyncio.create_task(self._connection.send_request(method, params))
        self._pending.add_done_callback(self._answered)

    def _answered(self, request: "asyncio.Task[Any]") -> None:
        if not request.cancelled():
            request.exception()
        self._events.put_nowait(None)

    async def _call(self, method: str, params: dict[str, Data], shape: type[M]) -> M:
        self._send(method, params)
        while event := await self._next(min(START_SECONDS, self._program.max_silence), minds_nonsense=True):
            if isinstance(event, PermissionRequest):
                event.answer(None)
        return await self._result(method, shape)

    async def _next(self, patience: float, *, minds_nonsense: bool) -> Event | None:
        """Gives None once the request under way has its answer."""
        # The time that a person took over the last event is not the agent's silence.
        waits_since = time.monotonic()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(0.25):
                    event = await self._events.get()
                if isinstance(event, AgentError):
                    raise event
                return event
            now = time.monotonic()
            is_silent = now - max(self._heard_at, waits_since) > patience
            if self._nonsense and (is_silent or (minds_nonsense and now - self._nonsense[0] > NONSENSE_SECONDS)):
                raise self._nonsense_error()
            if is_silent:
                remedy = "If its work takes that long, raise its `max_silence`" if self._is_prompting else _NOT_ACP
                raise AgentError(f"was silent for {patience:g} s. {remedy}")

    async def _result(self, method: str, shape: type[M]) -> M:
        assert self._pending
        try:
            return _read(shape, self._pending.result() or {}, f"its answer to {method}")
        except RequestError as error:
            raise self._refusal(method, error) from error
        except ConnectionError as error:
            if self._process.overflowed:
                raise AgentError(f"wrote a line of over {MAX_OUTPUT_BYTES >> 20} MB. {_NOT_ACP}") from error
            await self._process.read_last_words()
            if self._nonsense:
                raise self._nonsense_error() from error
            remedy = "`flowdeck resume` has it go on" if self._is_prompting else _NOT_ACP
            raise AgentError(f"exited before it answered {method}. {remedy}") from error

    def _refusal(self, method: str, error: RequestError) -> AgentError:
        said = shorten(" ".join(filter(None, (str(error), error.data and as_text(error.data)))), 600)
        if error.code == _AUTH_REQUIRED:
            known = self._program.known
            remedy = known.sign_in if known else "sign in with the agent's own program, or give it its key under `env`"
            return AgentError(f"is not signed in ({said}). To mend that, {remedy}; then `flowdeck resume`")
        return RefusedError(f"refused {method}: {said}. Mend the cause in the agent; then `flowdeck resume`")

    def _nonsense_error(self) -> AgentError:
        assert self._nonsense
        return AgentError(f"wrote something that is not ACP: {shorten(self._nonsense[1], 200)!r}. {_NOT_ACP}")

    def _note_line(self, nonsense: str | None) -> None:
        if nonsense is None:
            self._heard_at, self._nonsense = time.monotonic(), None
        elif self._nonsense is None:
            self._nonsense = time.monotonic(), nonsense

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Data:
        try:
            if method == "session/request_permission" and not is_notification:
                asked = _read(schema.RequestPermissionRequest, params, "a permission request")
                request = PermissionRequest(asked.tool_call, asked.options, asyncio.get_running_loop().create_future())
                self._requests.append(request)
                self._events.put_nowait(request)
                return {"outcome": await request.outcome}
            if method == "session/update":
                self._take_update(params.get("update") if isinstance(params, dict) else None)
        except AgentError as error:
            self._events.put_nowait(error)
        if not is_notification:
            raise RequestError.method_not_found(method)
        return None

    def _take_update(self, update: Data) -> None:
        if not isinstance(update, dict):
            raise AgentError(f"sent an update with nothing in it. {_NOT_ACP}")
        if shape := _UPDATES.get(str(update.get("sessionUpdate"))):
            self._events.put_nowait(_read(shape, update, "an update"))


def _read(shape: type[M], value: Data, what: str) -> M:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        problem = shorten(validation_problem(error), 200)
        raise AgentError(f"does not keep to ACP in {what}: {problem}. {_NOT_ACP}") from error
