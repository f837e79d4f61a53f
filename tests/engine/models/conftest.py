import pytest

from tests.support.gateway import ROUTES
from tests.support.model_server import KEY
from tests.support.sdk_types import problems_with


@pytest.fixture
def model_server(model_server, monkeypatch):
    """It plays every provider here, and each request that it gets must fit the official SDK's types."""
    host = model_server.url.removesuffix("/v1")
    addresses = dict.fromkeys(("ANTHROPIC", "GEMINI", "AZURE", "OLLAMA"), host)
    addresses |= dict.fromkeys(("DEEPSEEK", "GROQ", "MISTRAL", "OPENROUTER", "XAI"), model_server.url)
    for provider, address in addresses.items():
        monkeypatch.setenv(f"{provider}_API_BASE", address)
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
    yield model_server
    # Mistral's differences have tests of their own.
    checked = (sent for sent in model_server.requests if "mistral" not in sent.body.get("model", ""))
    assert [problem for sent in checked for problem in problems_with(sent)] == []


@pytest.fixture(params=ROUTES)
def route(request, model_server, monkeypatch):
    """Runs a test once on each protocol, and once through LiteLLM."""
    monkeypatch.setenv("FLOWDECK_MODEL", ROUTES[request.param])
    if request.param == "litellm":
        monkeypatch.setenv("FLOWDECK_TRANSPORT", "litellm")
    return request.param
