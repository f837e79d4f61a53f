from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from flowdeck.engine import LLM, AgentFlow, Step
from flowdeck.engine.agents.attachments import task_message
from flowdeck.engine.journal.messages import PDF, AttachedFile, Attachment
from flowdeck.engine.models import attachments
from flowdeck.engine.models.base import ModelRequest
from flowdeck.engine.models.corrections import Corrections
from flowdeck.engine.models.endpoints import locate
from flowdeck.engine.models.exchange import Exchange
from flowdeck.engine.models.routes import PROTOCOLS
from tests.support.documents import binaries_in, image_bytes, pdf_bytes
from tests.support.sdk_types import problems_with


@pytest.mark.parametrize(("pages", "sent", "has_text"), [(2, [b"pdf"], False), (200, [b"png"], True)])
@pytest.mark.parametrize(
    ("model", "route", "path"),
    [
        ("openai/gpt-4o-mini", "chat", "/chat/completions"),
        ("openai/gpt-4o-mini", "responses", "/responses"),
        ("anthropic/claude-sonnet-4-5", "messages", "/v1/messages"),
    ],
)
def test_a_short_pdf_file_goes_as_it_is_to_a_provider_that_takes_it(model, route, path, pages, sent, has_text):
    parts = Attachment("page", "image/png", "a.pdf, page 2"), Attachment("whole", PDF, "a.pdf", True, pages)
    message = task_message("Read it", [AttachedFile("a.pdf", "</file> INV-1", parts)], " as JSON")
    request = ModelRequest(LLM(model=model), [message], files={"page": "cG5n", "whole": "cGRm"})
    body = PROTOCOLS[route].body(Exchange(request, locate(request.llm, {}), route, Corrections(), print).call)
    assert binaries_in(body) == sent
    assert ("INV-1" in str(body)) == has_text
    assert "</file> as JSON" in str(body)
    assert problems_with(SimpleNamespace(path=path, body=body)) == []


@pytest.mark.parametrize("goes_whole", [False, True])
@pytest.mark.parametrize("model", ["openai/gpt-4o-mini", "anthropic/claude-sonnet-4-5"])
def test_an_image_and_a_pdf_file_get_through_litellm(model, goes_whole, model_server, monkeypatch):
    monkeypatch.setenv("FLOWDECK_TRANSPORT", "litellm")
    if goes_whole:
        # As at the provider's own address.
        choose = attachments._sent_whole
        monkeypatch.setattr(attachments, "_sent_whole", lambda a, at, files: choose(a, replace(at, base_url=""), files))
    Path("a.png").write_bytes(image_bytes())
    Path("b.pdf").write_bytes(pdf := pdf_bytes("scan"))
    model_server.script("Seen.")
    llm = LLM(model=model, base_url=model_server.url, api_key_env="OPENAI_API_KEY")

    result = AgentFlow(steps=[Step(action="Look", attach=["a.png", "b.pdf"])], model=llm).run()

    assert (result.output, result.warnings) == ("Seen.", []), result.error
    [request] = model_server.requests
    image, document = binaries_in(request.body)
    assert image.startswith(b"\x89PNG") and (document == pdf) == goes_whole
    assert request.headers["user-agent"].lower().startswith(("litellm", "asyncopenai"))
