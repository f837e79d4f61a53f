"""A model server on loopback that answers, and misbehaves, as a test tells it to, in the protocol that is asked for.

    model_server.script("first reply", Refusal(429, retry_after=2), "every later reply")
    model_server.script(delegate(writer="Draft it"), "Done.", to="You lead")    # requests whose system prompt has this
    model_server.script(lambda request: request.prompt.upper())
    assert model_server.requests[0].prompt == "..."

With no script, it echoes the last message. Each answer reports 10 tokens in and 5 out.
"""

import json
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.protocols import Ollama, protocol_at, words

KEY = "sk-test-4f9a27c1d8e6b305a7f2"


@dataclass
class Answer:
    # Text is sent word by word. Any other iterable gives the pieces, and may be endless.
    text: str | Iterable[str] = ""
    # Each is (name, arguments); arguments that are text are sent as they are.
    calls: list[tuple] = field(default_factory=list)
    reasoning: str = ""
    reasoning_key: str = "reasoning_content"
    # Of the reasoning, in Messages and Responses.
    signature: str = ""
    # Deltas that are sent as they are, after the rest.
    deltas: list[dict] = field(default_factory=list)
    # Tokens in, out and maybe cached, a whole `usage` object, or None to report nothing.
    usage: tuple[int, ...] | dict | None = (10, 5)
    # By default "tool_calls" or "stop". None ends the stream with no reason.
    finish: str | None = "auto"
    # Seconds before the headers, and between chunks.
    delay: float = 0
    pace: float = 0
    # The answer stops after its first piece until this is set.
    hold: threading.Event | None = None
    # After the pieces: "close" drops the socket, "stall" goes silent, "error" sends an error event.
    breaks: str = ""
    # False answers with one JSON object, although a stream was asked for.
    streamed: bool = True


@dataclass
class Refusal:
    status: int
    message: str = "refused"
    retry_after: float | str | None = None
    code: str | None = None
    # Replaces the usual JSON error.
    body: str | None = None
    headers: dict = field(default_factory=dict)


# Closes the connection with no answer at all.
HANG_UP = Refusal(0)


def events(*payloads):
    """A stream in another provider's format, sent as it is."""
    body = "".join(f"data: {json.dumps(payload)}\n\n" for payload in payloads)
    return Refusal(200, body=body, headers={"Content-Type": "text/event-stream"})


def call(name, /, **arguments):
    return Answer(calls=[(name, arguments)])


def delegate(**tasks):
    """One turn of a leader, with a task for each of these members."""
    return Answer(calls=[("delegate_task_to_member", {"member_id": to, "task": task}) for to, task in tasks.items()])


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    size: int
    at: float = field(default_factory=time.monotonic)

    @property
    def messages(self):
        protocol = protocol_at(self.path)
        return list(protocol.as_chat(self.body)) if protocol else self.body.get("messages", [])

    @property
    def system(self):
        return next((message["content"] for message in self.messages if message["role"] == "system"), "")

    @property
    def prompt(self):
        """The last message's text."""
        return self.messages[-1]["content"]

    @property
    def tools(self):
        tools = (tool.get("function", tool) for tool in self.body.get("tools", []))
        return {tool.get("name"): tool for tool in tools}

    @property
    def tool_results(self):
        return [message["content"] for message in self.messages if message["role"] == "tool"]


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.most_at_once = 0
        self.closing = threading.Event()
        self._at_once = 0
        self._scripts = {"": [lambda request: request.prompt]}
        self._changed = threading.Condition()

    def script(self, *replies, to=""):
        """Replies in order, of which the last repeats: text, an Answer, a Refusal, or a function of the Request.

        With `to`, they are for requests whose system prompt holds that text. The longest such text wins.
        """
        with self._changed:
            self._scripts[to] = list(replies)

    def sent_to(self, text):
        return [request for request in self.requests if text in request.system]

    def wait_for_requests(self, count, timeout=30):
        with self._changed:
            assert self._changed.wait_for(lambda: len(self.requests) >= count, timeout), "too few requests came"

    @contextmanager
    def answering(self, request):
        with self._changed:
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            replies = self._scripts[max((to for to in self._scripts if to in request.system), key=len)]
            reply = replies.pop(0) if len(replies) > 1 else replies[0]
            number = len(self.requests)
            self._changed.notify_all()
        try:
            reply = reply(request) if callable(reply) else reply
            yield Answer(reply) if isinstance(reply, str) else reply, number
        finally:
            with self._changed:
                self._at_once -= 1

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(OSError):
            super().handle()

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, json.loads(raw), len(raw))
        with self.server.answering(request) as (reply, number):
            if reply is HANG_UP:
                return self._drop()
            if isinstance(reply, Refusal):
                return self._refuse(reply)
            self.server.closing.wait(reply.delay)
            if protocol := protocol_at(self.path):
                return self._stream_in(protocol, reply, number)
            about = {"id": f"chatcmpl-{number}", "created": 1, "model": request.body.get("model")}
            return (self._stream if reply.streamed else self._answer_whole)(reply, about, number)

    def _refuse(self, refusal):
        error = {"message": refusal.message, "type": "error", "param": None, "code": refusal.code}
        headers = {} if refusal.retry_after is None else {"Retry-After": refusal.retry_after}
        body = json.dumps({"error": error}) if refusal.body is None else refusal.body
        self._send(refusal.status, body, headers | refusal.headers)

    def _answer_whole(self, answer, about, number):
        message = {"role": "assistant", "content": "".join(answer.text) or None}
        message |= {answer.reasoning_key: answer.reasoning} if answer.reasoning else {}
        message |= {"tool_calls": _tool_calls(answer, number)} if answer.calls else {}
        choice = {"index": 0, "message": message, "finish_reason": _finish(answer)}
        self._send(200, json.dumps(about | {"object": "chat.completion", "choices": [choice], "usage": _usage(answer)}))

    def _send(self, status, body, headers=None):
        self._begin(
            status, {"Content-Type": "application/json", "Content-Length": len(body.encode())} | (headers or {})
        )
        self.wfile.write(body.encode())

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _stream(self, answer, about, number):
        def chunk(delta, finish=None):
            return about | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        about = about | {"object": "chat.completion.chunk"}
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        self._event(chunk({"role": "assistant", "content": ""}))
        if not self._send_pieces(map(chunk, _deltas(answer, number)), answer, self._event):
            return self._drop()
        if answer.breaks == "error":
            self._event({"error": {"message": "the engine died", "type": "server_error"}})
        elif answer.finish:
            self._event(chunk({}, _finish(answer)))
            if answer.usage:
                self._event(about | {"choices": [], "usage": _usage(answer)})
        self._event("[DONE]")
        return self.wfile.write(b"0\r\n\r\n")

    def _stream_in(self, protocol, answer, number):
        def send(event):
            if isinstance(protocol, Ollama):
                return self._write(f"{json.dumps(event)}\n")
            return self._write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n")

        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        send(protocol.opening(answer))
        if not self._send_pieces(protocol.pieces(answer, _tool_calls(answer, number)), answer, send):
            return self._drop()
        if answer.breaks == "error":
            send(protocol.error)
        elif answer.finish:
            for event in protocol.ending(answer, _finish(answer)):
                send(event)
        return self.wfile.write(b"0\r\n\r\n")

    def _send_pieces(self, pieces, answer, send):
        """False if the line is to be dropped."""
        for piece in pieces:
            send(piece)
            # Messages and Responses open a block before its first piece.
            is_opening = piece.get("type") in ("content_block_start", "response.output_item.added")
            while answer.hold and not is_opening and not answer.hold.wait(0.05) and not self.server.closing.is_set():
                pass
            if self.server.closing.wait(answer.pace):
                return False
        if answer.breaks == "stall":
            self.server.closing.wait()
        return answer.breaks not in ("stall", "close")

    def _event(self, data):
        self._write(f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n")

    def _write(self, text):
        line = text.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line))

    def _drop(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)


def _deltas(answer, number):
    yield from ({answer.reasoning_key: word} for word in words(answer.reasoning))
    yield from ({"content": word} for word in words(answer.text))
    for index, whole in enumerate(_tool_calls(answer, number)):
        arguments = whole["function"]["arguments"]
        yield {"tool_calls": [whole | {"index": index, "function": whole["function"] | {"arguments": ""}}]}
        for part in (arguments[: len(arguments) // 2], arguments[len(arguments) // 2 :]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": part}}]}
    yield from answer.deltas


def _tool_calls(answer, number):
    return [
        {
            "id": f"call_{number}_{index}",
            "type": "function",
            "function": {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)},
        }
        for index, (name, arguments) in enumerate(answer.calls)
    ]


def _finish(answer):
    return answer.finish if answer.finish != "auto" else "tool_calls" if answer.calls else "stop"


def _usage(answer):
    if not isinstance(answer.usage, tuple):
        return answer.usage
    tokens_in, tokens_out, *cached = answer.usage
    usage = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out, "total_tokens": tokens_in + tokens_out}
    return usage | {"prompt_tokens_details": {"cached_tokens": cached[0]}} if cached else usage


@pytest.fixture
def model_server(isolated, monkeypatch):
    """The server, which the default model and any `openai/...` reach, from this process and its children."""
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server


@pytest.fixture
def through_litellm(isolated, monkeypatch):
    monkeypatch.setenv("FLOWDECK_TRANSPORT", "litellm")


@pytest.fixture(params=["direct", "litellm"])
def transport(request):
    """Runs a test once on each."""
    if request.param == "litellm":
        request.getfixturevalue("through_litellm")
    return request.param


@pytest.fixture
def short_backoff(monkeypatch):
    monkeypatch.setattr("flowdeck.engine.agents.retries._LONGEST_BACKOFF_SECONDS", 0.01)


def unused_url():
    """An address on loopback that refuses connections."""
    with ModelServer() as server:
        return server.url
