"""A model server that also lists its models, as Ollama and the OpenAI-compatible servers do."""

import json
import threading

import pytest

from tests.support.model_server import ModelServer, _Handler

OLLAMAS_MODELS = {
    "small:latest": {
        "capabilities": ["completion", "tools"],
        "model_info": {"general.architecture": "llama", "llama.context_length": 8192},
    },
    "plain:1b": {"capabilities": ["completion"]},
    "embedder:latest": {"capabilities": ["embedding"]},
}


class _Listing(_Handler):
    def do_GET(self):
        self.server.asked.set()
        while self.server.is_silent and not self.server.closing.wait(0.05):
            pass
        self._send(*self.server.pages.get(self.path, (404, "{}")))

    def do_POST(self):
        if self.path != "/api/show":
            return super().do_POST()
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        return self._send(200, json.dumps(OLLAMAS_MODELS[asked["model"]]))


@pytest.fixture
def local_server(isolated):
    """No variable names it yet. `pages` holds the status and body of each path."""
    with ModelServer() as server:
        server.RequestHandlerClass, server.is_silent, server.asked = _Listing, False, threading.Event()
        server.pages = {
            "/api/tags": (200, json.dumps({"models": [{"name": name} for name in OLLAMAS_MODELS]})),
            "/v1/models": (200, json.dumps({"data": [{"id": "served", "max_model_len": 32000}]})),
        }
        yield server


@pytest.fixture
def ollama(local_server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", local_server.url.removesuffix("/v1"))
    return local_server
