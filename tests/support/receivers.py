"""An HTTP server on loopback that keeps what it is sent: a webhook, or a collector of traces."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest


class Post(NamedTuple):
    path: str
    headers: dict
    body: bytes


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.place = f"127.0.0.1:{self.server_address[1]}"
        self.posts, self.status = [], 200
        # While it is clear, a request is kept and gets no reply.
        self.answers = threading.Event()
        self.answers.set()

    @property
    def notices(self):
        return [json.loads(post.body) for post in self.posts]

    @property
    def titles(self):
        return [notice["title"] for notice in self.notices]

    @property
    def spans(self):
        """Each as a dict, with its attributes and those of its resource."""
        from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

        return [
            _plain(span, group.resource)
            for post in self.posts
            for group in ExportTraceServiceRequest.FromString(post.body).resource_spans
            for scope in group.scope_spans
            for span in scope.spans
        ]


def _plain(span, resource):
    pairs = [*resource.attributes, *span.attributes]
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs} | {
        "name": span.name,
        "trace": span.trace_id,
        "id": span.span_id,
        "parent": span.parent_span_id,
        "start": span.start_time_unix_nano,
        "end": span.end_time_unix_nano,
        "failed": span.status.code == span.status.STATUS_CODE_ERROR,
        "message": span.status.message,
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.posts.append(Post(self.path, headers, self.rfile.read(int(headers["content-length"]))))
        self.server.answers.wait()
        with suppress(ConnectionError):
            self.send_response(self.server.status)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.answers.set()
        server.shutdown()
