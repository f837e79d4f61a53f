"""One call of the gateway, as the agent loop makes it."""

import os
from contextlib import aclosing

import pytest

from flowdeck.engine import LLM
from flowdeck.engine.journal.messages import Message
from flowdeck.engine.models.base import ModelError, ModelRequest
from flowdeck.engine.models.gateway import Gateway

READ = {
    "type": "function",
    "function": {"name": "read", "parameters": {"type": "object", "properties": {"path": {"type": "string"}}}},
}
SCORE = {"type": "object", "properties": {"score": {"type": "integer"}}, "required": ["score"]}
CLAUDE = "anthropic/claude-sonnet-5-5"
# A model for each route.
ROUTES = {
    "chat": "openai/gpt-4o-mini",
    "responses": "openai/responses/gpt-4o-mini",
    "messages": "anthropic/claude-haiku-4-5",
    "ollama": "ollama/llama3.2",
    "litellm": "openai/gpt-4o-mini",
}


def block(index, start, *deltas):
    """The events of one block in Anthropic's Messages."""
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


def request_for(prompt="hello", *, tools=(), schema=None, model=None, on_progress=None, **settings):
    llm = LLM(model=model or os.environ.get("FLOWDECK_MODEL", ROUTES["chat"]), **settings)
    return ModelRequest(llm, [Message.of("user", prompt)], list(tools), schema, on_progress=on_progress)


async def complete(prompt="hello", *, on_text=lambda text, reasoning: None, **rest):
    async with aclosing(Gateway(os.environ)) as gateway:
        return await gateway.complete(request_for(prompt, **rest), on_text)


async def failure(prompt="hello", **rest):
    with pytest.raises(ModelError) as raised:
        await complete(prompt, **rest)
    return raised.value
